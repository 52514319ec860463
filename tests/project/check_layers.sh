#!/usr/bin/env bash
# Prints each line under ROOT that breaks the rules of the layers, and fails if there is one.
# Usage: check_layers.sh ROOT
set -euo pipefail
cd "$1"
status=0

# forbid RULE PATTERN FOLDER...: no line of code in the folders matches. Comments do not count.
forbid() {
  local rule=$1 pattern=$2 line
  shift 2
  while IFS= read -r line; do
    echo "$rule: $line"
    status=1
  done < <(grep -rnsP --include='*.[ch]pp' --include='*.[ch]' --include='*.cu' --include='*.cuh' \
    "^(?:(?!//).)*?(?:$pattern)" "$@")
}

include='#\s*include\s*["<]'
library=(src node_kernels dist)
# The public headers of two layers share the prefix meshla/.
dist_headers="meshla/($(find dist/include/meshla -type f -printf '%P\n' | paste -sd '|'))"
mpi="${include}mpi\.h|\bP?MPI_\w"
simd="${include}(hwy/|\w*intrin\.h|arm_(neon|sve)\.h)|\b(HWY_|hwy::|_mm\d*_|omp\s+simd)"
cuda="${include}(cuda|cublas|cusolver|cusparse)|\b(cuda[A-Z]|cublas[A-Z]|__global__|__device__)"
mesh='\b(athread_|sunway::)'
backend_name='"(host|sunway|cuda)"'
comparison='\s*[=!]=\s*'

forbid "include goes up" "${include}tests/" "${library[@]}" apps examples
forbid "include goes up" "${include}apps/" "${library[@]}"
forbid "include goes up" "${include}(dist/|$dist_headers)" src node_kernels
forbid "include goes up" "${include}node_kernels/" src
forbid "include hides its layer" "${include}\S*\.\./" "${library[@]}" apps
forbid "private include" '#\s*include\s*("(?!meshla/)|<(fmt|spdlog|toml\+\+)/)' \
  src/include dist/include node_kernels/sunway/include examples

forbid "MPI below dist" "$mpi" src node_kernels
forbid "kernel code outside node_kernels" "$simd|$cuda|$mesh" src dist apps
forbid "algorithm in a front end" "${include}node_kernels/common/" apps
forbid "dist knows a backend" "${include}node_kernels/(host|sunway|cuda)/" dist
forbid "dist knows a backend" "$comparison$backend_name|$backend_name$comparison" dist

forbid "library uses the world" '\bMPI_(COMM_WORLD|(Init|Init_thread|Finalize|Abort)\()' "${library[@]}"
forbid "library prints or exits" \
  '\bstd::c(out|err|log)\b|\bfmt::print|(?<![\w.>])(f?printf|f?puts|perror|_?exit|abort)\(' \
  "${library[@]}"
forbid "library calls the system BLAS" \
  "${include}(cblas|lapacke?|mkl)\.h|\bp?[sdcz](gemm|trsm|syrk|herk|getrf|potrf|geqrf)_\b" \
  "${library[@]}"

exit "$status"
