#!/usr/bin/env bash
# Reviews the job's change: annotations, the job summary, and reports for later steps.
set -euo pipefail
home="$RUNNER_TEMP/tensorguard"
reports="$home/reports"
mkdir -p "$reports"

arguments=(scan --ci --format github --output "markdown=$GITHUB_STEP_SUMMARY")
arguments+=(--output "sarif=$reports/report.sarif" --output "html=$reports/report.html" --output "patch=$reports/fixes.patch")
[[ -z ${FAIL_ON:-} ]] || arguments+=(--fail-on "$FAIL_ON")
[[ ${PRECEDENTS:-} == true ]] || arguments+=(--no-precedents)
while IFS= read -r argument; do
  [[ -z $argument ]] || arguments+=("$argument")
done <<<"${ARGUMENTS:-}"

status=0
TENSORGUARD_CACHE="$home/cache" "$home/bin/tensorguard" "${arguments[@]}" || status=$?
printf 'status=%s\nreports=%s\n' "$status" "$reports" >>"$GITHUB_OUTPUT"
exit "$status"
