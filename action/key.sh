#!/usr/bin/env bash
# Names the caches: the binary by what it is built from, the index by the week.
set -euo pipefail
cd "$GITHUB_ACTION_PATH"
key=$(find Cargo.toml Cargo.lock src prompts index eval -type f | LC_ALL=C sort | git hash-object --stdin-paths | git hash-object --stdin)
printf 'key=%s\nweek=%s\n' "$key" "$(date -u +%G-%V)" >>"$GITHUB_OUTPUT"
