#!/bin/bash
# Every bash in the sandbox reads this first. It makes bash log each command that it runs, with its
# file and line, and tells the stand-ins from where they are called.

exec 97>>/import/trace
BASH_XTRACEFD=97
PS4=$'\1''${BASH_SOURCE[0]-}:${LINENO}'$'\2'
export INFERSWEEP_CALLER=""

# Scripts turn the log off, so it is turned on again before each command.
set -o functrace
trap 'INFERSWEEP_CALLER=${BASH_SOURCE[0]-}:$LINENO; set -x' DEBUG

# This marks the command at which `set -e` ends the script, before any clean-up of its own.
set -o errtrace
trap '[[ $- != *e* ]] || : stops-on-error' ERR

command_not_found_handle() {
  INFERSWEEP_CALLER=${BASH_SOURCE[1]-}:${BASH_LINENO[0]} /import/bin/unknown "$@"
}
