#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "apps/bench/timing.hpp"
#include "meshla/solver.hpp"

namespace meshla::bench {

/// One rank's rows of a sparse system as outside libraries take them, in host memory.
template <Scalar T>
struct PeerSystemOf {
  Index cols = 0;
  /// This rank's share of x, for a library that distributes it.
  Range own_cols{};
  /// CSR with global columns.
  std::span<const int> starts{};
  std::span<const int> columns{};
  std::span<const T> values{};
  /// Whether all ranks hold nothing but whole, aligned blocks of `block` x `block` entries.
  bool in_blocks = false;
  static constexpr int block = 4;

  /// All of x, for a library that knows one node only: in a copy for this rank alone, and perhaps
  /// also in one that the ranks of the node share, as its threads would.
  struct WholeX {
    std::string name;
    const T* entries;
  };
  std::vector<WholeX> xs{};
  /// This rank's rows of the right-hand side of a solve.
  const T* b = nullptr;
  /// Takes this rank's rows of the result, of a product or of a solve.
  T* result = nullptr;

  int rows() const { return static_cast<int>(starts.size()) - 1; }
};

using PeerSystem = PeerSystemOf<double>;
using OtherSystem =
    std::variant<const PeerSystemOf<float>*, const PeerSystemOf<std::complex<float>>*,
                 const PeerSystemOf<std::complex<double>>*>;

/// One way in which one library does what is timed. It owns what it needs beyond the system.
struct Runner {
  std::string library;
  std::string variant;
  /// All its work is done when this returns.
  std::function<void()> call;
  /// Puts the result in its place, if `call` leaves it elsewhere, such as on a device.
  std::function<void()> fetch = [] {};
  /// Of the last solve.
  std::function<Index()> iterations{};
  /// Whether the result is right. The benchmark sets it.
  std::function<bool()> check = [] { return true; };
  Score score{};
  /// Of one call, on an emulator.
  std::optional<Modelled> modelled{};
};

/// An outside library. Its calls are collective, and its runners must not outlive it.
class SparsePeer {
 public:
  virtual ~SparsePeer() = default;

  /// result = A x, in each format that could be the library's fastest, after all analysis.
  virtual std::vector<Runner> products(const PeerSystem& system) = 0;

  /// A x = b from a guess of zero, with Jacobi, to a relative residual of `tolerance`. Setting up
  /// the solver is part of the call.
  virtual std::vector<Runner> solves(const PeerSystem& /*system*/, const SolverOptions& /*how*/) {
    return {};
  }

  /// The same, for a library that has the other scalar types too.
  virtual std::vector<Runner> other_products(OtherSystem /*system*/) { return {}; }
  virtual std::vector<Runner> other_solves(OtherSystem /*system*/, const SolverOptions& /*how*/) {
    return {};
  }
};

// Each throws a resource error if the library is not there.
std::unique_ptr<SparsePeer> open_eigen(int threads);
std::unique_ptr<SparsePeer> open_mkl(int threads);
std::unique_ptr<SparsePeer> open_cusparse(const Grid& grid);

/// What the module meshla_petsc exports. The caller owns the result.
extern "C" SparsePeer* meshla_petsc_open(MPI_Comm comm);

}  // namespace meshla::bench
