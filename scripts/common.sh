# shellcheck shell=bash disable=SC2034
# What the scripts share. Sourcing it moves to the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

library_packages=(
  g++ cmake ninja-build pkg-config libopenmpi-dev openmpi-bin
  libboost-context-dev libhwy-dev libfmt-dev libspdlog-dev libtomlplusplus-dev zlib1g-dev
)
build_packages=(
  "${library_packages[@]}"
  libscalapack-openmpi-dev libopenblas-dev libcli11-dev nlohmann-json3-dev libcpp-httplib-dev
)
test_packages=(libgtest-dev libgmock-dev gfortran scalapack-mpi-test curl procps python3-numpy libeigen3-dev)

# nproc would report OMP_NUM_THREADS instead.
cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$cores}

announce() { printf '\n== %s\n' "$*" >&2; }

# install_missing PACKAGE...: needs no privilege and no network if all are there.
install_missing() {
  if ! command -v apt-get > /dev/null; then
    announce "This is not Debian or Ubuntu, so nothing is installed; see docs/building.md"
    return
  fi

  local package missing=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2> /dev/null) != *[ih]i* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  announce "Installing ${missing[*]}"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    if ! command -v sudo > /dev/null; then
      echo "That needs root or sudo. To build with your own libraries, see docs/building.md." >&2
      exit 3
    fi
    apt=(sudo "${apt[@]}")
  fi
  # One broken third-party source fails the update, though the lists that matter are fetched.
  "${apt[@]}" update || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# configure PRESET [CMAKE_OPTION...]
configure() {
  CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} cmake --log-level=WARNING --preset "$@"
}

# build PRESET [CMAKE_OPTION...]
build() {
  announce "Building"
  configure "$@"
  cmake --build --preset "$1" --parallel "$jobs"
}
