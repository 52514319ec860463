#!/usr/bin/env bash
# Installs what is missing, builds, solves a system under mpirun, and checks against ScaLAPACK.
# Usage: scripts/demo.sh [RANKS]
source "$(dirname "$0")/common.sh"

ranks=${1:-4}
if [[ ! $ranks =~ ^[1-9][0-9]*$ ]]; then
  echo "Usage: scripts/demo.sh [RANKS]" >&2
  exit 2
fi

meshla() {
  announce "mpirun -np $ranks build/bin/meshla $*"
  scripts/mpirun.sh -n "$ranks" build/bin/meshla "$@"
}

scripts/build.sh
meshla solve random:4096
meshla validate
