# shellcheck shell=bash

_infersweep() {
  # The program may have been typed with a tilde, which the shell has not yet expanded.
  local program=${COMP_WORDS[0]/#\~\//$HOME/}
  mapfile -t COMPREPLY < <("$program" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}

complete -o default -F _infersweep infersweep infersweep-engine
