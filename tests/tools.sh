# shellcheck shell=bash
# Sourced by the project's scripts: installs pinned tools from conda-forge, once, into the user's cache.

tools_dir="${WEFT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/weft-dev}"

# conda_tools NAME PACKAGE...: prints the folder that holds the packages' programs.
conda_tools() {
  local prefix="$tools_dir/$1" installer
  shift
  if [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ]; then
    installer=$(command -v micromamba mamba conda | head -n 1) || true
    if [ -z "$installer" ]; then
      echo "error: installing $* needs micromamba, mamba or conda, and none is on PATH" >&2
      echo " help: see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
      return 1
    fi
    echo "Installing $* into $prefix" >&2
    rm -rf "$prefix"
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || return 1
    echo "$*" >"$prefix/.packages"
  fi
  echo "$prefix/bin"
}

# The compiler that the committed Wasm is built with.
wasm_tools() {
  conda_tools rust rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0
}

# Puts the control plane and Weft's peers on PATH. What KUBEBUILDER_ASSETS holds is preferred.
# WEFT_KUBERNETES, such as 1.29.4, picks another version of the API server and the controller manager.
use_kubernetes_tools() {
  local assets="${KUBEBUILDER_ASSETS:-}" program folder missing=""
  for program in etcd kube-apiserver kube-controller-manager kubectl helm kustomize; do
    [ -n "$assets" ] && [ -x "$assets/$program" ] || missing=yes
  done
  if [ -n "$missing" ]; then
    folder=$(conda_tools kubernetes kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 \
      kubernetes-helm=4.2.0 kustomize=5.8.1) || return 1
    PATH="$folder:$PATH"
  fi
  export PATH="${assets:+$assets:}$PATH"
  if [ -n "${WEFT_KUBERNETES:-}" ]; then
    # Only the servers are linked, because the package also brings a kubectl of its own age.
    folder=$(conda_tools "kubernetes-$WEFT_KUBERNETES" "kubernetes-server=$WEFT_KUBERNETES") || return 1
    mkdir -p "$folder/servers"
    ln -sf "$folder/kube-apiserver" "$folder/kube-controller-manager" "$folder/servers"
    PATH="$folder/servers:$PATH"
  fi
}

# Prints the folders of the tools that build and lint plugins in each language but Rust, as for PATH.
language_tools() {
  local folder zig python="componentize-py==0.25.* mypy==2.5.0 ruff==0.17.8"
  local node="@bytecodealliance/jco@1.42 @bytecodealliance/componentize-js@0.23 typescript@7.1.2 @biomejs/biome@2.6.11"
  node+=" @types/node@24"
  folder=$(conda_tools languages go-nocgo=1.26 python=3.12 pip nodejs=24) || return 1
  zig=$(conda_tools zig zig=0.15.2) || return 1
  if [ "$(cat "$folder/../.libraries" 2>/dev/null)" != "$python $node" ]; then
    echo "Installing $python $node" >&2
    xargs "$folder/python" -m pip install --quiet <<<"$python" >&2 || return 1
    PATH="$folder:$PATH" xargs "$folder/npm" install --silent --prefix "$folder/../javascript" <<<"$node" >&2 || return 1
    echo "$python $node" >"$folder/../.libraries"
  fi
  echo "$folder:$folder/../javascript/node_modules/.bin:$zig"
}

# Puts oras on PATH, and Debian's registry if this system can get it.
use_registry_tools() {
  local folder prefix="$tools_dir/docker-registry"
  folder=$(conda_tools oras oras=1.2.3) || return 1
  export PATH="$folder:$PATH:$prefix/usr/bin"
  if ! command -v docker-registry >/dev/null && command -v apt-get >/dev/null; then
    # Unpacked and not installed, with package lists of its own, so that it needs no root.
    local apt=(apt-get --quiet=2 -o "Dir::State::Lists=$prefix/lists" -o "Dir::Cache=$prefix/cache" -o APT::Sandbox::User="$(id -un)")
    mkdir -p "$prefix/lists/partial" "$prefix/cache"
    (cd "$prefix" && "${apt[@]}" update && "${apt[@]}" download docker-registry && dpkg --extract docker-registry_*.deb .) >&2 || return 1
    rm -rf "$prefix/lists" "$prefix/cache"
  fi
}

# Prints the folder of cosign, OpenSSH's client, and the Python that tests/git-server runs on.
peer_tools() {
  conda_tools peers cosign=3.0.4 openssh=10.5p1 python=3.12 asyncssh=2
}
