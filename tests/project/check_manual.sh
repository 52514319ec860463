#!/usr/bin/env bash
# Holds the manual to the product. Usage: check_manual.sh SOURCE_DIR BUILD_DIR [PAGE...]
#  - Each block of C++, C, Fortran or Python, on any page, stands in a file of examples/.
#  - examples/manual.cpp, which has the fragments, runs.
#  - The shell blocks of the named pages run, but for those after a line "<!-- Not run: why -->".
set -euo pipefail
source_dir=$1
build_dir=$2
shift 2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# split_blocks PAGE LANGUAGES: writes each block to blocks/PAGE:LINE.
split_blocks() {
  awk -v fence="^\`\`\`($2)\$" -v prefix="blocks/$(basename "$1"):" '
    /^```/ { file = $0 ~ fence && before !~ /^<!-- Not run: / ? prefix FNR : "" }
    !/^```/ && file { print > file }
    { before = $0 }' "$1"
}

bare_code() { sed '/^#include/d' "$@" | tr -d ' \n'; }

fail() {
  echo "$*" >&2
  exit 1
}

mkdir blocks
for page in "$source_dir"/README.md "$source_dir"/docs/*.md; do
  split_blocks "$page" 'cpp|c|fortran|python'
done
mapfile -t examples < <(find "$source_dir/examples" -type f)
code=$(bare_code "${examples[@]}")
for block in blocks/*; do
  fragment=$(bare_code "$block")
  [[ $code == *"$fragment"* ]] || fail "${block#*/}: this code is not in examples/"
done

# What the pages take for granted: the programs, the checkout, and a few matrices.
mkdir bin
ln -s "$source_dir/scripts/mpirun.sh" bin/mpirun
ln -s "$build_dir" build
ln -s "$source_dir/examples" examples
MPIEXEC=$(command -v "${MPIEXEC:-mpiexec}")
export MPIEXEC HOME=$work PATH=$work/bin:$build_dir/bin:$PATH
for name in a a1 a2 a3; do
  printf '%s\n' '%%MatrixMarket matrix array real general' '2 2' 4 1 1 3 > $name.mtx
done
printf '%s\n' '%%MatrixMarket matrix array real general' '2 1' 1 2 > b.mtx
mpirun -n 2 build/tests/bin/manual || fail "examples/manual.cpp failed"
cp x.npy a.npy

rm blocks/*
for page in "$@"; do split_blocks "$source_dir/docs/$page" sh; done
mapfile -t blocks < <(find blocks -type f | sort -V)
for block in "${blocks[@]}"; do
  echo "== ${block#*/}"
  cp a.npy b.npy
  # A block that fails must not leave its server behind.
  bash -e -c 'trap "kill \$(jobs -p) 2> /dev/null || true" EXIT; source "$0"' "$block" ||
    fail "${block#*/}: these commands failed"
done
