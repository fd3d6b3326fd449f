# shellcheck shell=sh
if command -v PROGRAM >/dev/null && ahub_input=$(cat) && [ -n "$ahub_input" ]; then
  printf '%s\n' "$ahub_input" | PROGRAM git-hook NAME || [ $? != 1 ] || exit 1
  exec <<END
$ahub_input
END
fi
