#compdef graft
# Completion of graft for zsh. In ~/.zshrc, after compinit: source <(graft completion zsh)

_graft() {
  local program=${${(Q)words[1]}/#\~\//$HOME/} entry word text result=1
  local -a lines whole unfinished
  lines=("${(@f)$($program completion zsh --line "${words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null)}")
  # The list shows only what follows the '=', or else the last '.'.
  compset -P 1 '*=' || { [[ $lines[1] == none ]] && compset -P '*.' }
  for entry in $lines[2,-1]; do
    word=${${entry%%$'\t'*}#${(Q)IPREFIX}}
    text=${entry#*$'\t'}
    entry=${${word//\\/\\\\}//:/\\:}${text:+:$text}
    if [[ $word == *[.=] ]]; then unfinished+=($entry); else whole+=($entry); fi
  done
  _describe graft whole -- unfinished -S '' && result=0
  case $lines[1] in
    files) _files && result=0 ;;
    folders) _files -/ && result=0 ;;
  esac
  return result
}

if [[ $funcstack[1] == _graft ]]; then _graft "$@"; else compdef _graft graft; fi
