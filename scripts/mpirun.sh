#!/bin/sh
# mpirun for the demo and the tests: it also works for root, and with more ranks than cores.
# The settings are variables, since an MPI that does not know a variable ignores it.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none
# A rank that spins while it waits takes the core from the rank that it waits for.
export OMPI_MCA_mpi_yield_when_idle=1
# All ranks are on this machine, so start-up need not probe for networks.
export OMPI_MCA_pml="${OMPI_MCA_pml:-ob1}"
exec "${MPIEXEC:-mpiexec}" "$@"
