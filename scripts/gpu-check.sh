#!/usr/bin/env bash
# Checks and times the CUDA backend with programs that are already built, and writes one report.
# Usage: scripts/gpu-check.sh [REPORT [checks|timings]]
# The programs are taken from build/, or else from the PATH. Exits 1 if a check failed, and 3 if
# there is no GPU to check. SCALAPACK names the reference library, if it has moved since the build.
# JOBS checks run side by side (default: half the cores), and then each timing alone.
set -uo pipefail
root=$(dirname "$0")/..
report=${1:-gpu-check.txt}
part=${2:-all}
at_once=${JOBS:-$((($(nproc) + 1) / 2))}
PATH=$root/build/bin:$root/build/tests/bin:$PATH
export MPIEXEC=${MPIEXEC:-mpirun} MESHLA_BACKEND=cuda OMP_NUM_THREADS=1
export mpirun=$root/scripts/mpirun.sh

if [[ ! $part =~ ^(all|checks|timings)$ ]]; then
  echo "Usage: $0 [REPORT [checks|timings]]" >&2
  exit 2
fi
for program in meshla meshla-hpl conformance_test cuda_ranks_test solver_test drop_in_calls curl; do
  if ! command -v "$program" > /dev/null; then
    echo "$program is missing; run scripts/test.sh first." >&2
    exit 2
  fi
done
: > "$report" || exit 2
work=$(mktemp -d)
export work
trap 'rm -rf "$work"' EXIT
started=100

verdict() { printf '%-8s %s\n' "$1" "$2" | tee "$work/$started.verdict" >&2; }

# check NAME SECONDS COMMAND...: a test that skips itself has not passed.
check() {
  local name=$1 limit=$2
  shift 2
  while (($(jobs -pr | wc -l) >= at_once)); do wait -n; done
  ((++started))
  {
    local start=$SECONDS log=$work/$started.log
    printf '\n== %s\n$ %s\n' "$name" "$*" > "$log"
    # Each mpirun has its own folder, or two that start together would race to make one.
    TMPDIR=$(mktemp -d -p "$work") timeout -k 5 "$limit" bash -c '"$@"' - "$@" >> "$log" 2>&1 < /dev/null
    local code=$?
    if ((code == 0)) && ! grep -q '\[  SKIPPED' "$log"; then
      verdict passed "$name ($((SECONDS - start)) s)"
    else
      verdict FAILED "$name (exit code $code)"
    fi
  } &
}

without_a_device() {
  export CUDA_VISIBLE_DEVICES=-1
  meshla solve random:100 --backend host || return
  meshla solve random:100
  (($? == 3))
}

# A system whose solution is 5 and 3.
serve_one_solve() {
  local socket=$work/socket x=$work/x.mtx
  printf '%%%%MatrixMarket matrix array real general\n2 2\n0\n2\n4\n0\n' > "$work/a.mtx"
  printf '%%%%MatrixMarket matrix array real general\n2 1\n12\n10\n' > "$work/b.mtx"
  api() { curl -sS --fail-with-body --unix-socket "$socket" "$@"; }
  "$mpirun" -n 2 meshla serve --socket "$socket" &
  until [[ -S $socket ]]; do kill -0 $! && sleep 0.2 || return; done
  api -T "$work/a.mtx" http://localhost/matrices/a | grep '"backend": *"cuda"' &&
    api --data-binary "@$work/b.mtx" http://localhost/matrices/a/solve -o "$x" &&
    [[ $(tail -n 2 "$x" | xargs printf '%g ') == '5 3 ' ]]
  local code=$?
  kill -USR1 $! && wait $! && return "$code"
}

# The comparisons would also hold if the drop-in had forwarded its calls.
drop_in_beside_scalapack() {
  MESHLA_STATS=$work/stats.json "$mpirun" -n 4 drop_in_calls --gtest_filter="$1" &&
    grep -E '"pdgetrf": *\{"native": *[1-9]' "$work/stats.json" > /dev/null
}

# linpack ORDER RANKS GRID
linpack() {
  sed "5s/^2/1/; 6s/^2000 6000/$1/" "$HPL_INPUT" > "$TMPDIR/HPL.dat"
  "$mpirun" -n "$2" meshla-hpl "$TMPDIR/HPL.dat" --grid "$3" --nb 512 --json
}
export HPL_INPUT=$root/configs/hpl/laptop.dat
export -f without_a_device serve_one_solve drop_in_beside_scalapack linpack

run_checks() {
  local ranks shard tool
  for ranks in 4 2 1; do
    check "validate on $ranks rank(s)" 120 "$mpirun" -n "$ranks" \
      meshla validate --nb 48 --scalapack "${SCALAPACK:-default}"
  done
  check "the drop-in beside ScaLAPACK" 120 drop_in_beside_scalapack 'DropIn/1.*:DropIn/2.*:*Breakdown'
  check "sparse matrices and Krylov methods" 120 "$mpirun" -n 4 solver_test \
    --gtest_filter='Sparse.*:Krylov.*:-*Public*'
  if command -v compute-sanitizer > /dev/null; then
    local cases='*.LuWithTinyAndHugePivots/cuda:*.CholeskyRecordsTheFirstBadPivot/cuda'
    cases+=':*.NanAndInfinityReachOnlyTheirRowsAndSample/cuda'
    for tool in racecheck memcheck; do
      check "compute-sanitizer $tool" 120 compute-sanitizer --tool "$tool" --error-exitcode 1 \
        --kernel-name kns=meshla conformance_test --gtest_filter="$cases"
      cases+=':*.QrOfHardInputs/cuda:*.TrsmIsBackwardStable/cuda:*.Sweep/cuda'
    done
  else
    ((++started)) && verdict skipped "compute-sanitizer: it is not on the PATH"
  fi
  for shard in 0 1 2 3; do
    check "conformance suite, part $((shard + 1)) of 4" 120 \
      env GTEST_TOTAL_SHARDS=4 GTEST_SHARD_INDEX="$shard" conformance_test --gtest_filter='*/cuda'
  done
  check "devices and memory on 3 ranks" 60 "$mpirun" -n 3 cuda_ranks_test
  check "no device: the host works, and CUDA exits with 3" 60 without_a_device
  check "dense solve on 2 ranks" 60 "$mpirun" -n 2 meshla solve random:6000
  check "sparse solve on 2 ranks" 60 "$mpirun" -n 2 meshla solve poisson3d:60 --method cg
  check "HPL on 4 ranks" 60 linpack 5000 4 2x2
  check "the service on 2 ranks" 60 serve_one_solve
}

run_timings() {
  at_once=1
  check "factorizations beside cuSOLVER" 120 meshla bench lu,cholesky,qr --rounds 2 \
    --n 256,512,1024,2048,4096,8192,16384,32768
  check "panels beside cuSOLVER" 30 meshla bench panel --rounds 2
  check "sparse products beside cuSPARSE" 90 meshla bench spmv --rounds 2
  check "transposition" 60 meshla bench transpose
  check "Krylov methods" 30 meshla bench krylov poisson3d:128 --rounds 2
  check "ensembles" 30 meshla bench ensemble --samples 16 --rounds 2
  check "HPL" 60 linpack 20000 1 1x1
}

# Also of a run that is cut short.
write_report() {
  {
    cat "$work"/*.log | grep -v '\[ RUN  '
    printf '\n== Summary, after %d s\n' "$SECONDS"
    cat "$work"/*.verdict
  } >> "$report"
  echo "The report is in $report." >&2
}

if ! meshla info >> "$report" 2>&1; then
  verdict skipped "everything: $(head -n 1 "$report")"
  exit 3
fi
trap 'write_report; rm -rf "$work"' EXIT
[[ $part == timings ]] || run_checks
[[ $part == checks ]] || run_timings
wait
! grep -q '^FAILED' "$work"/*.verdict
