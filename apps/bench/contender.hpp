#pragma once

#include <memory>
#include <optional>

#include "apps/bench/peer_search.hpp"
#include "meshla/solver.hpp"

namespace meshla::bench {

/// One side of a comparison, with its input in place and its workspace allocated.
class Contender {
 public:
  virtual ~Contender() = default;

  virtual Distribution distribution() const = 0;
  /// The call that is timed. All its work is done when it returns.
  virtual void call() = 0;
  /// As in Workload.
  virtual double check_and_reset() = 0;
  /// Of the last call, if that went through the checked solver.
  virtual std::optional<Report> report() const { return std::nullopt; }

  /// Times and checks the calls of one turn.
  virtual void take_turn(const Communicator& ranks, Pace pace, Score& score);
};

/// Through the functions of factor.hpp and blas.hpp, or in mixed precision, the checked solver.
std::unique_ptr<Contender> make_meshla_contender(const Problem& problem, const Grid& grid,
                                                 const Layout& layout);
std::unique_ptr<Contender> make_solver_contender(const Problem& problem, const Grid& grid,
                                                 const Layout& layout);

/// Through a library with ScaLAPACK's interface, on all the ranks of `comm`. If the routine takes
/// factors, they come from `factored`, a result of make_meshla_contender on the host backend.
std::unique_ptr<Contender> make_peer_contender(const Problem& problem, const PeerSetting& setting,
                                               MPI_Comm comm, Contender* factored);

/// For a factorization on a grid of one rank with the CUDA backend. It works on the operands of
/// `meshla`, which must outlive it.
std::unique_ptr<Contender> make_cusolver_contender(const Problem& problem, Contender& meshla);

}  // namespace meshla::bench
