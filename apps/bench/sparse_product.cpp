#include <fmt/format.h>

#include <cmath>

#include "apps/bench/bandwidth.hpp"
#include "apps/bench/sparse_problems.hpp"
#include "dist/memory_check.hpp"
#include "dist/node_memory.hpp"

namespace meshla::bench {
namespace {

/// All of x for each rank, and once more for each node that has several ranks.
class WholeVectors {
 public:
  WholeVectors(const SparseRace& race, Index size) {
    require_host_memory(race.grid(), 16.0 * size, "the peers' vectors");
    own_.resize(size);
    for (Index j = 0; j < size; ++j) own_[j] = x_entry(j);
    const Communicator node = race.ranks().split_by_node();
    if (node.size() > 1) shared_ = map_together(node, size * sizeof(double));
    if (race.ranks().all_reduced(Reduce::min, Index{shared_ != nullptr}) == 0) shared_.reset();
    if (shared_ && node.rank() == 0) std::copy(own_.begin(), own_.end(), shared());
    node.barrier();
  }

  std::vector<PeerSystem::WholeX> list() const {
    if (!shared_) return {{"", own_.data()}};
    return {{", x on each rank", own_.data()}, {", x shared", shared()}};
  }

 private:
  double* shared() const { return reinterpret_cast<double*>(shared_.get()); }

  Array<double> own_;
  Memory shared_;
};

}  // namespace

Vector<double> make_known_x(const SparseMatrix<double>& a, Index first_sample) {
  Vector<double> x = a.make_x();
  Array<double> entries(x.local().size());
  for (Index k = 0; k < std::ssize(entries); ++k) {
    entries[k] = x_entry(x.own_rows().begin + k / x.samples(), first_sample + k % x.samples());
  }
  x.set_own(entries);
  return x;
}

bool is_product(const SparseRows<double>& a, Index samples, std::span<const double> y) {
  for (Index i = 0; i + 1 < std::ssize(a.starts); ++i) {
    for (Index s = 0; s < samples; ++s) {
      CheckedSum sum;
      for (Index k = a.starts[i]; k < a.starts[i + 1]; ++k) {
        sum.add(a.values[k * samples + s] * x_entry(a.columns[k], s));
      }
      if (!sum.matches(y[i * samples + s])) return false;
    }
  }
  return true;
}

SparseOutcome bench_spmv(const SparseRace& race, const SparseInput& input) {
  // The second analysis is timed too, since the first also starts threads and connections.
  std::optional<SparseMatrix<double>> a;
  Score analysis;
  Score new_values;
  for (int turn = 0; turn < 2; ++turn) {
    a.reset();
    time_call(
        race.ranks(), [&] { a = race.assemble(input.cols, input.view()); }, analysis);
    time_call(
        race.ranks(), [&] { a->set_values(input.own.values); }, new_values);
  }
  const Vector<double> x = make_known_x(*a);
  Vector<double> y = a->make_y();

  // A result is checked in full until it is the same as one that passed, and then spoilt.
  Array<double> result(input.own.rows(), NAN);
  Array<double> passed;
  const auto check = [&] {
    const bool right = result == passed || is_product(input.view(), 1, result);
    if (right) passed = result;
    std::fill(result.begin(), result.end(), NAN);
    return right;
  };
  Runner meshla{.library = "meshla",
                .variant = "",
                .call = [&] { multiply<double>(1, *a, x, 0, y); },
                .fetch = [&] { std::copy_n(y.own().begin(), result.size(), result.begin()); },
                .check = check};

  std::optional<WholeVectors> xs;
  PeerSystem vectors{.own_cols = x.own_rows(), .result = result.data()};
  if (race.has_peers()) vectors.xs = xs.emplace(race, input.cols).list();
  const auto rivals = race.enter_peers(input, vectors, &SparsePeer::products);
  for (Runner& runner : rivals->runners) runner.check = check;

  const double bytes = product_bytes(input);
  Bandwidth bandwidth(race.grid(), bytes, !race.emulated());
  race.run("spmv " + input.name, {{&meshla, 1}, bandwidth.readers(), rivals->runners});

  const double seconds = meshla.score.seconds;
  cli::Record record = race.start_record("spmv", input);
  race.print_line("meshla", meshla.score, bandwidth.add_rate(record, "", bytes, seconds));
  bandwidth.add_to(record);
  record.add("gflops", 2e-9 * input.entries / seconds);
  record.add("analysis_seconds", analysis.seconds).add("new_values_seconds", new_values.seconds);
  if (const std::optional<Modelled>& modelled = meshla.modelled) {
    race.print_modelled(record, modelled);
    record.add("modelled_gbytes_per_second", bytes / modelled->seconds / 1e9);
  } else {
    record.add("analysis_products", analysis.seconds / seconds);
    race.print_line("analysis", analysis,
                    fmt::format("{:.1f} products, of which new values take {:.1f}",
                                analysis.seconds / seconds, new_values.seconds / seconds));
  }
  return race.finish(record, meshla.score, rivals->runners);
}

}  // namespace meshla::bench
