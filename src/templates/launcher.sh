#!/bin/sh
# Runs the installed `workflow`, which refuses to work if it is older than minimum_version in .workflow.toml.

# An editor that starts hooks and servers often has a shorter PATH than a shell does.
places=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin:$HOME/.local/bin:
# This script, or another repository's copy of it, may be on PATH too. It then carries on where the last one left off.
case ${WORKFLOW_LAUNCH-} in "$$ "*) places=${WORKFLOW_LAUNCH#* } ;; esac
while [ -n "$places" ]; do
    binary=${places%%:*}/workflow
    places=${places#*:}
    if [ -f "$binary" ] && [ -x "$binary" ]; then
        export WORKFLOW_LAUNCH="$$ $places"
        exec "$binary" "$@"
    fi
done

message="workflow is not installed. Run 'cargo install --locked --git <source> workflow', where <source> is its git URL, or unpack a release tarball and put the binary on PATH."
for argument; do
    if [ "$argument" = --json ]; then
        printf '{"type":"failure","data":{"code":"TOOL_MISSING","message":"%s","next":["ask_human"]}}\n' "$message"
        exit 1
    fi
done
echo "$message" >&2
exit 1
