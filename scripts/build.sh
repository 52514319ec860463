#!/usr/bin/env bash
# Installs what is missing, and builds the optimized product in build/.
# Usage: scripts/build.sh [CMAKE_OPTION...]
source "$(dirname "$0")/common.sh"

install_missing "${build_packages[@]}"
build release -DMESHLA_BUILD_TESTS=OFF "$@"
