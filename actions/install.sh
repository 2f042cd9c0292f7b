#!/usr/bin/env bash
# Installs the depute that this file came with, and its sandbox, on a GitHub runner with Ubuntu.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)

if ! command -v bwrap >/dev/null; then
  sudo apt-get update -qq
  sudo apt-get install -qq -y bubblewrap
fi
# Ubuntu 24.04 forbids the user namespaces that the sandbox needs.
if [ "$(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ]; then
  sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
fi

python3 -m venv "$RUNNER_TEMP/depute"
"$RUNNER_TEMP/depute/bin/pip" install --quiet --constraint "$source/constraints.txt" "$source"
# Only the command goes on PATH, so that the project's checks keep their own Python.
mkdir -p "$RUNNER_TEMP/depute-bin"
ln -sf "$RUNNER_TEMP/depute/bin/depute" "$RUNNER_TEMP/depute-bin/"
echo "$RUNNER_TEMP/depute-bin" >>"$GITHUB_PATH"
