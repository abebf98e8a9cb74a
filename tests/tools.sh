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
}
