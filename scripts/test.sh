#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests.
# Usage: scripts/test.sh [release|ci|debug|sanitize] [CTEST_OPTION...]
if [[ -n ${MESHLA_TEST_DATA:-} ]]; then
  # Tests do not run in the caller's directory.
  MESHLA_TEST_DATA=$(realpath -m "$MESHLA_TEST_DATA")
fi
source "$(dirname "$0")/common.sh"

preset=release
if [[ ${1:--} != -* ]]; then
  preset=$1
  shift
fi

install_missing "${build_packages[@]}" "${test_packages[@]}"
build "$preset" -DMESHLA_BUILD_TESTS=ON

announce "Testing"
log=$(mktemp)
trap 'rm -f "$log"' EXIT
ctest --preset "$preset" --parallel "$cores" --output-junit "$log" \
  --test-output-size-passed 10000000 "$@"

# To ctest, a program that skipped some of its tests has simply passed.
sed -n 's/^\[  SKIPPED \] \(.*\) ([0-9]* ms)$/Skipped: \1/p' "$log" | sort -u
