#pragma once

#include <memory>

#include "meshla/view.hpp"

namespace meshla::cuda {

/// One factorization by cuSOLVER, to compare against. It is a module of its own, meshla_cusolver,
/// which only `meshla bench` loads.
class CusolverPeer {
 public:
  enum class Routine { lu, cholesky, qr };

  struct Task {
    Routine routine;
    Uplo uplo;
    bool is_single;
    bool is_complex;
    /// On the device that the calling thread used last. Sizes count scalars.
    void* matrix;
    Index rows;
    Index cols;
    Index ld;
    /// In host memory, with room for the shorter side. The pivots count from 1.
    Index* pivots;
    void* tau;
  };

  virtual ~CusolverPeer() = default;

  /// Returns, as meshla's factorizations do, when the status and the pivots or tau are on the host.
  virtual void factor() = 0;
};

/// Allocates all workspace.
std::unique_ptr<CusolverPeer> make_cusolver_peer(const CusolverPeer::Task& task);

/// What the module exports. The caller owns the result.
extern "C" [[gnu::visibility("default")]] CusolverPeer* meshla_cusolver_new_peer(
    const CusolverPeer::Task& task);

}  // namespace meshla::cuda
