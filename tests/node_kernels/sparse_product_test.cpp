#include <cmath>

#include "node_kernels/host/host_backend.hpp"
#include "tests/node_kernels/sparse_conformance.hpp"
#include "tests/node_kernels/sparse_patterns.hpp"

namespace meshla::test {
namespace {

/// A pattern, and the values of an ensemble on it.
struct Matrix {
  Matrix(Random& random, const Pattern& analysed, Index width)
      : pattern(analysed), samples(width), values(random.matrix(pattern.starts.back() * width, 1)) {
    std::fill_n(values.data(), pattern.starts.front() * samples, not_a_number);
    for (Index i = 0; i < pattern.rows(); ++i) longest = std::max(longest, pattern.row(i).size());
  }

  Dense any_x(Random& random) const { return random.matrix(pattern.cols * samples, 1); }
  Dense any_y(Random& random) const { return random.matrix(pattern.rows() * samples, 1); }

  Dense times(const Dense& x) const {
    Dense y(pattern.rows() * samples, 1);
    for (Index i = 0; i < pattern.rows(); ++i) {
      for (Index k = pattern.starts[i]; k < pattern.starts[i + 1]; ++k) {
        for (Index s = 0; s < samples; ++s) {
          y(i * samples + s, 0) +=
              values(k * samples + s, 0) * x(pattern.columns[k] * samples + s, 0);
        }
      }
    }
    return y;
  }

  /// The copies that the backend is given are spoilt as soon as it returns.
  template <Scalar T>
  void set_values(SparseBlock<T>& block) const {
    std::vector<LocalIndex> columns(pattern.columns.begin(), pattern.columns.end());
    std::vector<T> entries = narrowed<T>(values);
    block.set_values({pattern.cols, pattern.starts, columns}, entries);
    std::fill(columns.begin(), columns.end(), -1);
    std::fill(entries.begin(), entries.end(), narrow<T>(not_a_number));
  }

  template <Scalar T>
  std::unique_ptr<SparseBlock<T>> on(Device<T>& device) const {
    auto block = device.sparse().analyse(pattern, samples);
    set_values(*block);
    return block;
  }

  Pattern pattern;
  Index samples;
  Dense values;
  Index longest = 0;
};

/// Each pattern in each type: with one sample, and with more where that is quick to check.
void for_each_matrix(std::uint64_t seed, const std::function<void(Random&, const Matrix&)>& check) {
  for_each_type(seed, [&](Random& random) {
    Index turn = random.between(0, 3);
    for (const OwnedPattern& owned : sparse_patterns(random)) {
      SCOPED_TRACE(owned.name());
      const Pattern pattern = owned.view();
      const bool small = pattern.entries() + pattern.cols < 6000;
      for (const Index samples : {Index{1}, ensemble_widths[small ? 1 + turn++ % 4 : 1]}) {
        MESHLA_TRACE(samples);
        check(random, Matrix(random, pattern, samples));
      }
    }
  });
}

/// Whether a complex infinity stays one or turns into NaN depends on the order of operations.
Dense with_infinity_as_nan(Dense a) {
  for (Index i = 0; i < a.rows(); ++i) {
    if (!std::isfinite(std::norm(a(i, 0)))) a(i, 0) = not_a_number;
  }
  return a;
}

TEST_P(SparseConformance, ProductWithAndWithoutAProbe) {
  for_each_matrix(1, [&](Random& random, const Matrix& a) {
    const bool plain = random.one_in(3);
    const Wide alpha = plain ? 1 : random.factor();
    const Wide beta = plain ? 0 : random.factor();
    const Dense x = a.any_x(random);
    const Dense before = unread_if_zero(beta, a.any_y(random));
    const bool with_x = x.rows() == before.rows() && random.one_in(2);
    const Dense with = with_x ? x : a.any_y(random);
    const Dense sums_before = random.matrix(a.samples, 1);
    MESHLA_TRACE(alpha.real(), beta.real(), with_x);

    const Dense product = a.times(x);
    const Dense expected = combine(alpha, product, beta, before);
    Dense expected_sums = sums_before;
    for (Index i = 0; i < product.rows(); ++i) {
      expected_sums(i % a.samples, 0) += std::conj(with(i, 0)) * product(i, 0);
    }
    const double tolerance = 2 * random.type().tolerance(a.longest);
    run(random, [&]<class T>(Device<T>& device) {
      const auto block = a.on(device);
      EXPECT_GE(block->bytes(), a.pattern.entries() * a.samples * Index{sizeof(T)});
      const T* const in = device.input(x).data();
      const auto multiply = [&](Probe<T> probe) {
        const auto y = device.output(before);
        block->multiply(narrow<T>(alpha), in, narrow<T>(beta), y.view().data(), probe);
        return y.read();
      };
      EXPECT_TRUE(near(multiply({}), expected, tolerance));

      const T* const probed = with_x ? in : device.input(with).data();
      const auto sums = device.output(sums_before);
      const Dense y = multiply({probed, sums.view().data()});
      EXPECT_TRUE(near(y, expected, tolerance));
      EXPECT_TRUE(near(sums.read(), expected_sums, random.type().tolerance(a.pattern.entries())));

      const auto sums_again = device.output(sums_before);
      EXPECT_TRUE(same(multiply({probed, sums_again.view().data()}), y));
      EXPECT_TRUE(same(sums_again.read(), sums.read()));
    });
  });
}

TEST_P(SparseConformance, NanAndInfinityReachOnlyTheirRowsAndSample) {
  for_each_matrix(2, [&](Random& random, const Matrix& a) {
    Dense x = a.any_x(random);
    if (x.rows() == 0) return;
    const Wide spoiler = random.one_in(2) ? not_a_number : std::numeric_limits<double>::infinity();
    x(0, 0) = spoiler;
    // More of them find padding that points elsewhere than at the first column.
    for (Index k = random.pick<Index>({0, 4, 4}); k > 0; --k) {
      x(k == 1 ? x.rows() - 1 : random.between(0, x.rows() - 1), 0) = spoiler;
    }
    const Dense expected = with_infinity_as_nan(a.times(x));
    run(random, [&]<class T>(Device<T>& device) {
      const auto block = a.on(device);
      const auto y = device.output(Dense(expected.rows(), 1, not_a_number));
      block->multiply(1, device.input(x).data(), 0, y.view().data(), {});
      EXPECT_TRUE(
          near(with_infinity_as_nan(y.read()), expected, random.type().tolerance(a.longest)));
    });
  });
}

TEST_P(SparseConformance, NewValuesReplaceTheOldInTheOrderOfTheQueue) {
  for_each_matrix(3, [&](Random& random, const Matrix& first) {
    if (random.one_in(2)) return;
    const Matrix second(random, first.pattern, first.samples);
    const Dense x = first.any_x(random);
    const Dense expected = combine(1, first.times(x), -1, second.times(x));
    run(random, [&]<class T>(Device<T>& device) {
      const auto block = first.on(device);
      const T* const in = device.input(x).data();
      const auto y = device.output(Dense(expected.rows(), 1));
      block->multiply(1, in, 0, y.view().data(), {});
      second.set_values(*block);
      block->multiply(-1, in, 1, y.view().data(), {});
      EXPECT_TRUE(near(y.read(), expected, 2 * random.type().tolerance(first.longest)));
    });
  });
}

/// Stretches of rows that are scattered, that are far apart but regular, and that are a band.
OwnedPattern mixture(Random& random, Index cols) {
  const auto columns_of = [&](Index i) {
    if (i / 4500 % 3 == 1) return std::vector<Index>{0, i, i + 1, cols - 1};
    if (i / 4500 % 3 == 2) return std::vector<Index>{i - 50, i % 9 == 0 ? i : i - 1, i, i + 1};
    std::vector<Index> row(i % 1000 == 0 ? 500 : random.between(0, 6));
    for (Index& column : row) column = random.between(0, cols - 1);
    if (i % 700 == 0) row.insert(row.end(), {0, cols - 1});
    return row;
  };
  return {"mixture", 18'001, cols, 5, columns_of};
}

/// The host has other paths for an x that does not fit into its caches.
template <Scalar T>
void check_with_a_long_x() {
  Random random(4, {Complex<T>, sizeof(Real<T>) == sizeof(float)});
  const OwnedPattern pattern = mixture(random, (Index{7} << 20) / sizeof(T) + 3);
  const Matrix a(random, pattern.view(), 1);
  Dense x = a.any_x(random);
  const Dense with = a.any_y(random);
  const Dense expected_sum = op_of(Op::adjoint, with) * a.times(x);
  const Dense finite_x = x;
  x(0, 0) = x(11'006, 0) = not_a_number;
  const Dense expected = a.times(x);
  int threads = 0;
  for (const std::string& target : host::simd_targets()) {
    SCOPED_TRACE(target);
    const auto backend = host::make_backend({.threads = 1 + ++threads % 3}, target);
    Device<T> device(*backend, backend->queue(), 0);
    const auto block = a.on(device);
    const auto y = device.output(Dense(expected.rows(), 1, not_a_number));
    const auto sum = device.output(Dense(1, 1));
    block->multiply(1, device.input(finite_x).data(), 0, y.view().data(),
                    {device.input(with).data(), sum.view().data()});
    EXPECT_TRUE(near(sum.read(), expected_sum, random.type().tolerance(a.pattern.entries())));
    block->multiply(1, device.input(x).data(), 0, y.view().data(), {});
    EXPECT_TRUE(near(y.read(), expected, random.type().tolerance(a.longest)));
  }
}

TEST(HostSparseProduct, LongVectors) {
  check_with_a_long_x<float>();
  check_with_a_long_x<double>();
  check_with_a_long_x<std::complex<double>>();
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(Backends, SparseConformance,
                         testing::Values("host", "late", "sunway", "cuda", "cuda_on_cpu"),
                         [](const auto& backend) { return backend.param; });

}  // namespace meshla::test
