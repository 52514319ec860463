#include "apps/bench/everything.hpp"

#include "dist/grid_state.hpp"
#include "dist/sleeping_barrier.hpp"
#include "src/machine.hpp"

namespace meshla::bench {
namespace {

// Complex problems are smaller, so that they take as long.
std::vector<Index> small_and_large(cli::ScalarType type, bool emulated) {
  if (emulated) return {100};
  return {100, type.is_complex ? 1000 : 1500};
}

std::vector<Problem> list_everything(Selection selection, bool is_sized) {
  // A problem that no interface has is left out here, and is no error.
  const std::vector<Interface> interfaces = std::exchange(selection.interfaces, {Interface::api});
  for (const Traits& traits : routine_traits) selection.ops.emplace_back(traits.name);
  std::vector<Problem> problems = list_problems(selection);
  const auto add = [&](std::vector<std::string> ops, const auto& change) {
    Selection variant = selection;
    variant.ops = std::move(ops);
    change(variant);
    std::ranges::copy(list_problems(variant), std::back_inserter(problems));
  };
  if (!selection.types.front().is_single) {
    add({"solve", "posv"}, [](Selection& variant) { variant.is_mixed = true; });
  }
  if (selection.k.empty()) {
    add({"getrs"}, [&](Selection& variant) { variant.k = {is_sized ? 8 : 256}; });
  }
  add({"panel"}, [&](Selection& variant) {
    variant.k.clear();
    variant.panel_methods = {Routine::lu, Routine::qr};
    if (!is_sized) variant.n = {selection.emulated ? 32 : 128};
    if (variant.m == 0) variant.m = (is_sized ? 4 : 128) * *std::ranges::max_element(variant.n);
  });
  std::erase_if(problems,
                [&](const Problem& problem) { return !problem.is_offered_by_any(interfaces); });
  return problems;
}

Programme make_whole_programme(const Selection& selection, SparseSelection sparse) {
  Programme programme;
  const bool is_sized = !selection.n.empty();
  const bool has_api = std::ranges::count(selection.interfaces, Interface::api) != 0;
  for (const cli::ScalarType type : selection.types) {
    Selection part = selection;
    part.ops.clear();
    part.types = {type};
    if (!is_sized) part.n = small_and_large(type, selection.emulated);
    std::ranges::copy(list_everything(part, is_sized), std::back_inserter(programme.dense));

    // A square matrix would be transposed by swaps alone.
    part.ops = {"transpose"};
    for (Problem problem : list_transpositions(part)) {
      if (selection.m == 0) problem.m = 2 * problem.n + 1;
      if (has_api) programme.transpositions.push_back(problem);
    }
  }
  if (!has_api) sparse.ops.clear();
  programme.sparse = std::move(sparse);
  return programme;
}

/// Such as "2 ranks", or "1 rank of 2 threads".
std::string describe_cores(const Grid& grid) {
  return fmt::format("{} rank{}{}", grid.size(), grid.size() == 1 ? "" : "s",
                     grid.threads() == 1 ? "" : fmt::format(" of {} threads", grid.threads()));
}

/// The other ranks sleep meanwhile, and then learn of any error.
void run_on_first_rank(const Communicator& ranks, const std::function<void()>& work) {
  ranks.all_or_none([&] {
    try {
      if (ranks.rank() == 0) work();
    } catch (...) {
      sleep_until_all_arrive(ranks.handle());
      throw;
    }
    sleep_until_all_arrive(ranks.handle());
  });
}

}  // namespace

int threads_for_one_rank(cli::Context& context, const Grid& grid) {
  const Communicator& node = grid.state().node();
  auto threads = static_cast<int>(node.all_reduced(Reduce::sum, Index{grid.threads()}));
  if (node.size() == 1 || grid.backend().name() != "host" || context.flags().grid) threads = 0;
  if (machine::count_cores(machine::allowed_cpus()) < threads) {
    context.note(
        fmt::format("1 rank of {0} threads is left out, as rank 0 may not use {0} cores; "
                    "mpirun needs --bind-to none",
                    threads));
    threads = 0;
  }
  grid.state().all().broadcast(std::span(&threads, 1), 0);
  return threads;
}

bool run_everything(cli::Context& context, const Selection& selection,
                    const SparseSelection& sparse, Rules rules, int threads) {
  Ratios same_work;
  Ratios more_work;
  const auto run_in = [&](cli::Context& where) {
    const std::string cores = describe_cores(where.make_grid(1, 1));
    const Programme programme = make_whole_programme(fitted_to(where, selection), sparse);
    for (Standing standing : run_programme(where, programme, rules)) {
      standing.label = fmt::format("{}, {}", standing.label, cores);
      (standing.does_more ? more_work : same_work).add(standing);
    }
    where.print("");
  };
  run_in(context);

  const Communicator ranks = Communicator::duplicate(context.comm());
  run_on_first_rank(ranks, [&] {
    if (threads == 0) return;
    cli::CommonFlags flags = context.flags();
    flags.threads = threads;
    cli::Context alone(MPI_COMM_SELF, flags);
    for (reference::Library& library : rules.libraries) library.use_threads(threads);
    run_in(alone);
  });
  more_work.print_ranking(context, "more work than the peer");
  same_work.print_ranking(context, "the same work as the peer");
  return ranks.all_reduced(Reduce::min, Index{same_work.passed() && more_work.passed()}) == 1;
}

}  // namespace meshla::bench
