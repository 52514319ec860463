#include <fmt/format.h>

#include <cmath>

#include "apps/bench/bandwidth.hpp"
#include "apps/bench/sparse_problems.hpp"
#include "dist/memory_check.hpp"
#include "dist/node_memory.hpp"

namespace meshla::bench {
namespace {

/// All of x for each rank, and once more for each node that has several ranks.
template <Scalar T>
class WholeVectors {
 public:
  WholeVectors(const SparseRace& race, Index size) {
    require_host_memory(race.grid(), 2.0 * sizeof(T) * size, "the peers' vectors");
    own_.resize(size);
    for (Index j = 0; j < size; ++j) own_[j] = x_entry<T>(j);
    const Communicator node = race.ranks().split_by_node();
    if (node.size() > 1) shared_ = map_together(node, size * sizeof(T));
    if (race.ranks().all_reduced(Reduce::min, Index{shared_ != nullptr}) == 0) shared_.reset();
    if (shared_ && node.rank() == 0) std::copy(own_.begin(), own_.end(), shared());
    node.barrier();
  }

  std::vector<typename PeerSystemOf<T>::WholeX> list() const {
    if (!shared_) return {{"", own_.data()}};
    return {{", x on each rank", own_.data()}, {", x shared", shared()}};
  }

 private:
  T* shared() const { return reinterpret_cast<T*>(shared_.get()); }

  Array<T> own_;
  Memory shared_;
};

template <Scalar T>
Standing time_product(const SparseRace& race, const SparseInput& input, cli::ScalarType type) {
  const Array<T> values = input.convert<T>(input.own.values);
  // The second analysis is timed too, since the first also starts threads and connections.
  std::optional<SparseMatrix<T>> a;
  Score analysis;
  Score new_values;
  for (int turn = 0; turn < 2; ++turn) {
    a.reset();
    time_call(
        race.ranks(), [&] { a = race.assemble(input.cols, input.with(values)); }, analysis);
    time_call(
        race.ranks(), [&] { a->set_values(values); }, new_values);
  }
  const Vector<T> x = make_known_x(*a);
  Vector<T> y = a->make_y();

  // A result is checked in full until it is the same as one that passed, and then spoilt.
  Array<T> result(input.own.rows(), NAN);
  Array<T> passed;
  const auto check = [&] {
    const bool right = result == passed || is_product(input.with(values), 1, result.data());
    if (right) passed = result;
    std::fill(result.begin(), result.end(), NAN);
    return right;
  };
  Runner meshla{.library = "meshla",
                .variant = "",
                .call = [&] { multiply<T>(1, *a, x, 0, y); },
                .fetch = [&] { std::copy_n(y.own().begin(), result.size(), result.begin()); },
                .check = check};

  std::optional<WholeVectors<T>> xs;
  PeerSystemOf<T> operands{.own_cols = x.own_rows(), .values = values, .result = result.data()};
  if (race.has_peers()) operands.xs = xs.emplace(race, input.cols).list();
  const auto rivals = race.enter_peers(input, operands);
  for (Runner& runner : rivals->runners) runner.check = check;

  const double bytes = product_bytes<T>(input);
  Bandwidth bandwidth(race.grid(), bytes, !race.emulated());
  race.run("spmv " + input.name, {{&meshla, 1}, bandwidth.readers(), rivals->runners});

  const double seconds = meshla.score.seconds;
  cli::Record record = race.start_record("spmv", input, type);
  race.print_line("meshla", meshla.score, bandwidth.add_rate(record, "", bytes, seconds));
  bandwidth.add_to(record);
  record.add("gflops", (Complex<T> ? 8e-9 : 2e-9) * input.entries / seconds);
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

}  // namespace

Standing bench_spmv(const SparseRace& race, const SparseInput& input, cli::ScalarType type) {
  return cli::with_scalar_type(type,
                               [&]<Scalar T>() { return time_product<T>(race, input, type); });
}

}  // namespace meshla::bench
