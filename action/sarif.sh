#!/usr/bin/env bash
# Chooses what to upload to code scanning, which takes an upload for all the alerts of its ref and closes the others.
set -euo pipefail
home="$RUNNER_TEMP/tensorguard"

case "$GITHUB_EVENT_NAME $GITHUB_REF" in
  # A merge queue deletes its branch, often before the upload ends.
  *" refs/heads/gh-readonly-queue/"*) exit 0 ;;
  # A pull request has a ref of its own, and shows only what is new.
  "pull_request refs/pull/"*)
    [[ $SCAN_STATUS == 2 ]] || echo "file=$home/reports/report.sarif" >>"$GITHUB_OUTPUT"
    exit 0
    ;;
  "push "* | "schedule "* | "workflow_dispatch "*) ;;
  # In events such as pull_request_target, the ref is not what was checked out.
  *) exit 0 ;;
esac

# A branch gets all its findings. Only the arguments that choose findings are passed on, so no model reads the whole tree.
arguments=(audit --no-precedents --format sarif)
[[ -z ${FAIL_ON:-} ]] || arguments+=(--fail-on "$FAIL_ON")
is_value=false
while IFS= read -r argument; do
  if $is_value; then
    arguments+=("$argument")
    is_value=false
  elif [[ $argument =~ ^--(repo|config|baseline|include|exclude|min-confidence|rule)(=|$) ]]; then
    arguments+=("$argument")
    [[ $argument == *=* ]] || is_value=true
  elif [[ $argument == --no-baseline ]]; then
    arguments+=("$argument")
  fi
done <<<"${ARGUMENTS:-}"

# Old findings do not fail the job, but an audit that could not run does.
status=0
"$home/bin/tensorguard" "${arguments[@]}" >"$home/reports/branch.sarif" || status=$?
[[ $status =~ ^[013]$ ]] || exit "$status"
echo "file=$home/reports/branch.sarif" >>"$GITHUB_OUTPUT"
