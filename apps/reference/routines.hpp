#pragma once

#include <mpi.h>

#include <cstddef>

#include "meshla/scalar.hpp"

// The binary interface of ScaLAPACK with 32-bit integers. Fortran takes everything by address, as
// C++ passes a reference, and the length of each character argument after all the others.
namespace meshla::reference {

struct Blacs {
  int (*system_handle)(MPI_Comm comm);
  void (*free_system_handle)(int handle);
  void (*grid_init)(int* handle_then_context, const char* order, int rows, int cols);
  void (*grid_exit)(int context);
};

struct Descriptor {
  int type = 1;
  int context = 0;
  int rows = 0;
  int cols = 0;
  int row_block = 0;
  int col_block = 0;
  int source_row = 0;
  int source_col = 0;
  int ld = 0;
};

template <Scalar T>
struct Routines {
  using Int = const int&;
  using Char = const char&;
  using Desc = const Descriptor&;
  using Length = std::size_t;

  void (*gemm)(Char op_a, Char op_b, Int m, Int n, Int k, const T& alpha, const T* a, Int, Int,
               Desc, const T* b, Int, Int, Desc, const T& beta, T* c, Int, Int, Desc);
  void (*geadd)(Char op, Int m, Int n, const T& alpha, const T* a, Int, Int, Desc, const T& beta,
                T* c, Int, Int, Desc);
  using Tran = void (*)(Int m, Int n, const T& alpha, const T* a, Int, Int, Desc, const T& beta,
                        T* c, Int, Int, Desc);
  Tran tranu;
  Tran tranc;
  void (*trsm)(Char side, Char uplo, Char op, Char diagonal, Int m, Int n, const T& alpha,
               const T* a, Int, Int, Desc, T* b, Int, Int, Desc);
  void (*herk)(Char uplo, Char op, Int n, Int k, const Real<T>& alpha, const T* a, Int, Int, Desc,
               const Real<T>& beta, T* c, Int, Int, Desc);
  void (*gemr2d)(Int m, Int n, const T* a, Int, Int, Desc, T* b, Int, Int, Desc, Int context);
  void (*lapiv)(Char direction, Char swaps, Char vector, Int m, Int n, T* a, Int, Int, Desc,
                int* pivots, Int, Int, Desc, int* work, Length, Length, Length);

  void (*getrf)(Int m, Int n, T* a, Int, Int, Desc, int* pivots, int& info);
  void (*getrs)(Char op, Int n, Int count, const T* a, Int, Int, Desc, int* pivots, T* b, Int, Int,
                Desc, int& info, Length);
  void (*gesv)(Int n, Int count, T* a, Int, Int, Desc, int* pivots, T* b, Int, Int, Desc,
               int& info);
  void (*getri)(Int n, T* a, Int, Int, Desc, int* pivots, T* work, Int work_size, int* integers,
                Int integer_count, int& info);
  void (*potrf)(Char uplo, Int n, T* a, Int, Int, Desc, int& info, Length);
  void (*potrs)(Char uplo, Int n, Int count, const T* a, Int, Int, Desc, T* b, Int, Int, Desc,
                int& info, Length);
  void (*posv)(Char uplo, Int n, Int count, T* a, Int, Int, Desc, T* b, Int, Int, Desc, int& info,
               Length);
  void (*potri)(Char uplo, Int n, T* a, Int, Int, Desc, int& info, Length);
  void (*trtrs)(Char uplo, Char op, Char diagonal, Int n, Int count, const T* a, Int, Int, Desc,
                T* b, Int, Int, Desc, int& info, Length, Length, Length);
  void (*trtri)(Char uplo, Char diagonal, Int n, T* a, Int, Int, Desc, int& info, Length, Length);
  void (*gels)(Char op, Int m, Int n, Int count, T* a, Int, Int, Desc, T* b, Int, Int, Desc,
               T* work, Int work_size, int& info, Length);
  void (*geqrf)(Int m, Int n, T* a, Int, Int, Desc, T* tau, T* work, Int work_size, int& info);
  void (*ungqr)(Int m, Int n, Int k, T* a, Int, Int, Desc, const T* tau, T* work, Int work_size,
                int& info);
  void (*unmqr)(Char side, Char op, Int m, Int n, Int k, T* a, Int, Int, Desc, const T* tau, T* c,
                Int, Int, Desc, T* work, Int work_size, int& info, Length, Length);

  /// Of the LAPACK under it.
  struct {
    void (*getrf)(Int m, Int n, T* a, Int ld, int* pivots, int& info);
    void (*potrf)(Char uplo, Int n, T* a, Int ld, int& info, Length);
    void (*geqrf)(Int m, Int n, T* a, Int ld, T* tau, T* work, Int work_size, int& info);
  } lapack;
};

}  // namespace meshla::reference
