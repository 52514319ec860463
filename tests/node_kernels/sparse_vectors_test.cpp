#include <array>
#include <numeric>

#include "tests/node_kernels/sparse_conformance.hpp"

namespace meshla::test {
namespace {

/// Enough entries for several threads and several tiles.
constexpr Index large = 34'000;

/// Each width in each type: empty, `count` awkward sizes, and every other time a large one.
void for_each_shape(std::uint64_t seed, int count,
                    const std::function<void(Random&, VectorShape)>& check) {
  int turn = 0;
  for_each_type(seed, [&](Random& random) {
    for (const Index samples : ensemble_widths) {
      std::vector<Index> all_rows{0, (turn++ % 2 == 0 ? large : 2000) / samples + 3};
      for (int k = 0; k < count; ++k) all_rows.push_back(awkward_size(random));
      for (const Index rows : all_rows) {
        MESHLA_TRACE(rows, samples);
        check(random, {rows, samples});
      }
    }
  });
}

/// The same in all samples, or not.
Dense any_factors(Random& random, Index samples) {
  if (random.one_in(3)) return {samples, 1, random.factor()};
  return {samples, 1, [&](Index, Index) { return random.factor(); }};
}

/// Makes NaN of the samples of `a` whose factor is zero.
void spoil_masked(const Dense& factors, Dense& a) {
  for (Index k = 0; k < a.rows() * a.cols(); ++k) {
    if (factors(k % factors.rows(), 0) == Wide(0)) a.data()[k] = not_a_number;
  }
}

/// alpha x + beta y in each sample, without a term whose factor is zero.
Dense combine_samples(const Dense& alpha, const Dense& x, const Dense& beta, Dense y) {
  const auto term = [](Wide factor, Wide v) { return factor == Wide(0) ? 0 : factor * v; };
  for (Index i = 0; i < y.rows(); ++i) {
    const Index s = i % alpha.rows();
    y(i, 0) = term(alpha(s, 0), x(i, 0)) + term(beta(s, 0), y(i, 0));
  }
  return y;
}

/// Coefficients in host memory, spoilt as soon as the call that takes them has returned.
template <Scalar T>
class Factors {
 public:
  PerSample<T> operator()(const Dense& factors) { return kept_.emplace_back(narrowed<T>(factors)); }
  void spoil() {
    for (std::vector<T>& each : kept_) std::fill(each.begin(), each.end(), narrow<T>(not_a_number));
  }

 private:
  std::deque<std::vector<T>> kept_;
};

/// Updates and dots on a few vectors, which they name by number, and so often share.
struct Sweep {
  static constexpr Index vectors = 4;
  static constexpr Index no_weights = -1;

  struct Step {
    Index x;
    Index y;
    Index weights;
    Dense alpha;
    Dense beta;
  };

  Sweep(Random& random, VectorShape vector_shape)
      : shape(vector_shape),
        updates(any_steps(random, SparseKernels<float>::most_updates)),
        dots(any_steps(random, SparseKernels<float>::most_dots)) {
    for (Index v = 0; v < vectors; ++v) before.push_back(random.matrix(shape.size(), 1));
    if (!updates.empty() && random.one_in(2)) {
      const Step& first = updates[0];
      spoil_masked(first.alpha, before[first.x]);
      spoil_masked(first.beta, before[first.y]);
    }
    after = before;
    for (const Step& u : updates) {
      after[u.y] = combine_samples(u.alpha, weighted(u.weights, u.x), u.beta, after[u.y]);
    }
    sums = Dense(std::ssize(dots) * shape.samples, 1);
    for (Index d = 0; d < std::ssize(dots); ++d) {
      const Dense y = weighted(dots[d].weights, dots[d].y);
      for (Index i = 0; i < shape.size(); ++i) {
        const Wide term = std::conj(after[dots[d].x](i, 0)) * y(i, 0);
        sums(d * shape.samples + i % shape.samples, 0) += term;
      }
    }
  }

  std::vector<Step> any_steps(Random& random, Index most) const {
    std::vector<Step> steps;
    const auto any = [&] { return random.between(0, vectors - 1); };
    for (Index k = random.between(0, most); k > 0; --k) {
      // The last vector is never written, as a preconditioner's weights are not.
      steps.push_back({any(), random.between(0, vectors - 2),
                       random.one_in(3) ? vectors - 1 : no_weights,
                       any_factors(random, shape.samples), any_factors(random, shape.samples)});
    }
    return steps;
  }

  Dense weighted(Index weights, Index v) const {
    Dense x = after[v];
    for (Index i = 0; i < x.rows() && weights != no_weights; ++i) x(i, 0) *= after[weights](i, 0);
    return x;
  }

  /// The vectors, and then the sums.
  template <Scalar T>
  std::vector<Dense> on(Device<T>& device) const {
    std::vector<GuardedArray<T>> arrays;
    for (const Dense& v : before) arrays.push_back(device.output(v));
    arrays.push_back(device.output(Dense(sums.rows(), 1, not_a_number)));
    const auto at = [&](Index v) { return v == no_weights ? nullptr : arrays[v].view().data(); };
    Factors<T> factors;
    std::vector<Update<T>> own_updates;
    std::vector<Dot<T>> own_dots;
    for (const Step& u : updates) {
      own_updates.push_back({factors(u.alpha), at(u.x), factors(u.beta), at(u.y), at(u.weights)});
    }
    for (const Step& d : dots) own_dots.push_back({at(d.x), at(d.y), at(d.weights)});
    device.sparse().sweep(shape, own_updates, own_dots, dots.empty() ? nullptr : at(vectors));
    factors.spoil();
    std::vector<Dense> results;
    results.reserve(arrays.size());
    for (const GuardedArray<T>& array : arrays) results.push_back(array.read());
    return results;
  }

  VectorShape shape;
  std::vector<Step> updates;
  std::vector<Step> dots;
  std::vector<Dense> before;
  std::vector<Dense> after;
  Dense sums{0, 0};
};

TEST_P(SparseConformance, Sweep) {
  for_each_shape(4, 10, [&](Random& random, VectorShape shape) {
    const Sweep sweep(random, shape);
    MESHLA_TRACE(sweep.updates.size(), sweep.dots.size());
    // Three updates make entries of up to about 8.
    const double tolerance = 8 * random.type().tolerance(4);
    run(random, [&]<class T>(Device<T>& device) {
      const std::vector<Dense> results = sweep.on(device);
      for (Index v = 0; v < Sweep::vectors; ++v) {
        EXPECT_TRUE(near(results[v], sweep.after[v], tolerance)) << "vector " << v;
      }
      EXPECT_TRUE(near(results.back(), sweep.sums, 64 * random.type().tolerance(shape.rows)));
      EXPECT_TRUE(same(sweep.on(device).back(), results.back()));
    });
  });
}

TEST_P(SparseConformance, BothEnsembleProducts) {
  for_each_shape(5, 5, [&](Random& random, VectorShape shape) {
    for (const bool adjoint : {false, true}) {
      const auto cols = shape.size() > large ? random.pick<Index>({2, 7})
                                             : random.pick<Index>({0, 1, 2, 3, 6, 7, 13, 31});
      MESHLA_TRACE(adjoint, cols);
      const Index short_size = cols * shape.samples;
      const Dense alpha = any_factors(random, shape.samples);
      const Dense beta = any_factors(random, shape.samples);
      Dense a = random.matrix(shape.size(), cols);
      Dense x = random.matrix(adjoint ? shape.size() : short_size, 1);
      Dense before = random.matrix(adjoint ? short_size : shape.size(), 1);
      spoil_masked(alpha, random.one_in(2) ? a : x);
      spoil_masked(beta, before);

      Dense product(before.rows(), 1);
      for (Index j = 0; j < cols; ++j) {
        for (Index i = 0; i < shape.size(); ++i) {
          const Index k = j * shape.samples + i % shape.samples;
          if (adjoint) product(k, 0) += std::conj(a(i, j)) * x(i, 0);
          if (!adjoint) product(i, 0) += a(i, j) * x(k, 0);
        }
      }
      const Dense expected = combine_samples(alpha, product, beta, before);
      const double tolerance = 2 * random.type().tolerance(adjoint ? shape.rows : cols);
      run(random, [&]<class T>(Device<T>& device) {
        const auto kernel =
            adjoint ? &SparseKernels<T>::inner_products : &SparseKernels<T>::combine;
        const View<const T> columns = device.input(a);
        const auto multiply = [&] {
          const auto y = device.output(before);
          Factors<T> factors;
          (device.sparse().*kernel)(shape, factors(alpha), columns, device.input(x).data(),
                                    factors(beta), y.view().data());
          factors.spoil();
          return y.read();
        };
        const Dense y = multiply();
        EXPECT_TRUE(near(y, expected, tolerance));
        EXPECT_TRUE(same(multiply(), y));
      });
    }
  });
}

TEST_P(SparseConformance, GatherAndScatter) {
  for_each_shape(6, 3, [&](Random& random, VectorShape shape) {
    const Index all_rows = shape.rows + random.between(0, 40);
    std::vector<LocalIndex> distinct(static_cast<std::size_t>(all_rows));
    std::iota(distinct.begin(), distinct.end(), 0);
    for (Index k = 0; k < all_rows; ++k) std::swap(distinct[k], distinct[random.between(0, k)]);
    std::vector<LocalIndex> repeating(distinct.size());
    for (LocalIndex& index : repeating) index = distinct[random.between(0, all_rows - 1)];

    const Dense whole = random.integers(all_rows * shape.samples, 1);
    Dense gathered(shape.size(), 1);
    Dense scattered = whole;
    for (Index i = 0; i < shape.size(); ++i) {
      const Index k = i / shape.samples;
      gathered(i, 0) = whole(repeating[k] * shape.samples + i % shape.samples, 0);
      scattered(distinct[k] * shape.samples + i % shape.samples, 0) += gathered(i, 0);
    }
    run(random, [&]<class T>(Device<T>& device) {
      const Memory memory =
          device.backend().allocate((2 * distinct.size() + 1) * sizeof(LocalIndex));
      const View<LocalIndex> indices(reinterpret_cast<LocalIndex*>(memory.get()) + 1, all_rows, 2);
      device.queue().upload({repeating.data(), all_rows, 1}, indices.col_block({0, 1}));
      device.queue().upload({distinct.data(), all_rows, 1}, indices.col_block({1, 2}));

      const auto from = device.output(whole);
      const auto part = device.output(Dense(shape.size(), 1, not_a_number));
      device.sparse().gather(shape, indices.data(), from.view().data(), part.view().data());
      device.sparse().scatter_add(shape, indices.data() + all_rows, part.view().data(),
                                  from.view().data());
      EXPECT_TRUE(same(part.read(), gathered));
      EXPECT_TRUE(same(from.read(), scattered));
    });
  });
}

}  // namespace
}  // namespace meshla::test
