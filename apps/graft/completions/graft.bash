# shellcheck shell=bash
# Completion of graft for bash. In ~/.bashrc: source <(graft completion bash)

_graft() {
  local line=${COMP_LINE:0:COMP_POINT} paths word
  COMPREPLY=()
  {
    read -r paths
    while IFS=$'\t' read -r word _; do
      # Readline replaces only what follows a '=', and takes care of an open quote.
      if [[ $line == *[\'\"]"$2" && $word == "$2"* ]]; then
        COMPREPLY+=("$word")
      else
        [[ $COMP_WORDBREAKS == *=* && $line == *="$2" ]] && word=${word#*=}
        printf -v word %q "$word"
        COMPREPLY+=("$word")
      fi
    done
  } < <("${1/#\~\//$HOME/}" completion bash --line "$line" 2>/dev/null)
  case $paths in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
  if [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *[.=] ]]; then compopt -o nospace; fi
}

complete -F _graft graft
