#!/usr/bin/env bash
# Runs COMMAND with the files of FOLDER on a disk of KIBIBYTES, and then copies back what is there.
# Exits as the command does. It needs a mount namespace of its own.
# Usage: unshare -Urm full_disk.sh KIBIBYTES FOLDER COMMAND...
set -eu
size=$1 folder=$2
shift 2

# This stays the folder underneath the mount.
cd "$folder"
mount -t tmpfs -o "size=${size}k" tmpfs "$folder"
cp -r . "$folder"
status=0
"$@" || status=$?
rm -rf ./*
cp -r "$folder/." .
exit "$status"
