#pragma once

#include <array>
#include <string>
#include <string_view>

namespace meshla::bench {

/// The dense operations. Most have the name of the ScaLAPACK routine that is their peer.
enum class Routine {
  lu,
  cholesky,
  qr,
  solve,
  posv,
  gels,
  getrs,
  potrs,
  trtrs,
  trsm,
  getri,
  potri,
  trtri,
  ungqr,
  unmqr,
  gemm,
  syrk,
  gemr2d,
  tran,
};

/// What the result of a routine is.
enum class Job { factors, solution, inverse, q, product_with_q, product, hermitian_product, copy };

/// How a routine has A factored, which also says what A is made like.
enum class Basis { none, lu, cholesky, qr, triangle };

struct Traits {
  std::string_view name;
  Job job;
  Basis basis = Basis::none;
  /// Whether A is factored before the clock starts.
  bool takes_factors = false;
};

/// In the order of Routine.
inline constexpr std::array routine_traits{
    Traits{"lu", Job::factors, Basis::lu},
    Traits{"cholesky", Job::factors, Basis::cholesky},
    Traits{"qr", Job::factors, Basis::qr},
    Traits{"solve", Job::solution, Basis::lu},
    Traits{"posv", Job::solution, Basis::cholesky},
    Traits{"gels", Job::solution, Basis::qr},
    Traits{"getrs", Job::solution, Basis::lu, true},
    Traits{"potrs", Job::solution, Basis::cholesky, true},
    Traits{"trtrs", Job::solution, Basis::triangle},
    Traits{"trsm", Job::solution, Basis::triangle},
    Traits{"getri", Job::inverse, Basis::lu, true},
    Traits{"potri", Job::inverse, Basis::cholesky, true},
    Traits{"trtri", Job::inverse, Basis::triangle},
    Traits{"ungqr", Job::q, Basis::qr, true},
    Traits{"unmqr", Job::product_with_q, Basis::qr, true},
    Traits{"gemm", Job::product},
    Traits{"syrk", Job::hermitian_product},
    Traits{"gemr2d", Job::copy},
    Traits{"tran", Job::copy},
};

inline const Traits& traits_of(Routine routine) {
  return routine_traits.at(static_cast<std::size_t>(routine));
}
inline std::string name_of(Routine routine) { return std::string(traits_of(routine).name); }

/// The ways to have meshla do a problem.
enum class Interface { api, solver, drop_in, cli, service };

/// In the order of Interface.
inline constexpr std::array<std::string_view, 5> interface_names{"api", "solver", "drop-in", "cli",
                                                                 "service"};

inline std::string name_of(Interface interface) {
  return std::string(interface_names.at(static_cast<std::size_t>(interface)));
}

}  // namespace meshla::bench
