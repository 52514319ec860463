#!/usr/bin/env bash
# Tries each way to get meshla, from the last commit, in Debian 12 trees with nothing preinstalled.
# It needs root, and builds twice. The trees stay in FOLDER, and a second run goes on from there.
# Usage: scripts/install-check.sh FOLDER all|demo|install|package|subproject [MMDEBSTRAP_ARGUMENT...]
if (($# < 2 || EUID != 0)) || [[ ! $2 =~ ^(all|demo|install|package|subproject)$ ]]; then
  sed -n 's/^# Usage: /Usage, as root: /p' "$0" >&2
  exit 2
fi
folder=$(realpath -m "$1")
chosen=$2
shift 2
source "$(dirname "$0")/common.sh"

# The steps, which run in a tree, in its clone /meshla.

step_demo() {
  scripts/demo.sh
  cd "$(mktemp -d)" && chown nobody . && ln -s /meshla/build .
  printf '%%%%MatrixMarket matrix array real general\n2 2\n4\n1\n2\n3\n' > a.mtx
  # The README's second command, for an ordinary user who has four cores.
  runuser -u nobody -- env HOME="$PWD" OMPI_MCA_rmaps_base_oversubscribe=1 \
    mpirun -np 4 build/bin/meshla solve a.mtx -o x.mtx
  [[ $(tail -n 2 x.mtx) == $'1\n1' ]]
}

step_install() {
  rm -rf /opt/meshla
  cmake --install build --prefix /opt/meshla > /dev/null
  use_installation /opt/meshla

  install_missing dpkg-dev file
  cpack -B build --config build/CPackConfig.cmake
}

step_package() {
  apt-get update -q
  apt-get install -qy --reinstall --no-install-recommends /meshla_*.deb
  # Before anything else is installed, which could supply what the package forgot to ask for.
  scripts/mpirun.sh -n 2 meshla validate
  install_missing g++ cmake ninja-build pkg-config
  use_installation /usr
}

step_subproject() {
  install_missing "${library_packages[@]}" clang libomp-dev libclang-rt-dev git
  build_consumer() {
    CC=clang CXX=clang++ cmake --log-level=WARNING -G Ninja -S tests/project/consumer -B /consumer \
      -DMESHLA_URL=file:///meshla -DCMAKE_CXX_FLAGS='-Wall -Wextra -Werror' "$@"
    cmake --build /consumer --parallel "$jobs"
    scripts/mpirun.sh -n 2 /consumer/consumer | grep 'x = 0.5 on 2 ranks'
  }
  build_consumer -U 'MESHLA_BUILD_*'

  install_missing "${build_packages[@]}"
  build_consumer -DMESHLA_BUILD_PROGRAMS=ON -DMESHLA_BUILD_DROP_IN=ON
  cmake --install /consumer --prefix /opt/meshla > /dev/null
  use_installation /opt/meshla
}

# use_installation PREFIX: the programs, the drop-in and the library, with no checkout in sight.
use_installation() (
  local prefix=$1 run='./mpirun.sh -n 2'
  cd "$(mktemp -d)"
  cp -r /meshla/{scripts/mpirun.sh,examples/drop_in.c,tests/project/consumer} .
  mount -t tmpfs hidden /meshla
  trap 'umount /meshla' EXIT

  $run "$prefix/bin/meshla" validate
  $run "$prefix/bin/meshla" solve poisson3d:20
  "$prefix/bin/meshla" solve random:100 --backend sunway
  sed '6s/^[0-9]*/500/' "$prefix/share/meshla/configs/hpl/laptop.dat" > HPL.dat
  "$prefix/bin/meshla-hpl" | grep PASSED

  mpicc drop_in.c -o stock -lscalapack-openmpi -lm
  $run -x MESHLA_STATS=preloaded.json -x LD_PRELOAD="$prefix/lib/libmeshla_scalapack.so" ./stock
  mpicc drop_in.c -o linked -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" \
    -lmeshla_scalapack -lscalapack-openmpi -lm
  $run -x MESHLA_STATS=linked.json ./linked
  grep '"native": 1' preloaded.json
  grep '"native": 1' linked.json

  cmake --log-level=WARNING -G Ninja -S consumer -B found -DCMAKE_PREFIX_PATH="$prefix"
  cmake --build found
  $run found/consumer | grep 'x = 0.5 on 2 ranks'
  # shellcheck disable=SC2046
  mpicxx consumer/consumer.cpp $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs meshla)
  $run ./a.out | grep 'x = 0.5 on 2 ranks'
)

# in_tree TREE STEP: makes the tree if need be, brings its clone up to date, and runs the step.
in_tree() {
  local tree=$folder/$1 step=$2
  [[ $chosen == all || $chosen == "$step" ]] || return 0
  announce "Step $step"
  if [[ ! -d $tree ]]; then
    mkdir "$tree"
    tar -xf "$folder/base.tar" -C "$tree"
    git init -qb main "$tree/meshla"
  fi
  git -C "$tree/meshla" fetch -q "$PWD" HEAD
  git -C "$tree/meshla" reset -q --hard FETCH_HEAD
  if [[ $step == package ]]; then cp "$folder"/source/meshla/build/meshla_*.deb "$tree"; fi

  # The mounts end with the step, so the folder can simply be removed.
  # shellcheck disable=SC2016
  unshare --mount bash -ec 'for each in dev proc sys; do mount --rbind /$each "$0/$each"; done
    exec chroot "$0" "$@"' "$tree" \
    env -i PATH=/usr/sbin:/usr/bin HOME=/root DEBIAN_FRONTEND=noninteractive \
    CMAKE_BUILD_PARALLEL_LEVEL="$jobs" \
    bash -c "$(declare -f "step_$step" use_installation); source /meshla/scripts/common.sh; step_$step"
  announce "Step $step passed"
}

install_missing mmdebstrap git
mkdir -p "$folder"
[[ -s $folder/base.tar ]] || mmdebstrap --variant=minbase bookworm "$folder/base.tar" "$@"
in_tree source demo
in_tree source install
in_tree binary package
in_tree clang subproject
