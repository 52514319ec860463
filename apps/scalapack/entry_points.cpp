// The symbols that libmeshla_scalapack.so exports.
#include "apps/scalapack/dispatch.hpp"
#include "apps/scalapack/pblas_routines.hpp"
#include "apps/scalapack/qr_routines.hpp"
#include "apps/scalapack/square_routines.hpp"

// Every argument is an address, so an entry point needs only their number. The compiler checks that
// against the routine that serves it.
#define ARGUMENTS_7(T) T a1, T a2, T a3, T a4, T a5, T a6, T a7
#define ARGUMENTS_8(T) ARGUMENTS_7(T), T a8
#define ARGUMENTS_9(T) ARGUMENTS_8(T), T a9
#define ARGUMENTS_10(T) ARGUMENTS_9(T), T a10
#define ARGUMENTS_11(T) ARGUMENTS_10(T), T a11
#define ARGUMENTS_12(T) ARGUMENTS_11(T), T a12
#define ARGUMENTS_13(T) ARGUMENTS_12(T), T a13
#define ARGUMENTS_14(T) ARGUMENTS_13(T), T a14
#define ARGUMENTS_15(T) ARGUMENTS_14(T), T a15
#define ARGUMENTS_16(T) ARGUMENTS_15(T), T a16
#define ARGUMENTS_17(T) ARGUMENTS_16(T), T a17
#define ARGUMENTS_18(T) ARGUMENTS_17(T), T a18
#define ARGUMENTS_19(T) ARGUMENTS_18(T), T a19

#define EXPORTED extern "C" [[gnu::visibility("default")]] void

#define ENTRY_POINT(name, count, ...)                                     \
  EXPORTED name##_(ARGUMENTS_##count(void*)) {                            \
    dispatch_fortran(#name, #name "_", __VA_ARGS__, ARGUMENTS_##count()); \
  }

// C programs call this one directly, with its integers by value.
#define C_GEMR2D(name, T)                                                                      \
  EXPORTED C##name(int m, int n, T* a, int ia, int ja, int* desca, T* b, int ib, int jb,       \
                   int* descb, int context) {                                                  \
    dispatch(                                                                                  \
        #name, "C" #name,                                                                      \
        [&] { return gemr2d<T>(m, n, a, ia, ja, desca, b, ib, jb, descb, context); },          \
        [&](void* real) {                                                                      \
          reinterpret_cast<decltype(&C##name)>(real)(m, n, a, ia, ja, desca, b, ib, jb, descb, \
                                                     context);                                 \
        });                                                                                    \
  }

// `pq` is the prefix of the routines for Q, which differs between real and complex types.
#define ENTRY_POINTS(p, pq, T)           \
  ENTRY_POINT(p##getrf, 8, getrf<T>)     \
  ENTRY_POINT(p##getrs, 13, getrs<T>)    \
  ENTRY_POINT(p##gesv, 12, gesv<T>)      \
  ENTRY_POINT(p##getri, 11, getri<T>)    \
  ENTRY_POINT(p##potrf, 7, potrf<T>)     \
  ENTRY_POINT(p##potrs, 12, potrs<T>)    \
  ENTRY_POINT(p##posv, 12, posv<T>)      \
  ENTRY_POINT(p##potri, 7, potri<T>)     \
  ENTRY_POINT(p##trtri, 8, trtri<T>)     \
  ENTRY_POINT(p##trtrs, 14, trtrs<T>)    \
  ENTRY_POINT(p##geqrf, 10, geqrf<T>)    \
  ENTRY_POINT(p##gels, 15, gels<T>)      \
  ENTRY_POINT(p##gemm, 19, gemm<T>)      \
  ENTRY_POINT(p##trsm, 15, trsm<T>)      \
  ENTRY_POINT(p##gemr2d, 11, gemr2d<T>)  \
  ENTRY_POINT(pq##gqr, 11, ungqr<T>)     \
  ENTRY_POINT(pq##mqr, 17, unmqr<T>)     \
  ENTRY_POINT(p##syrk, 14, rank_k<T, T>) \
  C_GEMR2D(p##gemr2d, T)

namespace meshla::scalapack {

ENTRY_POINTS(ps, psor, float)
ENTRY_POINTS(pd, pdor, double)
ENTRY_POINTS(pc, pcun, std::complex<float>)
ENTRY_POINTS(pz, pzun, std::complex<double>)
ENTRY_POINT(pcherk, 14, rank_k<std::complex<float>, float>)
ENTRY_POINT(pzherk, 14, rank_k<std::complex<double>, double>)
ENTRY_POINT(pstran, 12, tran<float, Op::transpose>)
ENTRY_POINT(pdtran, 12, tran<double, Op::transpose>)
ENTRY_POINT(pctranu, 12, tran<std::complex<float>, Op::transpose>)
ENTRY_POINT(pztranu, 12, tran<std::complex<double>, Op::transpose>)
ENTRY_POINT(pctranc, 12, tran<std::complex<float>, Op::adjoint>)
ENTRY_POINT(pztranc, 12, tran<std::complex<double>, Op::adjoint>)

}  // namespace meshla::scalapack
