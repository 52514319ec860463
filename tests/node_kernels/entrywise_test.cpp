#include <cmath>
#include <limits>

#include "tests/node_kernels/conformance.hpp"

namespace meshla::test {
namespace {

// Inside a test, Run is a function of GoogleTest.
using CopyRun = meshla::Run;

/// Calls `check` with matrices of many shapes, in each type.
void for_each_matrix(std::uint64_t seed, const std::function<void(Random&, const Dense&)>& check) {
  for_each_type(seed, [&](Random& random) {
    for (const Shape shape : shapes(random, 60, {{301, 270}, {5000, 3}, {3, 5000}})) {
      MESHLA_TRACE(shape.rows, shape.cols);
      check(random, random.matrix(shape.rows, shape.cols));
    }
  });
}

/// Runs that overlap in neither the source nor the destination, in any order.
std::vector<CopyRun> any_runs(Random& random, Index from_size, Index to_size) {
  const auto longest = random.pick<Index>({1, 3, 40});
  std::vector<CopyRun> runs;
  for (CopyRun run;;) {
    run = {run.from + run.length + random.between(0, 2), run.to + run.length + random.between(0, 2),
           random.between(1, longest)};
    if (run.from + run.length > from_size || run.to + run.length > to_size) return runs;
    runs.insert(runs.begin() + random.between(0, std::ssize(runs)), run);
  }
}

Dense line_norms(LineNorm norm, const Dense& lines_as_columns) {
  return {lines_as_columns.cols(), 1, [&](Index j, Index) {
            double result = 0;
            for (Index i = 0; i < lines_as_columns.rows(); ++i) {
              const double size = std::abs(lines_as_columns(i, j));
              if (std::isnan(size)) return size;
              if (norm == LineNorm::max) result = std::max(result, size);
              if (norm == LineNorm::one) result += size;
              if (norm == LineNorm::two) result = std::hypot(result, size);
            }
            return result;
          }};
}

TEST_P(Conformance, Fill) {
  for_each_matrix(1, [&](Random& random, const Dense& a) {
    const Mask mask = any_mask(random);
    const Wide value = random.factor();
    const Dense before = select(mask, Dense(a.rows(), a.cols(), not_a_number), a);
    const Dense expected = select(mask, Dense(a.rows(), a.cols(), value), a);
    run(random, [&]<class T>(Device<T>& device) {
      const auto out = device.output(before);
      device->fill(narrow<T>(value), out.view(), mask);
      EXPECT_TRUE(same(out.read(), expected));
    });
  });
}

TEST_P(Conformance, Copy) {
  for_each_matrix(2, [&](Random& random, const Dense& to) {
    const Mask mask = any_mask(random);
    const Op op = random.op();
    MESHLA_TRACE(op);
    // Any arithmetic on the way would change some of these.
    const double infinity = std::numeric_limits<double>::infinity();
    const Dense source(to.rows(), to.cols(), [&](Index, Index) {
      return random.pick<Wide>(
          {random.entry(), random.entry(), infinity, random.type().subnormal()});
    });
    const Dense from = stored_as(op, source);
    const Dense expected = select(mask, source, to);
    run(random, [&]<class T>(Device<T>& device) {
      const auto out = device.output(to);
      device->copy(op, device.input(from), out.view(), mask);
      EXPECT_TRUE(same(out.read(), expected));
    });
  });
}

TEST_P(Conformance, CopyRuns) {
  for_each_matrix(3, [&](Random& random, const Dense& from) {
    const Dense to = random.matrix(from.rows() + random.between(0, 5), from.cols() + 1);
    const std::vector<CopyRun> rows = any_runs(random, from.rows(), to.rows());
    const std::vector<CopyRun> cols = any_runs(random, from.cols(), to.cols());
    Dense expected = to;
    for (const CopyRun col : cols) {
      for (const CopyRun row : rows) {
        for (Index k = 0; k < row.length * col.length; ++k) {
          const Index i = k % row.length;
          const Index j = k / row.length;
          expected(row.to + i, col.to + j) = from(row.from + i, col.from + j);
        }
      }
    }
    run(random, [&]<class T>(Device<T>& device) {
      const auto out = device.output(to);
      std::vector<CopyRun> reused = rows;
      device->copy_runs(device.input(from), reused, cols, out.view());
      std::fill(reused.begin(), reused.end(), CopyRun{});
      EXPECT_TRUE(same(out.read(), expected));
    });
  });
}

TEST_P(Conformance, Add) {
  for_each_matrix(4, [&](Random& random, const Dense& a) {
    const Mask mask = any_mask(random);
    const Wide alpha = random.factor();
    const Wide beta = random.factor();
    const Dense x = unread_if_zero(alpha, random.matrix(a.rows(), a.cols()));
    const Dense y = select(mask, unread_if_zero(beta, a), a);
    const Dense expected = select(mask, combine(alpha, x, beta, y), y);
    run(random, [&]<class T>(Device<T>& device) {
      const auto out = device.output(y);
      device->add(narrow<T>(alpha), device.input(x), narrow<T>(beta), out.view(), mask);
      EXPECT_TRUE(near(out.read(), expected, random.type().tolerance(2)));
    });
  });
}

TEST_P(Conformance, Convert) {
  for_each_matrix(15, [&](Random& random, const Dense& a) {
    const auto rounded = [&](ScalarType type, const Dense& b) {
      return Dense(b.rows(), b.cols(), [&](Index i, Index j) { return type.round(b(i, j)); });
    };
    const Dense from = rounded({random.type().is_complex, !random.type().is_single}, 0.1 * a);
    run(random, [&]<class T>(Device<T>& device) {
      const auto in = device.template output<OtherPrecision<T>>(from);
      const auto out = device.output(a);
      device->convert(in.view(), out.view());
      EXPECT_TRUE(same(out.read(), rounded(random.type(), from)));
    });
  });
}

TEST_P(Conformance, Map) {
  for_each_matrix(5, [&](Random& random, const Dense& a) {
    const Mask mask = any_mask(random);
    const Entrywise f = random.pick({Entrywise::magnitude, Entrywise::real_part});
    const double scale = random.pick({1.0, random.type().huge(), 1 / random.type().huge()});
    const bool in_place = random.one_in(2);
    MESHLA_TRACE(f, scale, in_place);
    const Dense from = scale * a;
    const Dense to = in_place ? from : scale * random.matrix(a.rows(), a.cols());
    const Dense mapped(a.rows(), a.cols(), [&](Index i, Index j) {
      return f == Entrywise::magnitude ? std::abs(from(i, j)) : from(i, j).real();
    });
    const Dense expected = select(mask, mapped, to);
    run(random, [&]<class T>(Device<T>& device) {
      const auto out = device.output(to);
      device->map(f, in_place ? View<const T>(out.view()) : device.input(from), out.view(), mask);
      EXPECT_TRUE(near(out.read(), expected, 4 * random.type().epsilon() * scale));
    });
  });
}

TEST_P(Conformance, Scale) {
  for_each_matrix(6, [&](Random& random, const Dense& unscaled) {
    const bool by_rows = !random.one_in(3);
    const bool by_cols = !random.one_in(3);
    // The product of a row's and a column's factor may overflow where the result does not.
    const double size = random.pick({1.0, random.type().huge()});
    MESHLA_TRACE(by_rows, by_cols, size);
    const auto factor = [&](Index, Index) { return size * random.pick({0.25, -1.0, 2.0, 8.0}); };
    const Dense a = 1 / size * unscaled;
    const Dense rows(a.rows(), 1, factor);
    const Dense cols(a.cols(), 1, factor);
    const Dense expected(a.rows(), a.cols(), [&](Index i, Index j) {
      return a(i, j) * (by_rows ? rows(i, 0) : 1) * (by_cols ? cols(j, 0) : 1);
    });
    run(random, [&]<class T>(Device<T>& device) {
      const auto out = device.output(a);
      const auto row_factors = device.template output<Real<T>>(rows);
      const auto col_factors = device.template output<Real<T>>(cols);
      device->scale(by_rows ? row_factors.view().data() : nullptr,
                    by_cols ? col_factors.view().data() : nullptr, out.view());
      EXPECT_TRUE(
          near(out.read(), expected, random.type().epsilon() * expected.largest_magnitude()));
    });
  });
}

TEST_P(Conformance, LineNorms) {
  for_each_matrix(7, [&](Random& random, const Dense& unscaled) {
    const LineNorm norm = random.pick({LineNorm::max, LineNorm::one, LineNorm::two});
    const Lines lines = random.pick({Lines::rows, Lines::cols});
    const Mask mask = any_mask(random);
    MESHLA_TRACE(norm, lines);
    const Op lines_to_columns = lines == Lines::rows ? Op::transpose : Op::none;

    // Each line has a scale of its own, and a few hold a NaN or an infinity.
    Dense columns = op_of(lines_to_columns, unscaled);
    const double huge = random.type().huge();
    const Dense scales(columns.cols(), 1, [&](Index, Index) {
      return random.pick({1., huge, 1 / huge});
    });
    for (Index j = 0; j < columns.cols() && columns.rows() > 0; ++j) {
      for (Index i = 0; i < columns.rows(); ++i) columns(i, j) *= scales(j, 0);
      if (!random.one_in(8)) continue;
      columns(random.between(0, columns.rows() - 1), j) =
          random.pick({not_a_number.real(), -std::numeric_limits<double>::infinity()});
    }
    const Dense a = select(mask, stored_as(lines_to_columns, columns), not_a_number);
    const auto to_unit_scale = [&](const Dense& norms) {
      return Dense(norms.rows(), 1,
                   [&](Index j, Index) { return norms(j, 0).real() / scales(j, 0).real(); });
    };
    const Dense expected =
        to_unit_scale(line_norms(norm, op_of(lines_to_columns, select(mask, a, 0))));
    const double tolerance = random.type().tolerance(columns.rows()) * std::sqrt(columns.rows());
    run(random, [&]<class T>(Device<T>& device) {
      const auto out = device.template output<Real<T>>(Dense(expected.rows(), 1, not_a_number));
      device->line_norms(norm, lines, device.input(a), mask, out.view().data());
      EXPECT_TRUE(near(to_unit_scale(out.read()), expected, tolerance));
    });
  });
}

TEST_P(Conformance, SwapRows) {
  for_each_matrix(8, [&](Random& random, const Dense& a) {
    const Index steps = random.one_in(2) ? a.rows() : random.between(0, a.rows());
    const std::vector<Index> pivots = random.pivots(steps, a.rows());
    const Direction direction = random.pick({Direction::forward, Direction::backward});
    const auto origin = random.pick<Index>({0, 1000});
    MESHLA_TRACE(steps, direction, origin);
    const Dense stored =
        combine(1, Dense::from_columns(steps, 1, pivots), 1, Dense(steps, 1, origin));
    const Dense expected = with_rows_swapped(pivots, direction, a);
    run(random, [&]<class T>(Device<T>& device) {
      const auto out = device.output(a);
      const auto rows = device.template output<Index>(stored);
      device->swap_rows({rows.view().data(), steps, origin}, direction, out.view());
      EXPECT_TRUE(same(out.read(), expected));
      EXPECT_TRUE(same(rows.read(), stored));
    });
  });
}

}  // namespace
}  // namespace meshla::test
