/* An ordinary ScaLAPACK program: nothing in it names meshla.
 *   mpicc drop_in.c -lmeshla_scalapack -lscalapack-openmpi -lm */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

void Cblacs_get(int context, int what, int* value);
void Cblacs_gridinit(int* context, const char* order, int rows, int cols);
void Cblacs_exit(int keep_mpi);
int numroc_(const int* n, const int* nb, const int* process, const int* source, const int* count);
void pdgesv_(const int* n, const int* nrhs, double* a, const int* ia, const int* ja,
             const int* desca, int* ipiv, double* b, const int* ib, const int* jb, const int* descb,
             int* info);

static double entry(int i, int j) { return 1.0 / (1 + abs(i - j)) + (i == j + 1 ? 0.25 : 0); }

int main(int argc, char** argv) {
  const int n = 500, nb = 48, zero = 0, one = 1;
  int rank, ranks, context, info;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Cblacs_get(0, 0, &context);
  Cblacs_gridinit(&context, "Row", 1, ranks);

  /* Each rank has whole columns of A, and rank 0 has b, which is A times ones. */
  const int cols = numroc_(&n, &nb, &rank, &zero, &ranks);
  const int desc_a[9] = {1, context, n, n, nb, nb, 0, 0, n};
  const int desc_b[9] = {1, context, n, 1, nb, nb, 0, 0, n};
  double* a = malloc(sizeof(double) * n * cols);
  double* b = calloc(n, sizeof(double));
  int* ipiv = malloc(sizeof(int) * (n + nb));
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < cols; ++j) a[i + j * n] = entry(i, (j / nb * ranks + rank) * nb + j % nb);
    for (int j = 0; j < n; ++j) b[i] += entry(i, j);
  }

  pdgesv_(&n, &one, a, &one, &one, desc_a, ipiv, b, &one, &one, desc_b, &info);

  int solved = info == 0;
  for (int i = 0; rank == 0 && i < n; ++i) solved = solved && fabs(b[i] - 1) < 1e-10;
  if (rank == 0) puts(solved ? "solved" : "failed");
  free(ipiv);
  free(b);
  free(a);
  Cblacs_exit(1);
  MPI_Finalize();
  return !solved;
}
