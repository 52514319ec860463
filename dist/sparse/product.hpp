#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "dist/sparse/exchange.hpp"
#include "dist/sparse/held.hpp"

namespace meshla {

/// The values of a HeldPattern, as padded ensembles.
template <Scalar T>
struct HeldValues {
  Array<T> inner;
  Array<T> border;
};

/// A rank's blocks in the backend's layout, and the plans that carry x to them and y away. Every
/// call is collective, and vectors are this rank's shares in backend memory.
template <Scalar T>
class SparseProduct {
 public:
  /// `held` must outlive it.
  SparseProduct(const Placement& placement, const HeldPattern& held, Index width);

  void set_values(const HeldValues<T>& values);

  /// y = alpha A x + beta y
  void multiply(T alpha, const T* x, T beta, T* y) { run(alpha, x, beta, y, {}); }

  /// y = A x, and this rank's terms of with^H y, as an ensemble of `probe_rows` rows to be summed.
  static constexpr Index probe_rows = 2;
  void multiply(const T* x, T* y, Probe<T> probe);

  /// y = |A| |x|, on the host: only checks need it.
  void multiply_magnitudes(const HeldValues<T>& values, const T* x, T* y);

  double bytes() const;

 private:
  struct Slab {
    Range rows;
    std::unique_ptr<SparseBlock<T>> block;
  };

  void run(T alpha, const T* x, T beta, T* y, Probe<T> probe);
  Pattern border_pattern() const;

  Grid grid_;
  const HeldPattern& held_;
  Index width_;
  std::vector<Slab> inner_;
  std::unique_ptr<SparseBlock<T>> border_;
  Exchange<T> ghosts_;
  /// Carries the border's results to y. Without it, the border has the rows of y, as in `spread_`.
  std::optional<Exchange<T>> partial_sums_;
  Array<Index> spread_;
};

}  // namespace meshla
