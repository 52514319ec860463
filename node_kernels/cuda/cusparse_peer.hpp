#pragma once

#include <cstdint>
#include <memory>
#include <span>

namespace meshla::cuda {

/// y = A x by cuSPARSE, to compare against. It is a module of its own, meshla_cusparse, which only
/// `meshla bench` loads.
class CusparsePeer {
 public:
  /// cuSPARSE has this many for a matrix in CSR form.
  static constexpr int algorithms = 2;

  struct Task {
    int algorithm;
    std::int64_t cols;
    /// In host memory, and read before the peer is made.
    std::span<const std::int32_t> starts;
    std::span<const std::int32_t> columns;
    std::span<const double> values;
    /// On the device that the calling thread used last.
    const double* x;
    double* y;
  };

  virtual ~CusparsePeer() = default;

  /// Returns, as meshla's product does, when y is complete.
  virtual void multiply() = 0;
};

/// Allocates all workspace, and lets cuSPARSE analyse the matrix.
std::unique_ptr<CusparsePeer> make_cusparse_peer(const CusparsePeer::Task& task);

/// What the module exports. The caller owns the result.
extern "C" [[gnu::visibility("default")]] CusparsePeer* meshla_cusparse_new_peer(
    const CusparsePeer::Task& task);

}  // namespace meshla::cuda
