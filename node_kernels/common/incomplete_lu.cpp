#include "node_kernels/common/incomplete_lu.hpp"

#include <algorithm>

#include "src/magnitude.hpp"

namespace meshla {
namespace {

constexpr double first_shift = 1e-3;
/// With this much the diagonal dominates, and then neither pivots nor solves can go wrong.
constexpr double safe_shift = 2;
constexpr double most_growth = 1e4;

}  // namespace

template <Scalar T>
IncompleteLu<T>::IncompleteLu(const Pattern& a, std::span<const T> values, Index samples,
                              bool definite)
    : rows_(a.rows()), samples_(samples), inverse_pivots_(rows_ * samples), shifts_(samples) {
  for (Index i = 0; i < rows_; ++i) {
    for (Index k = a.starts[i]; k < a.starts[i + 1]; ++k) {
      if (a.columns[k] != i) (a.columns[k] < i ? lower_ : upper_).columns.push_back(a.columns[k]);
    }
    for (Half* half : {&lower_, &upper_}) half->starts.push_back(std::ssize(half->columns));
  }
  for (Half* half : {&lower_, &upper_}) half->values.assign(half->columns.size() * samples, T{});

  const auto raise = [&](Index s) { shifts_[s] = std::max(first_shift, 4 * shifts_[s]); };
  std::vector<bool> again(samples, true);
  while (std::find(again.begin(), again.end(), true) != again.end()) {
    for (Index s = 0; s < samples; ++s) {
      while (again[s] && !factor(a, values, s, static_cast<Real<T>>(shifts_[s]), definite))
        raise(s);
    }
    again = unstable(a, values);
    for (Index s = 0; s < samples; ++s) {
      again[s] = again[s] && shifts_[s] < safe_shift;
      if (again[s]) raise(s);
    }
  }
}

template <Scalar T>
bool IncompleteLu<T>::factor(const Pattern& a, std::span<const T> values, Index sample,
                             Real<T> shift, bool definite) {
  const auto at = [&](auto& ensemble, Index k) -> auto& { return ensemble[k * samples_ + sample]; };
  // The row at hand, spread out. Fill lands on entries that are set before they are next read.
  std::vector<T> row(rows_);
  for (Index i = 0; i < rows_; ++i) {
    Real<T> norm = 0;
    row[i] = 0;
    for (Index k = a.starts[i]; k < a.starts[i + 1]; ++k) {
      norm += magnitude(row[a.columns[k]] = at(values, k));
    }
    const Real<T> diagonal = std::abs(row[i]);
    // Rows of a definite matrix may differ in scale, so a small shift goes by the diagonal alone.
    const Real<T> scale = definite && diagonal > 0 && shift < safe_shift ? diagonal : norm;
    row[i] += (definite || diagonal == 0 ? T{1} : row[i] / diagonal) * (shift * scale);

    for (Index k = lower_.starts[i]; k < lower_.starts[i + 1]; ++k) {
      const Index j = lower_.columns[k];
      const T multiplier = at(lower_.values, k) = row[j] * at(inverse_pivots_, j);
      for (Index u = upper_.starts[j]; u < upper_.starts[j + 1]; ++u) {
        row[upper_.columns[u]] -= multiplier * at(upper_.values, u);
      }
    }
    for (Index k = upper_.starts[i]; k < upper_.starts[i + 1]; ++k) {
      at(upper_.values, k) = row[upper_.columns[k]];
    }

    const T pivot = definite ? T{std::real(row[i])} : row[i];
    const Real<T> size = definite ? std::real(pivot) : magnitude(pivot);
    const bool usable = size > 64 * epsilon<T> * (diagonal > 0 ? diagonal : norm) &&
                        is_finite(pivot) && is_finite(T{1} / pivot);
    if (!usable && norm > 0 && shift < safe_shift) return false;
    at(inverse_pivots_, i) = usable ? T{1} / pivot : T{1};
  }
  return true;
}

template <Scalar T>
std::vector<bool> IncompleteLu<T>::unstable(const Pattern& a, std::span<const T> values) const {
  std::vector<bool> found(samples_, true);
  // Ones suit a matrix with scaled rows; the other powers, one scaled on both sides or by columns.
  for (const Real<T> power : {0.0F, -0.5F, -1.0F}) {
    Array<Real<T>> v(rows_ * samples_, 1);
    for (Index i = 0; i < rows_ && power != 0; ++i) {
      for (Index k = a.starts[i]; k < a.starts[i + 1]; ++k) {
        for (Index s = 0; s < samples_ && a.columns[k] == i; ++s) {
          const Real<T> size = magnitude(values[k * samples_ + s]);
          if (size > 0) v[i * samples_ + s] = std::pow(size, power);
        }
      }
    }
    Array<T> x(rows_ * samples_, T{});
    for (Index i = 0; i < rows_; ++i) {
      for (Index k = a.starts[i]; k < a.starts[i + 1]; ++k) {
        for (Index s = 0; s < samples_; ++s) {
          x[i * samples_ + s] += values[k * samples_ + s] * v[a.columns[k] * samples_ + s];
        }
      }
    }
    solve(x.data(), x.data());
    std::vector<bool> grew(samples_);
    for (Index k = 0; k < std::ssize(x); ++k) {
      const Index s = k % samples_;
      if (found[s] && !(magnitude(x[k]) <= most_growth * v[k])) grew[s] = true;
    }
    found = grew;
    if (found == std::vector<bool>(samples_)) break;
  }
  return found;
}

template <Scalar T>
template <Index Samples>
void IncompleteLu<T>::substitute(const T* x, T* y) const {
  // A fixed width keeps one sample in a register. Ensembles go four samples at a time.
  const auto eliminate = [&](const Half& half, Index k, Index first, std::array<T, Samples>& sum) {
    const T* const values = &half.values[k * samples_ + first];
    const T* const known = y + half.columns[k] * samples_ + first;
    for (Index s = 0; s < Samples; ++s) sum[s] -= values[s] * known[s];
  };
  std::array<T, Samples> sum;
  for (Index i = 0; i < rows_; ++i) {
    for (Index first = 0; first < samples_; first += Samples) {
      std::copy_n(x + i * samples_ + first, Samples, sum.begin());
      for (Index k = lower_.starts[i]; k < lower_.starts[i + 1]; ++k) {
        eliminate(lower_, k, first, sum);
      }
      std::copy_n(sum.begin(), Samples, y + i * samples_ + first);
    }
  }
  for (Index i = rows_ - 1; i >= 0; --i) {
    for (Index first = 0; first < samples_; first += Samples) {
      const Index place = i * samples_ + first;
      std::copy_n(y + place, Samples, sum.begin());
      // The newest unknown comes last, so that the rest of the sum need not wait for it.
      for (Index k = upper_.starts[i + 1] - 1; k >= upper_.starts[i]; --k) {
        eliminate(upper_, k, first, sum);
      }
      for (Index s = 0; s < Samples; ++s) y[place + s] = sum[s] * inverse_pivots_[place + s];
    }
  }
}

template <Scalar T>
void IncompleteLu<T>::solve(const T* x, T* y) const {
  samples_ == 1 ? substitute<1>(x, y) : substitute<4>(x, y);
}

template <Scalar T>
double IncompleteLu<T>::bytes() const {
  double total = bytes_of(inverse_pivots_);
  for (const Half* half : {&lower_, &upper_}) {
    total += bytes_of(half->starts) + bytes_of(half->columns) + bytes_of(half->values);
  }
  return total;
}

#define MESHLA_INSTANTIATE(T) template class IncompleteLu<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla
