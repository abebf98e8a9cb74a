#!/bin/sh
# Runs the Weft in this folder's bin/ if there is one, or else the one on PATH. Helm 3 takes this file as --post-renderer.
PATH="$(dirname "$0")/bin:$PATH" exec weft render --unmanaged -f - "$@"
