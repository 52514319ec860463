#pragma once

#include "apps/bench/contender.hpp"

namespace meshla::bench {

/// A job for the commands of this program, whose operands and result are files.
struct Errand {
  /// Of `meshla solve`, without their dashes.
  std::vector<std::pair<std::string, std::string>> options;
  std::string matrix_file = "a.npy";
  bool is_transposition = false;
  /// Whether the service has A before the clock starts.
  bool is_factored = false;
  Distribution distribution{};
  /// These take paths, and are collective. The check is as in Workload.
  std::function<void(const std::string& a, const std::string& b)> write{};
  std::function<double(const std::string& x)> check{};
};

Errand make_dense_errand(const Problem& problem, const Grid& grid, const Layout& layout);

/// For Interface::cli, a call is a whole command, from its arguments to its report. For
/// Interface::service, it is what a client of `meshla serve` waits for on a Unix socket: the upload
/// of A, and a solve. The commands run in this process, on the ranks, backend and threads of
/// `grid`, so starting MPI is not timed. A `block` of 0 asks for their own layout.
std::unique_ptr<Contender> make_front_end(Interface interface, Errand errand, const Grid& grid,
                                          Index block);

}  // namespace meshla::bench
