#!/bin/sh
if ! command -v depute >/dev/null; then
  echo "depute is not on Claude Code's PATH. Install it, and start Claude Code again." >&2
  exit 127
fi
exec depute mcp --folder "${CLAUDE_PROJECT_DIR:-.}"
