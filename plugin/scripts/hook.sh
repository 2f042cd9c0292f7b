#!/bin/sh
# All of the plugin's hooks. In sh, because some run for every message and command, and must take no time.

# depute's own agents load the user's plugins too.
[ -z "$DEPUTE_SLOT" ] || exit 0

export LC_ALL=C
event=$(cat)

# A string of the event, still escaped as JSON. Inside a string every quote is escaped, so none can pass for a key.
field() {
  printf '%s\n' "$event" | grep -oE "\"$1\": ?"'"([^"\\]|\\.)*"' | sed -E '1!d; s/^"[a-z_]+": ?"//; s/"$//'
}

decide() {
  printf '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "%s", ' "$1"
  printf '"permissionDecisionReason": "%s"%s}}\n' "$2" "$3"
}

keep() {
  umask 077
  mkdir -p "$CLAUDE_PLUGIN_DATA" && printf '%s' "$2" >"$1"
}

state="${CLAUDE_PLUGIN_DATA:?}/$(field session_id)"
# It exists for the turn of a [WORK] message, and holds the request until the work has started.
turn="$state.turn"
# It holds the id of the work that this turn's message started with `auto`.
unattended="$state.auto"
# The text of a gate that is yet to be printed, and of the last that was.
unseen="$state.unseen" seen="$state.seen"

case $1 in
message)
  rm -f "$turn" "$unattended" "$unseen" "$seen"
  prompt=$(field prompt)
  case $prompt in "[WORK]"*) ;; *) exit 0 ;; esac
  if ! command -v depute >/dev/null; then
    echo "[WORK] needs depute, which is not on Claude Code's PATH. Install it, and start Claude Code again." >&2
    exit 2
  fi
  if printf '%s\n' "$prompt" | grep -qiE 'auto[.!]?( |\\[nrt])*$'; then
    run=$(printf '%s' "$event" | depute mcp --folder "${CLAUDE_PROJECT_DIR:-.}" --message-hook) || exit 2
    if [ -n "$run" ]; then
      keep "$turn" "" && keep "$unattended" "$run"
      echo "$run" && cat "$(dirname "$0")/auto.txt"
      exit 0
    fi
  fi
  # Claude Code puts tags of its own around pasted text.
  keep "$turn" "$(printf '%s\n' "$prompt" | sed -E 's,</?pasted_content id=\\"[0-9a-z]+\\">(\\n)?,,g')"
  cat "$(dirname "$0")/work.txt"
  ;;
start)
  if [ -s "$unattended" ]; then
    decide deny "The user's message has already started $(cat "$unattended"). Call wait for it."
  elif [ -s "$turn" ]; then
    decide allow "The user asked for it with [WORK]." ", \"updatedInput\": {\"request\": \"$(cat "$turn")\"}"
  fi
  ;;
started)
  if [ -f "$turn" ]; then : >"$turn"; fi
  ;;
follow)
  decide allow "It only reads, or asks the user."
  ;;
form)
  # Claude Code's dialog has room for four lines, and prints a hook's message only once the call has ended.
  # So a new gate's form is put off until its whole text has been printed. A follow-up question ends in that text.
  text=$(field message)
  if [ -s "$seen" ]; then case $text in *"$(cat "$seen")") exit 0 ;; esac; fi
  keep "$unseen" "$text" && echo '{"hookSpecificOutput": {"hookEventName": "Elicitation", "action": "cancel"}}'
  ;;
print)
  [ -s "$unseen" ] && mv "$unseen" "$seen" || exit 0
  next='The gate has been printed for the user to read. Next: call answer again, with the same arguments.'
  printf '{"systemMessage": "\\n%s", "hookSpecificOutput": {"hookEventName": "PostToolUse", ' "$(cat "$seen")"
  printf '"updatedMCPToolOutput": [{"type": "text", "text": "%s"}]}}\n' "$next"
  ;;
edit)
  # A subagent that is still at an earlier job has an id.
  if [ -f "$turn" ] && [ -z "$(field agent_id)" ]; then
    decide deny "The user gave this request to depute. Relay it, and leave the work to depute's agents."
  fi
  ;;
shell)
  verbs='approve|reject|answer|work|work-on|orchestrate|revise|overturn|resume|retry|skip|merge|verify|run|send|map|flow|ui|trust|mcp|forget'
  if field command | grep -qE "depute([ \"'\\\\]|\\\\[nt])+($verbs)([^a-z-]|\$)|\[WORK]"; then
    decide ask "This depute command speaks for you: it can answer a gate, pass one by, or give your consent."
  fi
  ;;
schedule)
  if printf '%s\n' "$event" | grep -qF '[WORK]'; then
    decide deny "A scheduled message would pass for the user's own. Only the user starts a message with [WORK]."
  fi
  ;;
stop)
  rm -f "$turn" "$unattended" "$unseen" "$seen"
  ;;
esac
