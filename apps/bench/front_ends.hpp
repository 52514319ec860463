#pragma once

#include "apps/bench/contender.hpp"

// The commands of this program as contenders. They run in this process, on the ranks, backend and
// threads of `grid`, so starting MPI is not timed. Operands and results are .npy files.
namespace meshla::bench {

/// A call is a whole `meshla solve` or `meshla transpose`, from its arguments to its report.
std::unique_ptr<Contender> make_cli_contender(const Problem& problem, const Grid& grid,
                                              const Layout& layout);

/// A call is what a client of `meshla serve` waits for on a Unix socket: the upload of A, unless
/// the routine takes factors, and a solve.
std::unique_ptr<Contender> make_service_contender(const Problem& problem, const Grid& grid,
                                                  const Layout& layout);

}  // namespace meshla::bench
