#!/usr/bin/env bash
# Runs COMMAND until one of its processes has written to a file in FOLDER, and then sends SIGNAL to
# the launcher, or to the first or last rank. Exits as the command does.
# Usage: fault.sh SIGNAL launcher|first|last FOLDER COMMAND...
set -u
signal=$1 victim=$2 folder=$3
shift 3

# Without job control, a command in the background would ignore SIGINT.
set -m
"$@" &
launcher=$!

writer=
while [[ -z $writer ]] && kill -0 "$launcher"; do
  sleep 0.01
  for rank in $(pgrep -P "$launcher"); do
    for file in $(find "/proc/$rank/fd" -lname "$folder/*" 2> /dev/null); do
      [[ -s $file ]] && writer=$rank
    done
  done
done
# shellcheck disable=SC2034
first=$(pgrep -o -P "$launcher") last=$(pgrep -n -P "$launcher")
kill "-$signal" "${!victim}"
wait "$launcher"
