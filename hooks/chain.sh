# shellcheck shell=sh
[ ! -x "${0%/*}/../ASIDE/NAME" ] || exec "${0%/*}/../ASIDE/NAME" "$@"
