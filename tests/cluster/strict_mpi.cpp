// Preloaded, this takes from a program what one machine gives for free: no send ends before its
// receive has begun, and no two ranks seem to share a node.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

// The launcher has this library preloaded too, and has no MPI.
#pragma weak PMPI_Comm_rank
#pragma weak PMPI_Comm_split
#pragma weak PMPI_Issend

int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return PMPI_Issend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Comm_split_type(MPI_Comm comm, int /*split_type*/, int key, MPI_Info /*info*/,
                        MPI_Comm* newcomm) {
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  return PMPI_Comm_split(comm, rank, key, newcomm);
}
