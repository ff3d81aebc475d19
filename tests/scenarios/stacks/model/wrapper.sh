#!/bin/sh
# Replaces git on PATH. Runs $CONCURRENT_SCRIPT in $CONCURRENT_WORKTREE before the call numbered $CONCURRENT_CALL.
# The script's environment is the user's, without the variables that workflow sets for git.
PATH=$REAL_PATH

set -C
count=1
until true 2>/dev/null >"$CALLS/$count"; do
    [ -e "$CALLS/$count" ] || exec git "$@"
    count=$((count + 1))
done

if [ "$count" = "$CONCURRENT_CALL" ]; then
    (
        echo "before git $*" | sed 's/ -c [^ ]*//g'
        cd "$CONCURRENT_WORKTREE" || exit
        env -i HOME="$HOME" CALLS="$CALLS" sh -ec ". \"\$HOME/agent.env\"; $CONCURRENT_SCRIPT"
    ) </dev/null >"$CALLS/log" 2>&1
fi
exec git "$@"
