#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <functional>

#include "tests/dist/core/operand.hpp"

namespace meshla::test {

/// One random case on one grid. All ranks draw the same numbers.
class Trial : public Random {
 public:
  Trial(const Random& random, Grid grid, Index largest);

  const Grid& grid() const { return grid_; }
  /// A dimension that this grid and its tuning get through quickly.
  Index size() { return Random::size(largest_); }

  /// In half of the trials all operands are placed alike, which takes the paths for aligned ones.
  Placement next_placement();
  /// From now on, all operands are whole matrices in square blocks of this size.
  void use_blocks_of(Index block) { shared_ = {.layout = {block, block}}; }

  /// Calls `check(Operands<T>&)` for this trial's scalar type.
  template <class Check>
  void run(const Check& check);

 private:
  Placement any_placement();

  Grid grid_;
  Index largest_;
  std::optional<Placement> shared_;
};

/// Places the operands of a trial, and keeps them until it ends.
template <Scalar T>
class Operands {
 public:
  explicit Operands(Trial& trial) : trial_(trial) {}
  Operands(const Operands&) = delete;
  Operands& operator=(const Operands&) = delete;
  ~Operands();

  /// With a border of NaN. It has to be unchanged at the end.
  ConstMatrixRef<T> input(const Dense& a);
  const Operand<T>& output(const Dense& a);

 private:
  const Operand<T>& place(std::deque<Operand<T>>& list, const Dense& a, Wide border);

  Trial& trial_;
  std::deque<testing::ScopedTrace> traces_;
  std::deque<Operand<T>> inputs_;
  std::deque<Operand<T>> outputs_;
};

template <class Check>
void Trial::run(const Check& check) {
  type().dispatch([&]<class T> {
    Operands<T> operands(*this);
    EXPECT_NO_THROW(check(operands));
  });
}

/// The backend and the tuning that a property is tried with.
struct Mode {
  const char* name;
  bool late_backend = false;
  /// Tuning::keep_distributed. Without it, small problems may never leave one rank.
  bool distributed = false;
  /// Pieces of a few rows and columns, so that small problems need many.
  bool piecewise = false;

  friend void PrintTo(const Mode& mode, std::ostream* out) { *out << mode.name; }
};

class Property : public testing::TestWithParam<Mode> {
 protected:
  using Check = std::function<void(Trial&)>;

  /// `trials` small ones in each type, on each shape of 1 to 7 ranks. Stops at the first failure.
  static void on_every_grid(int trials, const Check& check);
  /// As many in each type, on a row, a column and a rectangle of ranks.
  static void on_a_few_grids(int trials, const Check& check);

 private:
  static void on_grids(const std::vector<GridShape>& shapes, int trials, const Check& check);
};

/// Without the piecewise modes, in which a large problem would need too many messages.
class LargeProperty : public Property {};

}  // namespace meshla::test
