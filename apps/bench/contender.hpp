#pragma once

#include <memory>

#include "apps/bench/problem.hpp"
#include "apps/reference/library.hpp"
#include "meshla/matrix.hpp"

namespace meshla::bench {

/// One side of a comparison, with its input in place and its workspace allocated.
class Contender {
 public:
  virtual ~Contender() = default;

  virtual Layout layout() const = 0;
  /// The call that is timed. All its work is done when it returns.
  virtual void call() = 0;
  /// As in Workload.
  virtual double check_and_reset() = 0;
};

std::unique_ptr<Contender> make_meshla_contender(const Problem& problem, const Grid& grid,
                                                 const Layout& layout);

std::unique_ptr<Contender> make_peer_contender(const Problem& problem,
                                               const reference::Library& library,
                                               const Grid& host_grid, Index block);

/// For a factorization on a grid of one rank with the CUDA backend. It works on the operands of
/// `meshla`, which must outlive it.
std::unique_ptr<Contender> make_cusolver_contender(const Problem& problem, Contender& meshla);

}  // namespace meshla::bench
