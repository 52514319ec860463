#!/bin/sh
# Runs COMMAND as if each of its ranks had a node of its own, on a network that buffers nothing.
# Usage: apart.sh build/tests/cluster/libstrict_mpi.so COMMAND...
LD_PRELOAD=$(realpath -e "$1") || exit
shift
export LD_PRELOAD
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo
# The least that holds a header. It reaches the messages inside collectives too.
export OMPI_MCA_btl_tcp_eager_limit=56 OMPI_MCA_btl_tcp_rndv_eager_limit=56
# Each rank takes the whole machine for its own.
export OMP_NUM_THREADS=1
exec "$@"
