#!/usr/bin/env bash
# Installs a wheel where install.sh would put the program. -I keeps Python from importing the reviewed repository's files.
set -euo pipefail
python3 -I -m venv "$RUNNER_TEMP/tensorguard"
"$RUNNER_TEMP/tensorguard/bin/python" -I -m pip install --quiet --disable-pip-version-check --only-binary=:all: -- "$WHEEL"
