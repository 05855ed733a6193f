# Bash completion for nnd's programs, from what their --help says. Zsh can load it after bashcompinit.
_nnd() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} command= words=
  [[ ${1##*/} == nnctl && $COMP_CWORD -gt 1 ]] && command=${COMP_WORDS[1]}
  if [[ ${1##*/} == nnctl && $COMP_CWORD == 1 && $word != -* ]]; then
    words=$("$1" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z-]\+\) .*/\1/p')
  elif [[ $word == -* ]]; then
    words=$("$1" $command --help 2>/dev/null | sed -n 's/^  \(-.,\)\?\(--[a-z-]\+\).*/\2/p')
  elif [[ $before == --device ]]; then
    words=$(timeout 2 nnctl devices 2>/dev/null | sed -n '2,$s/ .*//p')
  elif [[ $command == log-level ]]; then
    words='debug info warning error'
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _nnd nnctl nnd nnd-serve
