#!/bin/sh
# Stands on PATH as git, gh and the policy's command. It names each call, such as push.2, and brings about $FAULT at
# the one that $FAULT_AT names.
program=${0##*/}
PATH=$REAL_PATH

name=$program
if [ "$program" = git ]; then
    previous=
    for name; do
        case $previous.$name in -C.* | "$previous".-* | "$previous".*=*) ;; *) break ;; esac
        previous=$name
    done
fi
set -C
count=1
until true 2>/dev/null >"$CALLS/$name.$count"; do
    [ -e "$CALLS/$name.$count" ] || exit 99
    count=$((count + 1))
done

# The fake gh is also the server, which no signal to a client would reach.
[ "$program" != gh ] || trap '' TERM
# The test waits for all that hold descriptor 9. Without it, an orphaned git runs on beside the next command.
[ "$program.$FAULT" != git.KillGroup ] || exec 9>&-
[ "$name.$count" = "$FAULT_AT" ] || exec "$program" "$@"

case $FAULT in
KillBefore) kill -s KILL "$PPID" ;;
KillAfter) "$program" "$@"; kill -s KILL "$PPID" ;;
FailBefore) echo 'fatal: the connection was reset' >&2; exit 128 ;;
FailAfter) "$program" "$@" >/dev/null 2>&1; echo 'fatal: the connection was reset' >&2; exit 128 ;;
KillWithLocks | KillGitWithLocks)
    # The hook in $DEADLY_HOOKS runs when git has taken its lock files.
    for word; do
        shift
        [ "$word" != core.hooksPath=/dev/null ] || word=core.hooksPath=$DEADLY_HOOKS
        set -- "$@" "$word"
    done
    [ "$FAULT" = KillGitWithLocks ] || export ALSO_KILL="$PPID"
    exec git "$@"
    ;;
esac
