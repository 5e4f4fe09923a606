#!/bin/sh
# agent_run on the target: AGENT MODEL COMMAND... The task is the input, and the agent is in $TMPDIR/opencode.json.
set -eu
agent=$1 model=$2
shift 2

# The home folder is read-only, and a transcript may hold secrets, so OpenCode's data goes with the scratch folder.
export XDG_DATA_HOME="$TMPDIR/data" OPENCODE_CONFIG="$TMPDIR/opencode.json" SKILL_DIR="$TMPDIR/skill"
mkdir -p "$XDG_DATA_HOME/opencode" "$TMPDIR/config/opencode"
ln -s "$HOME/.local/share/opencode/auth.json" "$XDG_DATA_HOME/opencode/auth.json"

# OpenCode must be able to write in its folder of settings, which may not even exist.
for entry in "$HOME/.config/opencode"/* "$HOME/.config"/*; do
    case $entry in
    "$HOME/.config/opencode") ;;
    "$HOME/.config/opencode"/*) [ ! -e "$entry" ] || ln -s "$entry" "$TMPDIR/config/opencode/" ;;
    *) [ ! -e "$entry" ] || ln -s "$entry" "$TMPDIR/config/" ;;
    esac
done
export XDG_CONFIG_HOME="$TMPDIR/config"

# For an agent that it does not know, OpenCode would only warn, and run its default one without our restrictions.
if ! "$@" debug agent "$agent" </dev/null >/dev/null; then
    echo 'Error: OpenCode did not load the agent, so the task was not started.' >&2
    exit 1
fi
exec "$@" run --agent "$agent" --title "$agent" ${model:+"--model=$model"}
