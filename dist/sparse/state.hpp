#pragma once

#include <memory>
#include <optional>

#include "dist/sparse/product.hpp"
#include "dist/sparse/shuffle.hpp"
#include "meshla/sparse.hpp"

namespace meshla {

/// Takes values from the order of a caller's triplets to that of the entries that ranks hold.
struct TripletRoute {
  Shuffle shuffle;
  /// For each triplet that arrives, the held entry that it adds to.
  Array<Index> slots;
};

/// Selects the constructor for triplets.
struct Unsorted {};
/// Selects the constructor for a single matrix with the pattern of an ensemble.
struct SamePattern {};

/// What the copies of a SparseMatrix share. Every call that changes it is collective.
template <Scalar T>
class SparseState {
 public:
  /// From the rank's held rows, whose global columns ascend without repeats. It has no values yet.
  SparseState(Placement placement, std::span<const Index> starts, std::span<const Index> columns,
              Index samples);
  /// Likewise from any entries, which it sends to their holders.
  SparseState(Placement placement, std::span<const Index> rows, std::span<const Index> columns,
              Index samples, Unsorted);
  /// Shares the ensemble's pattern, and gets its values from `take_sample`.
  SparseState(const SparseState& ensemble, SamePattern);

  /// Keeps values that are in the order of the constructor's entries, on the host.
  void store(std::span<const T> values);
  /// Likewise keeps those of one sample.
  void take_sample(const SparseState& ensemble, Index sample);
  /// Hands them to the backend. The first call analyses the pattern.
  void upload();

  const Placement& placement() const { return placement_; }
  const Grid& grid() const { return placement_.grid(); }
  Index samples() const { return samples_; }
  /// Of stored values. Beyond `samples()` they repeat the last sample.
  Index width() const { return padded_width(samples_); }
  Index entries() const { return entries_; }
  /// Changes whenever the values do.
  Index version() const { return version_; }
  double bytes() const;

  const HeldPattern& pattern() const { return *pattern_; }
  const HeldValues<T>& values() const { return values_; }
  SparseProduct<T>& product() { return *product_; }

  /// Calls visit(row, col, values) for each entry on this rank, with global indices.
  template <class Visit>
  void for_each_entry(Visit visit) const;

 private:
  void hold(std::span<const Index> starts, std::span<const Index> columns);
  void split(std::span<const T> held);

  Placement placement_;
  Index samples_;
  Index given_entries_;
  Index entries_ = 0;
  Index version_ = 0;
  std::optional<TripletRoute> route_;
  std::shared_ptr<const HeldPattern> pattern_;
  HeldValues<T> values_;
  std::optional<SparseProduct<T>> product_;
};

template <Scalar T>
template <class Visit>
void SparseState<T>::for_each_entry(Visit visit) const {
  const auto walk = [&](const LocalPattern& part, const Array<T>& entries, auto row, auto col) {
    for (Index i = 0, stride = width(); i < part.rows(); ++i) {
      for (Index k = part.starts[i]; k < part.starts[i + 1]; ++k) {
        visit(row(i), col(part.columns[k]), &entries[k * stride]);
      }
    }
  };
  const auto from = [](Index first) { return [first](Index i) { return first + i; }; };
  const auto in = [](const Array<Index>& list) { return [&list](Index i) { return list[i]; }; };
  walk(pattern_->inner, values_.inner, from(placement_.own_rows().begin),
       from(placement_.own_cols().begin));
  walk(pattern_->border, values_.border, in(pattern_->border_rows), in(pattern_->border_cols));
}

}  // namespace meshla
