# shellcheck shell=sh
if command -v PROGRAM >/dev/null; then
  PROGRAM git-hook NAME </dev/null || [ $? != 1 ] || exit 1
fi
