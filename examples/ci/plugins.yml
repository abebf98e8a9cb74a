# Copy this to .github/workflows/ in a repository that has a plugin directory at plugins/ and manifests in deploy/.
# Set the repository variable WEFT_REPOSITORY to the OWNER/NAME whose releases have Weft's binaries.
name: plugins
on: [push, pull_request]
permissions:
  contents: read
env:
  WEFT_VERSION: v0.1.0
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - name: Install Weft
        working-directory: ${{ runner.temp }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ vars.WEFT_REPOSITORY }}
        run: |
          archive="weft-$RUNNER_OS-$RUNNER_ARCH.tar.gz"
          gh release download "$WEFT_VERSION" --pattern "$archive" --pattern SHA256SUMS
          sha256sum --check --ignore-missing SHA256SUMS
          mkdir weft && tar -xzf "$archive" -C weft
          echo "$PWD/weft" >>"$GITHUB_PATH"
          echo "WEFT_CACHE_DIR=$PWD/weft-cache" >>"$GITHUB_ENV"
      - name: Build the plugins
        run: |
          for plugin in plugins/*/; do
            if [ -f "$plugin/Cargo.toml" ]; then
              rustup target add wasm32-unknown-unknown
            elif [ -f "$plugin/plugin.py" ]; then
              pipx install 'componentize-py==0.25.*'
            elif [ -f "$plugin/package.json" ]; then
              npm install --prefix "$plugin"
            elif [ -f "$plugin/plugin.c" ] || [ -f "$plugin/build.zig" ]; then
              "$CONDA/bin/conda" create --yes --prefix "$RUNNER_TEMP/zig" --channel conda-forge zig=0.15
              PATH="$RUNNER_TEMP/zig/bin:$PATH"
            elif [ ! -f "$plugin/go.mod" ]; then
              continue
            fi
            weft plugin build "$plugin"
          done
      - name: Cache compiled plugins
        uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/weft-cache
          key: weft-${{ env.WEFT_VERSION }}-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('plugins/*.wasm', 'plugins/*/*.wasm') }}
          restore-keys: weft-${{ env.WEFT_VERSION }}-${{ runner.os }}-${{ runner.arch }}-
      - run: weft plugin validate plugins -f deploy -o github
      - run: weft plugin test plugins -o github
