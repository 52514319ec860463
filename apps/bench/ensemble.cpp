#include <fmt/format.h>

#include "apps/bench/bandwidth.hpp"
#include "apps/bench/sparse_problems.hpp"
#include "apps/cli/modelled.hpp"
#include "dist/sparse/buffer.hpp"
#include "dist/transfer.hpp"

namespace meshla::bench {
namespace {

/// Each sample adds a diffusion with random coefficients along the entries of the matrix, which
/// keeps it symmetric, definite or dominant if it was.
template <Scalar T>
Array<T> vary_values(const SparseInput& input, Range samples) {
  const Rows<double>& own = input.own;
  Array<double> values(own.values.size() * samples.size());
  for (Index i = 0; i < own.rows(); ++i) {
    const Index row = input.first_row + i;
    for (Index s = 0; s < samples.size(); ++s) {
      double* diagonal = nullptr;
      double outflow = 0;
      for (Index k = own.starts[i]; k < own.starts[i + 1]; ++k) {
        const Index col = own.columns[k];
        const double share = 0.5 + random_entry<double>(splitmix(2, samples.begin + s),
                                                        std::min(row, col), std::max(row, col));
        const double flow = col == row ? 0 : share * std::abs(own.values[k]);
        double& value = values[k * samples.size() + s] = own.values[k] - flow;
        if (col == row) diagonal = &value;
        outflow += flow;
      }
      if (diagonal != nullptr) *diagonal += outflow;
    }
  }
  return input.convert<T>(values);
}

/// The two products with which GMRES orthogonalizes, on each rank's rows of a tall ensemble.
template <Scalar T>
class TallProducts {
 public:
  TallProducts(const Grid& grid, VectorShape shape, Index columns)
      : queue_(grid.backend().queue()),
        shape_(shape),
        columns_(columns),
        ld_(padded_ld<T>(grid, shape.size())),
        ones_(shape.samples, 1),
        zeros_(shape.samples, 0) {
    const Index size = ld_ * (columns + 1) + 2 * columns * shape.samples;
    grid.require_memory(1.0 * sizeof(T) * size, "the tall matrix of an ensemble");
    grid.all_or_none([&] { buffer_ = Buffer<T>(grid.backend(), size); });
    for (Index j = 0; j <= columns; ++j) upload(j, column(j), shape.size());
    upload(columns + 1, weights(), columns * shape.samples);
  }

  /// y += A x
  void update() {
    queue_.sparse_kernels<T>().combine(shape_, ones_, matrix(), weights(), ones_, column(columns_));
    queue_.finish();
  }
  /// A^H y
  void take_inner_products() {
    queue_.sparse_kernels<T>().inner_products(shape_, ones_, matrix(), column(columns_), zeros_,
                                              sums());
    queue_.finish();
  }

  /// Both run once more, from the y of the start.
  bool check_update() {
    upload(columns_, column(columns_), shape_.size());
    update();
    const Array<T> y = download(column(columns_), shape_.size());
    for (Index i = 0; i < shape_.size(); ++i) {
      CheckedSum<T> sum;
      sum.add(entry(i, columns_));
      for (Index j = 0; j < columns_; ++j) {
        sum.add(entry(i, j) * entry(j * shape_.samples + i % shape_.samples, columns_ + 1));
      }
      if (!sum.matches(y[i])) return false;
    }
    return true;
  }
  bool check_inner_products() {
    upload(columns_, column(columns_), shape_.size());
    take_inner_products();
    const Array<T> got = download(sums(), columns_ * shape_.samples);
    std::vector<CheckedSum<T>> expected(got.size());
    for (Index i = 0; i < shape_.size(); ++i) {
      CheckedSum<T>* const of_sample = &expected[i % shape_.samples];
      for (Index j = 0; j < columns_; ++j)
        of_sample[j * shape_.samples].add(conjugate(entry(i, j)) * entry(i, columns_));
    }
    return std::equal(expected.begin(), expected.end(), got.begin(),
                      std::mem_fn(&CheckedSum<T>::matches));
  }

 private:
  /// Of the matrix, then of y, and then of x.
  static T entry(Index i, Index j) { return random_entry<T>(3, i, j); }

  T* column(Index j) const { return buffer_.data() + j * ld_; }
  View<const T> matrix() const { return {column(0), shape_.size(), columns_, ld_}; }
  T* weights() const { return column(columns_ + 1); }
  T* sums() const { return weights() + columns_ * shape_.samples; }

  void upload(Index j, T* to, Index size) {
    Array<T> entries(size);
    for (Index i = 0; i < size; ++i) entries[i] = entry(i, j);
    queue_.upload({entries.data(), size, 1}, View(to, size, 1));
  }
  Array<T> download(const T* from, Index size) {
    Array<T> entries(size);
    queue_.download({from, size, 1}, View(entries.data(), size, 1));
    return entries;
  }

  Queue& queue_;
  VectorShape shape_;
  Index columns_;
  Index ld_;
  std::vector<T> ones_;
  std::vector<T> zeros_;
  Buffer<T> buffer_;
};

/// For a check that makes a call of its own, and so has the same outcome each time.
std::function<bool()> once(const std::function<bool()>& check) {
  return [check, done = false]() mutable { return std::exchange(done, true) || check(); };
}

/// One line and its keys, which start with `prefix`.
void report(const SparseRace& race, cli::Record& record, const Bandwidth& bandwidth,
            const std::string& prefix, const Runner& runner, double bytes) {
  record.add(prefix + "seconds", runner.score.seconds);
  std::string rate = bandwidth.add_rate(record, prefix, bytes, runner.score.seconds);
  if (const std::optional<Modelled>& modelled = runner.modelled) {
    record.add(prefix + "modelled_seconds", modelled->seconds);
    rate += fmt::format("; modelled: {}, {:.1f} GB/s", to_duration(modelled->seconds),
                        bytes / modelled->seconds / 1e9);
  }
  race.print_line(runner.library, runner.score, rate);
}

/// Returns the score of the two together.
template <Scalar T>
Score time_tall_products(const SparseRace& race, const SparseInput& input, Index samples,
                         Index columns, cli::Record& record) {
  TallProducts<T> tall(race.grid(), {input.own.rows(), samples}, columns);
  Runner update{.library = "update",
                .variant = "",
                .call = [&] { tall.update(); },
                .check = once([&] { return tall.check_update(); })};
  Runner inner{.library = "inner products",
               .variant = "",
               .call = [&] { tall.take_inner_products(); },
               .check = once([&] { return tall.check_inner_products(); })};
  const double vector = 1.0 * sizeof(T) * input.rows * samples;
  Bandwidth bandwidth(race.grid(), (columns + 1) * vector, !race.emulated());
  race.run("ensemble " + input.name, {{&update, 1}, {&inner, 1}, bandwidth.readers()});

  report(race, record, bandwidth, "update_", update, (columns + 2) * vector);
  report(race, record, bandwidth, "inner_products_", inner, (columns + 1) * vector);
  const Score both{update.score.seconds + inner.score.seconds, update.score.runs,
                   update.score.passed && inner.score.passed};
  bandwidth.add_rate(record, "", (2 * columns + 3) * vector, both.seconds);
  bandwidth.add_to(record);
  if (update.modelled && inner.modelled) {
    const Modelled& a = *update.modelled;
    const Modelled& b = *inner.modelled;
    cli::add_modelled(record, Modelled{a.seconds + b.seconds, a.launches + b.launches,
                                       std::max(a.ldm_peak_bytes, b.ldm_peak_bytes),
                                       a.dma_bytes + b.dma_bytes, a.rma_bytes + b.rma_bytes});
  }
  return both;
}

template <Scalar T>
bool time_sparse_product(const SparseRace& race, const SparseInput& input,
                         const SparseRows<T>& rows, const SparseMatrix<T>& a, cli::Record& record) {
  const Vector<T> x = make_known_x(a);
  Vector<T> y = a.make_y();
  Runner product{.library = "sparse product",
                 .variant = "",
                 .call = [&] { multiply<T>(1, a, x, 0, y); },
                 .check = once([&] { return is_product(rows, a.samples(), y.own().data()); })};
  const double bytes = product_bytes<T>(input) * a.samples();
  Bandwidth bandwidth(race.grid(), bytes, !race.emulated());
  race.run("ensemble " + input.name, {{&product, 1}, bandwidth.readers()});
  report(race, record, bandwidth, "spmv_", product, bytes);
  return product.score.passed;
}

template <Scalar T>
Standing time_solves(const SparseRace& race, const SparseInput& input, const SparseMatrix<T>& a,
                     const SolverOptions& asked, cli::Record& record) {
  KnownSystem<T> whole(a);
  const SolverOptions how = whole.settled(asked);
  std::vector<KnownSystem<T>> parts;
  for (Index s = 0; s < a.samples(); ++s) {
    const Array<T> values = vary_values<T>(input, {s, s + 1});
    parts.emplace_back(race.assemble(input.cols, input.with(values)), s);
  }
  const auto solved = [&](const KnownSystem<T>& system) {
    return is_solved(system.residual(), how);
  };
  Runner together{.library = "solve",
                  .variant = "",
                  .call = [&] { whole.solve(how); },
                  .check = [&] { return solved(whole); }};
  Runner apart{.library = "one by one",
               .variant = "",
               .call =
                   [&] {
                     for (KnownSystem<T>& part : parts) part.solve(how);
                   },
               .check = [&] { return std::all_of(parts.begin(), parts.end(), solved); }};
  race.run("ensemble " + input.name, {{&together, 1}, {&apart, 1}});

  Index iterations = 0;
  for (const Report& sample : whole.reports)
    iterations = std::max(iterations, sample.iterations.value_or(0));
  const double gain = apart.score.seconds / together.score.seconds;
  record.add("method", std::string(to_string(how.method))).add("iterations", iterations);
  record.add("solve_seconds", together.score.seconds)
      .add("one_by_one_seconds", apart.score.seconds);
  record.add("gain", gain);
  std::string remarks = fmt::format("{:.2f}x the ensemble's time", gain);
  if (together.modelled && apart.modelled) {
    const double modelled = together.modelled->seconds;
    const double modelled_gain = apart.modelled->seconds / modelled;
    record.add("solve_modelled_seconds", modelled).add("modelled_gain", modelled_gain);
    remarks += fmt::format("; modelled: {:.2f}x its {}", modelled_gain, to_duration(modelled));
  }
  race.print_line(together.library, together.score,
                  fmt::format("{}, {} iterations", to_string(how.method), iterations));
  race.print_line(apart.library, apart.score, remarks);
  return {"", together.score.passed && apart.score.passed, gain, "meshla, one sample at a time"};
}

/// The standing is that of the solve.
template <Scalar T>
Standing time_ensemble(const SparseRace& race, const SparseInput& input, cli::ScalarType type,
                       const SolverOptions& how, Index samples, Index columns) {
  // The values are held as an ensemble, one by one, and as the input of the first.
  require_sparse_memory(race.grid(), input.rows * samples, input.cols * samples,
                        2.0 * input.entries * samples, sizeof(T));
  cli::Record record = race.start_record("ensemble", input, type,
                                         fmt::format(", {} samples, {} columns", samples, columns));
  record.add("samples", samples).add("k", columns);
  Score score = time_tall_products<T>(race, input, samples, columns, record);

  const Array<T> values = vary_values<T>(input, {0, samples});
  const SparseRows<T> rows = input.with(values);
  const SparseMatrix<T> a = race.assemble(input.cols, rows, samples);
  score.passed &= time_sparse_product(race, input, rows, a, record);
  Standing standing = time_solves(race, input, a, how, record);
  standing.passed = score.passed &= standing.passed;
  race.finish(record, score, {});
  return standing;
}

}  // namespace

Standing bench_ensemble(const SparseRace& race, const SparseInput& input, cli::ScalarType type,
                        const SolverOptions& how, Index samples, Index columns) {
  return cli::with_scalar_type(
      type, [&]<Scalar T>() { return time_ensemble<T>(race, input, type, how, samples, columns); });
}

}  // namespace meshla::bench
