#!/usr/bin/env bash
# Fuzzes the parsers under the sanitizers. The corpus, and any input that fails, stay in build-fuzz/.
# Usage: scripts/fuzz.sh [SECONDS_EACH] [mtx|npy|hpl]...
source "$(dirname "$0")/common.sh"

seconds=${1:-600}
formats=("${@:2}")
((${#formats[@]} > 0)) || formats=(mtx npy hpl)
if [[ ! "$seconds ${formats[*]}" =~ ^[1-9][0-9]*( (mtx|npy|hpl))+$ ]]; then
  echo "Usage: scripts/fuzz.sh [SECONDS_EACH] [mtx|npy|hpl]..." >&2
  exit 2
fi

install_missing "${build_packages[@]}" clang libclang-rt-dev
announce "Building"
cmake --log-level=WARNING -S tests/fuzz -B build-fuzz -G Ninja -DCMAKE_CXX_COMPILER=clang++
cmake --build build-fuzz --parallel "$jobs"

seed_mtx() {
  mtx() { printf '%%%%MatrixMarket matrix %s\n%b' "$2" "$3" > "$corpus/$1"; }
  mtx dense 'array real general' '% note\n2 2\n1\n-2.5e-3\r\n\n+3D2 % three\n4.5e-300'
  mtx triangle 'array complex hermitian' '2 2\n1 0\n2 -1\n3 0\n'
  mtx skew 'array integer skew-symmetric' '3 3\n1\n2\n3\n'
  mtx sparse 'coordinate double general' '30 20 3\n1 1 .5\n30 20 1e30\n1 1 7.'
  mtx pattern 'coordinate pattern symmetric' '3 3 2\n2 1\n3 3\n'
  gzip -nc "$corpus/dense" > "$corpus/dense.gz"
  gzip -nc "$corpus/sparse" /dev/null > "$corpus/members.gz"
}

seed_npy() {
  npy() {
    printf "\x93NUMPY\1\0v\0%-117s\n%0$5d" \
      "{'descr': '$2', 'fortran_order': $3, 'shape': $4, }" 0 > "$corpus/$1"
  }
  npy double '<f8' False '(2, 3)' 48
  npy complex '>c8' True '(2, 2)' 32
  npy column '<i2' False '(5L,)' 10
  npy flags '|b1' False '(3,)' 3
  gzip -nc "$corpus/double" > "$corpus/double.gz"
}

seed_hpl() { cp configs/hpl/*.dat "$corpus"; }

declare -A programs=([mtx]=matrix_file [npy]=matrix_file [hpl]=hpl_input)
for format in "${formats[@]}"; do
  announce "Fuzzing $format for $seconds s"
  corpus=build-fuzz/corpus/$format
  mkdir -p "$corpus"
  "seed_$format"
  "build-fuzz/${programs[$format]}" "$corpus" -max_total_time="$seconds" -max_len=4096 \
    -malloc_limit_mb=64 -artifact_prefix="build-fuzz/$format-" \
    -print_funcs=0 -print_final_stats=1 2>&1 | grep -v "^#[0-9]*\s*\(NEW\|REDUCE\)"
done
