#!/usr/bin/env bash
# Builds the small gate from the revision that pre-commit has checked out, once, and runs it.
set -euo pipefail
home=$(cd "$(dirname "$0")/.." && pwd)
program="$home/target/gate/bin/tensorguard"
[[ -x $program ]] || (cd "$home" && cargo install --quiet --locked --no-default-features --path . --root target/gate)
exec "$program" check --no-precedents "$@"
