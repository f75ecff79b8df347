#!/usr/bin/env bash
# Builds in the action's own folder, where the reviewed repository's Cargo settings do not reach.
set -euo pipefail
cd "$GITHUB_ACTION_PATH"
arguments=(--locked --force --path . --root "$RUNNER_TEMP/tensorguard")
[[ ${PRECEDENTS:-} == true ]] || arguments+=(--no-default-features)
cargo install "${arguments[@]}"
