#!/bin/bash
# Runs a benchmark script inside the sandbox, and then prints what it did as fields that end in NUL:
# the exit status, the trace, and each call that a stand-in recorded, in the order of their start.
#
# Usage: run.sh SCRIPT SECONDS

mkdir -p /import/calls /tmp /root /workspace/results
shopt -s nullglob
top=(/import/top/*)
if ((${#top[@]} > 0)); then cp "${top[@]}" /workspace; fi
(
  # These limits are in KiB. Every file is in memory, and an endless loop keeps writing its trace.
  ulimit -f 16384 -v 2097152
  BASH_ENV=/import/trace.sh exec timeout -s KILL "$2" bash "$1"
) </dev/null >>/import/trace 2>&1
printf '%s\0' "$?"
kill -KILL -1 2>/dev/null
tr -d '\0' </import/trace
printf '\0'
calls=(/import/calls/*)
cat /dev/null "${calls[@]}"
