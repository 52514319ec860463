#!/usr/bin/env bash
# Checks all C++ files, or those named, with clang-format and clang-tidy.
# Usage: scripts/lint.sh [FILE...], with paths from the root of the checkout
source "$(dirname "$0")/common.sh"

install_missing "${build_packages[@]}" "${test_packages[@]}" clang-format clang-tidy libomp-dev

files=("$@")
if ((${#files[@]} == 0)); then
  mapfile -t files < <(find apps dist examples node_kernels src tests -name '*.[ch]pp' -o -name '*.cu*')
fi

announce "clang-format"
clang-format --dry-run --Werror "${files[@]}"

announce "clang-tidy"
configure ci -DMESHLA_BUILD_TESTS=ON
# Clang stops at GCC's flags for complex arithmetic.
mkdir -p build/lint
sed 's/ -fcx-[a-z-]*//g' build/compile_commands.json > build/lint/compile_commands.json
# Headers are checked through the sources that include them. CUDA's own sources need its headers.
unbuilt='^$'
grep -q cuda_backend.cpp build/compile_commands.json || unbuilt='^node_kernels/cuda/'
printf '%s\n' "${files[@]}" | sed -n -e "\|$unbuilt|d" -e '/\.cpp$/p' |
  xargs -r -n 1 -P "$cores" clang-tidy -p build/lint --quiet \
    --extra-arg=-Wno-unknown-warning-option --extra-arg=-Wno-ignored-optimization-argument 2>&1 |
  sed '/^[0-9]* warnings\? generated\.$/d'
echo "No findings."
