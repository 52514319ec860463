#!/usr/bin/env bash
# Checks all files, or those named: C++ with clang-format and clang-tidy, Python with ruff and mypy.
# Usage: scripts/lint.sh [FILE...], with paths from the root of the checkout
source "$(dirname "$0")/common.sh"

install_missing "${build_packages[@]}" "${test_packages[@]}" clang-format clang-tidy libomp-dev

named=("$@")
if ((${#named[@]} == 0)); then
  mapfile -t named < <(find apps dist examples node_kernels scripts src tests \
    -name '*.[ch]pp' -o -name '*.cu*' -o -name '*.py')
fi
mapfile -t python_files < <(printf '%s\n' "${named[@]}" | grep '\.py$')
mapfile -t files < <(printf '%s\n' "${named[@]}" | grep -v '\.py$')

if ((${#python_files[@]} > 0)); then
  install_missing mypy python3-venv
  # Debian does not package ruff. A fixed version brings no new findings.
  ruff_version=0.14.0
  tools=${XDG_CACHE_HOME:-${HOME:-build}/.cache}/meshla/ruff-$ruff_version
  if [[ ! -x $tools/bin/ruff ]]; then
    announce "Installing ruff in $tools"
    python3 -m venv --clear "$tools"
    "$tools/bin/pip" install --quiet --only-binary :all: "ruff==$ruff_version"
  fi
  announce "ruff and mypy"
  "$tools/bin/ruff" format --no-cache --line-length 100 --check "${python_files[@]}"
  "$tools/bin/ruff" check --no-cache --line-length 100 --target-version py311 \
    --select E,F,W,I,B,UP,ANN "${python_files[@]}"
  # The system's mypy is the one that sees the system's NumPy.
  PATH=/usr/bin:$PATH mypy --strict --cache-dir build/lint/mypy "${python_files[@]}"
  ((${#files[@]} > 0)) || exit 0
fi

announce "clang-format"
clang-format --dry-run --Werror "${files[@]}"

announce "clang-tidy"
configure ci -DMESHLA_BUILD_TESTS=ON
# Headers are checked through the sources that include them.
scripts/tidy.sh "${files[@]}"
echo "No findings."
