#!/usr/bin/env bash
# Runs the programs on square grids, and fails unless each rank's bytes, messages and memory follow
# the theory of docs/scaling.md. Open MPI's monitor counts what really passes between the ranks.
# Usage: scripts/scale-check.sh [--quick] [RANKS...], by default 4 16 64. MESHLA_BIN is build/bin.
source "$(dirname "$0")/common.sh"

bin=$(realpath "${MESHLA_BIN:-build/bin}")
order=3072 block=96 side=64 works=(lu cholesky qr hpl cg npy mtx)
if [[ ${1:-} == --quick ]]; then
  order=1536 block=48 side=32 works=(cholesky hpl cg npy)
  shift
fi
(($# > 0)) || set -- 4 16 64

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
# The monitor cannot see what passes through shared memory.
printf '[host]\nshared_panel_bytes = 1\n' > "$folder/tuning.toml"
sed -e "6s/.*/$order/" -e '5s/.*/1/' configs/hpl/laptop.dat > "$folder/HPL.dat"

# monitored PROGRAM ARGUMENT...: runs on $ranks ranks, and leaves a log and the monitor's files.
monitored() {
  rm -f "$folder"/wire.*
  OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1,monitoring OMPI_MCA_pml_monitoring_enable=1 \
    OMPI_MCA_pml_monitoring_enable_output=3 OMPI_MCA_pml_monitoring_filename="$folder/wire" \
    scripts/mpirun.sh -n "$ranks" "$bin/$1" "${@:2}" --threads 1 --verbose \
    --config "$folder/tuning.toml" > "$folder/log" 2>&1 < /dev/null ||
    { cat "$folder/log" >&2 && exit 1; }
}

run() {
  local layout=(--grid "${p}x$p" --nb "$block")
  case $1 in
    lu | qr) monitored meshla solve "random:$order" --method "$1" "${layout[@]}" ;;
    cholesky) monitored meshla solve "spd:$order" --method cholesky "${layout[@]}" ;;
    hpl) monitored meshla-hpl "$folder/HPL.dat" "${layout[@]}" ;;
    cg) monitored meshla solve "poisson3d:$side" --method cg --preconditioner jacobi --json ;;
    npy | mtx)
      [[ -e $folder/a.$1 ]] || monitored meshla transpose "random:$order" -o "$folder/a.$1"
      monitored meshla transpose "$folder/a.$1" -o "$folder/b.$1" "${layout[@]}"
      ;;
  esac
}

format='%-9s %5s  %10s %10s %10s %9s  %8s %7s  %9s %7s\n'
# shellcheck disable=SC2059
printf "$format" work ranks 'MB, theory' 'MB, mean' 'MB, most' counted messages most 'memory MB' allowed
status=0
for ranks in "$@"; do
  p=$(awk "BEGIN { print int(sqrt($ranks)) }")
  ((p > 1 && p * p == ranks)) || { echo "$ranks is not a square above 1" >&2 && exit 2; }
  monitored meshla info
  idle=$(awk '/held at most/ && $(NF - 1) > most { most = $(NF - 1) } END { print most }' "$folder/log")
  for work in "${works[@]}"; do
    run "$work"
    awk -v work="$work" -v p="$p" -v n="$order" -v nb="$block" -v side="$side" -v idle="$idle" \
      -v format="$format" -f scripts/scale-check.awk "$folder/log" "$folder"/wire.*.prof || status=1
  done
done
exit "$status"
