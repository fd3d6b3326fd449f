#!/usr/bin/env bash
# The main job, done by the ahub on PATH in an empty home. `.ci/run install` runs this for each way of installing.
set -euo pipefail

# expect TEXT COMMAND...: the command succeeds, and prints the text.
expect() {
  local text=$1 printed
  shift
  if ! printed=$("$@" 2>&1) || [[ $printed != *"$text"* ]]; then
    printf '%s\n' "Expected \"$text\" from: $*" "$printed" >&2
    exit 1
  fi
}

((EUID != 0))
cd
expect "Undid turn 1" ahub demo

git init --quiet shop
cd shop
seq 9 >prices
git add prices
git -c user.name=dev -c user.email=dev@example.com commit --quiet --message "Add prices"
trap 'ahub kill >/dev/null' EXIT
expect ".claude/settings.local.json" ahub init --agent claude
expect "The daemon is running" ahub up
expect "claimed by ada" ahub --as ada task propose "Spell it out" --owner me --path prices
ahub run --as ada -- perl -pi -e s/1/one/ prices 2>/dev/null
expect "ada" ahub check-path prices
ahub run --as bob -- perl -pi -e s/9/nine/ prices 2>/dev/null
expect "later changes stay" ahub undo 1 --yes
expect "1 2 3 4 5 6 7 8 nine" paste -sd " " prices
expect "undid ada's turn 1" ahub --as ada inbox
expect "agrees with a replay" ahub doctor
ahub uninstall >/dev/null
[[ $(git status --porcelain --ignored) == " M prices" ]]
