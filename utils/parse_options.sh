# shellcheck shell=bash
# Source this after setting `usage`, `options` (the option names) and a default for each option:
# `--stop-stage 3` or `--stop-stage=3` then sets stop_stage.
# shellcheck disable=SC2154

fail() {
  echo "${0##*/}: error: $*" >&2
  exit 2
}

while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) echo "$usage" && exit 0 ;;
    --fetch) set -- --fetch yes "${@:2}" ;;
    --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
  esac
  case " $options " in
    *" $1 "*) ;;
    *) fail "unknown option $1; --help lists the options" ;;
  esac
  [ $# -ge 2 ] || fail "$1 needs a value"
  option=${1#--}
  printf -v "${option//-/_}" %s "$2"
  shift 2
done
