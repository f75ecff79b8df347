#!/usr/bin/env bash
# Builds the small gate from the revision that pre-commit has checked out, once, and runs it.
set -euo pipefail
home=$(cd "$(dirname "$0")/.." && pwd)
program="$home/target/gate/bin/tensorguard"
if [[ ! -x $program ]] && ! (cd "$home" && cargo install --quiet --locked --no-default-features --path . --root target/gate); then
  echo "error: the hook cannot build itself; its first run needs cargo and the network" >&2
  echo "  help: pre-commit.ci has neither, so add 'ci: {skip: [tensorguard]}' to .pre-commit-config.yaml and use the Action there" >&2
  exit 2
fi
exec "$program" check --no-precedents "$@"
