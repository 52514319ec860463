#include "tests/dist/core/property.hpp"

#include <string_view>

#include "tests/support/late_backend.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

constexpr Mode whole_modes[]{
    {.name = "tuned"},
    {.name = "distributed", .distributed = true},
    {.name = "late", .late_backend = true},
    {.name = "late_distributed", .late_backend = true, .distributed = true}};
constexpr Mode piecewise_modes[]{
    {.name = "tuned", .piecewise = true},
    {.name = "distributed", .distributed = true, .piecewise = true},
    {.name = "late", .late_backend = true, .piecewise = true},
    {.name = "late_distributed", .late_backend = true, .distributed = true, .piecewise = true}};

GridOptions options_for(const Mode& mode, GridShape shape, Random& random) {
  Tuning tuning = load_tuning("host");
  tuning.keep_distributed = mode.distributed;
  // As between nodes.
  if (mode.distributed && !mode.piecewise) tuning.shared_panel_bytes = 1;
  tuning.gathered_rows = random.pick<Index>({1, 9, 1000});
  if (mode.piecewise) {
    tuning.window = random.pick<Index>({1, 2, 3, 5, 8, 13});
    tuning.widest_panel = random.pick<Index>({1, 2, 3, 4, 7});
    tuning.gathered_leaf = random.between(1, 4);
    tuning.qr_row_block = random.between(1, 9);
    tuning.qr_gram_tallness = random.pick<Index>({1, 3, 1000});
    tuning.one_rank_order = 1;
    tuning.one_panel_order = 1;
  }
  return {.shape = shape,
          .threads = 1,
          .custom_backend = mode.late_backend ? make_late_backend() : nullptr,
          .tuning = tuning};
}

bool failed_anywhere(MPI_Comm comm) {
  int failed = testing::Test::HasFailure() ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, comm);
  return failed != 0;
}

/// Differs between tests, and does not depend on which others run.
std::uint64_t seed_of_this_test() {
  std::uint64_t seed = 0;
  for (const char c :
       std::string_view(testing::UnitTest::GetInstance()->current_test_info()->name())) {
    seed = seed * 131 + static_cast<std::uint64_t>(c);
  }
  return seed;
}

}  // namespace

Trial::Trial(const Random& random, Grid grid, Index largest)
    : Random(random), grid_(std::move(grid)), largest_(largest) {
  if (one_in(2)) return;
  Placement square = any_placement();
  square.layout.col_block = square.layout.row_block;
  square.cols_before = square.rows_before;
  shared_ = square;
}

Placement Trial::any_placement() {
  const auto any_block = [&] { return pick<Index>({1, 2, 3, 4, 5, 8, 16, 64}); };
  const auto any_process = [&](int processes) {
    return static_cast<int>(between(0, processes - 1));
  };
  Placement placement{.layout = {any_block(), any_block(), any_process(grid_.shape().rows),
                                 any_process(grid_.shape().cols)},
                      .wrapped = one_in(2)};
  if (!placement.wrapped && one_in(6)) placement.layout = {};
  if (one_in(2)) {
    placement.rows_before = between(0, 9);
    placement.cols_before = between(0, 9);
    placement.border_after = between(0, 3);
  }
  return placement;
}

Placement Trial::next_placement() { return shared_ ? *shared_ : any_placement(); }

template <Scalar T>
Operands<T>::~Operands() {
  for (const Operand<T>& input : inputs_) input.expect_unchanged();
}

template <Scalar T>
ConstMatrixRef<T> Operands<T>::input(const Dense& a) {
  return place(inputs_, a, not_a_number).ref();
}

template <Scalar T>
const Operand<T>& Operands<T>::output(const Dense& a) {
  return place(outputs_, a, output_guard);
}

template <Scalar T>
const Operand<T>& Operands<T>::place(std::deque<Operand<T>>& list, const Dense& a, Wide border) {
  const Placement placement = trial_.next_placement();
  traces_.emplace_back(
      __FILE__, __LINE__,
      describe_case("rows, cols", a.rows(), a.cols()) + ": " + describe(placement));
  return list.emplace_back(trial_.grid(), a, placement, border);
}

#define INSTANTIATE(T) template class Operands<T>;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

void Property::on_every_grid(int trials, const Check& check) {
  std::vector<GridShape> shapes;
  for (int ranks = 1; ranks <= 7; ++ranks) {
    for (int rows = 1; rows <= ranks; ++rows) {
      if (ranks % rows == 0) shapes.push_back({rows, ranks / rows});
    }
  }
  on_grids(shapes, trials, check);
}

void Property::on_a_few_grids(int trials, const Check& check) {
  on_grids({{1, 2}, {3, 1}, {2, 2}}, trials, check);
}

void Property::on_grids(const std::vector<GridShape>& shapes, int trials, const Check& check) {
  Random seeds(seed_of_this_test());
  const auto next_seed = [](Random& random) { return random.between(0, Index{1} << 40); };
  for (const GridShape shape : shapes) {
    ASSERT_LE(shape.rows * shape.cols, world_size()) << "too few ranks";
    if (failed_anywhere(MPI_COMM_WORLD)) return;
    Random choices(next_seed(seeds));
    on_first_ranks(shape.rows * shape.cols, [&](MPI_Comm comm) {
      const Grid grid(comm, options_for(GetParam(), shape, choices));
      const Tuning& tuning = grid.tuning();
      MESHLA_TRACE(shape.rows, shape.cols, tuning.window, tuning.widest_panel, tuning.gathered_leaf,
                   tuning.gathered_rows, tuning.qr_row_block);
      const Index largest = GetParam().piecewise ? std::min<Index>(10 + 2 * tuning.window, 24) : 50;
      for_each_type(next_seed(choices), [&](Random& random) {
        for (int count = 0; count < trials && !failed_anywhere(comm); ++count) {
          Trial trial(Random(next_seed(random), random.type()), grid, largest);
          check(trial);
        }
      });
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Whole, Property, testing::ValuesIn(whole_modes),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Pieces, Property, testing::ValuesIn(piecewise_modes),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Whole, LargeProperty, testing::ValuesIn(whole_modes),
                         testing::PrintToStringParamName());

}  // namespace meshla::test
