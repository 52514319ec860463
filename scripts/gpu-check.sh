#!/usr/bin/env bash
# Checks and times the CUDA backend with programs that are already built, and writes one report.
# Usage: scripts/gpu-check.sh [REPORT]
# The programs are taken from build/, or else from the PATH. Exits 1 if a check failed, and 3 if
# there is no GPU to check. SCALAPACK names the reference library, if it has moved since the build.
set -uo pipefail
root=$(dirname "$0")/..
report=${1:-gpu-check.txt}
PATH=$root/build/bin:$root/build/tests/bin:$PATH
export MPIEXEC=${MPIEXEC:-mpirun}
mpirun=$root/scripts/mpirun.sh
verdicts=()
failed=0

for program in meshla conformance_test cuda_ranks_test; do
  if ! command -v "$program" > /dev/null; then
    echo "$program is not built; run scripts/test.sh first." >&2
    exit 2
  fi
done
: > "$report" || exit 2
output=$(mktemp)
trap 'rm -f "$output"' EXIT

verdict() {
  verdicts+=("$(printf '%-8s %s' "$1" "$2")")
  echo "${verdicts[-1]}" >&2
}

# check NAME SECONDS EXIT_CODE COMMAND...: a test that skips itself has not passed.
check() {
  local name=$1 limit=$2 expected=$3 start=$SECONDS
  shift 3
  timeout -k 5 "$limit" "$@" > "$output" 2>&1
  local code=$?
  printf '\n== %s\n$ %s\n%s\n' "$name" "$*" "$(grep -v '^\[ RUN ' "$output")" >> "$report"
  if ((code == expected)) && ! grep -q '^\[  SKIPPED' "$output"; then
    verdict passed "$name ($((SECONDS - start)) s)"
  else
    verdict FAILED "$name (exit code $code)"
    failed=1
  fi
}

finish() {
  { printf '\n== Summary\n' && printf '%s\n' "${verdicts[@]}"; } >> "$report"
  echo "The report is in $report." >&2
  exit "$1"
}

if ! meshla info --backend cuda >> "$report" 2>&1; then
  verdict skipped "everything: $(head -n 1 "$report")"
  finish 3
fi

check "conformance suite" 90 0 conformance_test --gtest_filter='*/cuda'
check "devices and memory on 3 ranks" 30 0 "$mpirun" -n 3 cuda_ranks_test
check "exit code 3 with the device hidden" 20 3 \
  env CUDA_VISIBLE_DEVICES=-1 meshla solve random:100 --backend cuda
check "solve on 2 ranks" 30 0 "$mpirun" -n 2 meshla solve random:6000 --backend cuda
for ranks in 1 2 4; do
  check "validate on $ranks rank(s)" 90 0 "$mpirun" -n "$ranks" \
    meshla validate --backend cuda --nb 48 --scalapack "${SCALAPACK:-default}"
done

if command -v compute-sanitizer > /dev/null; then
  cases='*.LuWithTinyAndHugePivots/cuda:*.CholeskyRecordsTheFirstBadPivot/cuda'
  cases+=':*.QrOfHardInputs/cuda:*.TrsmIsBackwardStable/cuda'
  for tool in memcheck racecheck; do
    check "compute-sanitizer $tool" 60 0 compute-sanitizer --tool "$tool" --error-exitcode 1 \
      --kernel-name kns=meshla conformance_test --gtest_filter="$cases"
    cases='*.LuWithTinyAndHugePivots/cuda:*.CholeskyRecordsTheFirstBadPivot/cuda'
  done
else
  verdict skipped "compute-sanitizer: it is not on the PATH"
fi

check "panels beside cuSOLVER" 60 0 meshla bench panel --backend cuda --rounds 2
check "factorizations beside cuSOLVER" 200 0 meshla bench lu,cholesky,qr --backend cuda --rounds 2 \
  --n 256,512,1024,2048,4096,8192,16384,32768
finish "$failed"
