#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "meshla/backend.hpp"

namespace meshla {

namespace sunway {
class MeshBackend;
}

/// A modelled time, under each setting of the model's assumed parameters that is swept.
struct SweptTime {
  double seconds = 0;
  Index launches = 0;
  /// Without the cost of launches: under the model itself, and then with barriers of 50 and 200
  /// cycles, each with private and with shared RMA bandwidth.
  std::vector<double> kernel_seconds;

  double at(std::size_t setting, double launch_microseconds) const {
    return kernel_seconds[setting] + static_cast<double>(launches) * launch_microseconds / 1e6;
  }
};

/// One emulated core group, on which `meshla bench` sets meshla beside the baseline CPE_BLAS.
class MeshStudy {
 public:
  explicit MeshStudy(const BackendOptions& options);

  std::shared_ptr<Backend> backend() const;
  double peak_gflops() const;
  /// Since the last call.
  SweptTime take_time();

  static std::vector<std::string> partitions();
  /// By its place in `partitions`. Without one, each panel's is chosen by its shape.
  void force_partition(std::optional<std::size_t> which);

  /// LAPACK's blocked algorithms, on a matrix with no more columns than rows. A block as wide as
  /// the matrix gives the unblocked ones. Cholesky is in the lower triangle.
  template <Scalar T>
  std::vector<Index> baseline_lu(Index block, View<T> a);
  template <Scalar T>
  void baseline_cholesky(Index block, View<T> a);
  /// With `as_panel`, the last block's triangular factor is formed too.
  template <Scalar T>
  std::vector<T> baseline_qr(Index block, bool as_panel, View<T> a);

 private:
  std::shared_ptr<sunway::MeshBackend> backend_;
};

}  // namespace meshla
