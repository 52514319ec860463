#include "dist/blas/operations.hpp"
#include "dist/diagonal.hpp"
#include "dist/messages.hpp"
#include "node_kernels/common/recursive.hpp"

namespace meshla {
namespace {

using recursive::Triangular;

/// A triangular operand in the terms of either side: equation i involves unknown k.
template <Scalar T>
class System {
 public:
  System(Lane& lane, Triangular task, Side side, Triangle triangle, const ConstMatrixRef<T>& a)
      : lane_(lane), task_(task), side_(side), triangle_(triangle), a_(a) {}

  /// Where the triangle is whole.
  void apply_locally(View<const T> a, View<T> b) const {
    const auto kernel = task_ == Triangular::solve ? &Kernels<T>::trsm : &Kernels<T>::trmm;
    if (!b.empty()) (lane_.kernels<T>().*kernel)(side_, triangle_, a, b);
  }

  /// For many right-hand sides, which stay where they are while panels of the triangle come to
  /// them.
  void sweep(const MatrixRef<T>& b, Index width) const {
    const Axis& lines = left() ? b.row_axis() : b.col_axis();
    const Axis& systems = left() ? b.col_axis() : b.row_axis();
    const bool solve = task_ == Triangular::solve;
    const Index panels = ceil_div(order(), width);
    for (Index turn = 0; turn < panels; ++turn) {
      const Index first = width * (forward() == solve ? turn : panels - 1 - turn);
      const Range step{first, std::min(order(), first + width)};
      const Range rest = dependent_on(step);
      const Axis across = Axis::replicated(step.size());
      const Temporaries for_panel(lane_);
      // A step that one process holds is done there. Others are done by all, which saves a message.
      const Axis workers = lines.sub(step).has_one_owner() ? lines.sub(step) : across;
      const View<const T> diagonal = fetch(step, step, workers);
      const View<const T> coupling = fetch(rest, step, lines.sub(rest));

      for_each_piece(
          {0, systems.size()}, systems.window(grid().piece_size() / step.size()), [&](Range some) {
            const Temporaries for_window(lane_);
            const auto on = [&](const Axis& axis) { return sided(axis, systems.sub(some)); };
            change_aligned(
                lane_, part(b, step, some), on(workers).first, on(workers).second, [&](View<T> x) {
                  if (solve) apply_locally(diagonal, x);
                  if (!rest.empty()) {
                    const MatrixRef<T> held(b.grid(), on(workers).first, on(workers).second, x);
                    add_product(solve ? -1 : 1, coupling,
                                aligned(lane_, held, on(across).first, on(across).second).local(),
                                part(b, rest, some).local());
                  }
                  if (!solve) apply_locally(diagonal, x);
                });
          });
    }
  }

  /// For a solve with few right-hand sides: the triangle stays. Each rank keeps partial sums for
  /// its equations, and a block's are added up where its diagonal is.
  void fan_in(const MatrixRef<T>& b) const {
    const Axis equations = stored(a_.row_axis(), a_.col_axis()).first;
    const Axis unknowns = stored(a_.row_axis(), a_.col_axis()).second;
    const Range all{0, left() ? b.cols() : b.rows()};
    const Temporaries temporaries(lane_);
    const auto axes = sided(equations, Axis::replicated(all.size()));
    const MatrixRef<T> replicas = temporary<T>(lane_, b.grid(), axes.first, axes.second);
    transfer(lane_, b, replicas);
    const auto sums = [&](Range range) {
      return part(replicas.local(), equations.local_range(range), all);
    };
    const auto own_entries = [&](Range is, Range ks) {
      return entries(a_.local(), equations.local_range(is), unknowns.local_range(ks));
    };
    std::vector<Range> steps = diagonal_blocks(a_);
    if (!forward()) std::reverse(steps.begin(), steps.end());
    for (const Range step : steps) {
      if (unknowns.owner(step.begin) != unknowns.self()) lane_.kernels<T>().fill(0, sums(step), {});
    }

    Index widest = 0;
    for (const Range step : steps) widest = std::max(widest, step.size());
    const std::array rooms{lane_.scratch.take<T>(widest * all.size()),
                           lane_.scratch.take<T>(widest * all.size())};
    const auto step_at = [&](std::size_t turn) {
      return turn < steps.size() ? steps[turn] : Range{};
    };
    const auto x_at = [&](std::size_t turn) {
      const auto size = sided(steps[turn].size(), all.size());
      return View<T>(rooms[turn % 2], size.first, size.second);
    };
    const auto in_line = [&](std::size_t turn) {
      return unknowns.owner(steps[turn].begin) == unknowns.self();
    };
    const auto subtract = [&](std::size_t turn, Range targets) {
      if (in_line(turn))
        add_product(-1, own_entries(targets, steps[turn]), x_at(turn), sums(targets));
    };

    // Whatever the next block waits for goes ahead of the updates of the later ones.
    for (std::size_t turn = 0; turn < steps.size(); ++turn) {
      const Range step = steps[turn];
      const Range next = step_at(turn + 1);
      const Temporaries for_step(lane_);
      const bool solves = in_line(turn) && !sums(step).empty();
      if (turn > 0 && !solves) subtract(turn - 1, dependent_on(step));
      if (solves) {
        apply_locally(own_entries(step, step), sums(step));
        lane_.kernels<T>().copy(Op::none, sums(step), x_at(turn), {});
      }
      if (in_line(turn))
        broadcast(lane_, grid().along(equations.over()), equations.owner(step.begin), x_at(turn));
      if (turn > 0 && solves) subtract(turn - 1, dependent_on(step));
      if (next.empty()) break;
      subtract(turn, next);
      sum_at(grid().along(unknowns.over()), unknowns.owner(next.begin), sums(next));
    }
    sum_over(lane_, grid().along(unknowns.over()), replicas.local());
    transfer(lane_, replicas, b);
  }

 private:
  const GridState& grid() const { return a_.grid().state(); }
  Index order() const { return a_.rows(); }
  bool left() const { return side_ == Side::left; }
  bool forward() const { return left() == triangle_.acts_as_lower(); }
  Range dependent_on(Range step) const {
    return forward() ? Range{step.end, order()} : Range{0, step.begin};
  }

  /// Orders what belongs to equations and to unknowns as the triangle's rows and columns.
  template <class Thing>
  std::pair<Thing, Thing> stored(const Thing& equations, const Thing& unknowns) const {
    return left() == (triangle_.op == Op::none) ? std::pair(equations, unknowns)
                                                : std::pair(unknowns, equations);
  }
  /// Orders what belongs to equations and to right-hand sides as b's rows and columns.
  template <class Thing>
  std::pair<Thing, Thing> sided(const Thing& equations, const Thing& systems) const {
    return left() ? std::pair(equations, systems) : std::pair(systems, equations);
  }
  template <class Matrix>
  Matrix entries(const Matrix& a, Range equations, Range unknowns) const {
    return a.block(stored(equations, unknowns).first, stored(equations, unknowns).second);
  }
  template <class Matrix>
  Matrix part(const Matrix& b, Range equations, Range systems) const {
    return b.block(sided(equations, systems).first, sided(equations, systems).second);
  }

  /// This rank's entries of the triangle, once those equations lie on `axis` with all those
  /// unknowns.
  View<const T> fetch(Range equations, Range unknowns, const Axis& axis) const {
    const auto axes = stored(axis, Axis::replicated(unknowns.size()));
    return aligned(lane_, entries(a_, equations, unknowns), axes.first, axes.second).local();
  }

  void add_product(T sign, View<const T> a, View<const T> x, View<T> sums) const {
    Kernels<T>& kernels = lane_.kernels<T>();
    if (left()) return kernels.gemm(sign, triangle_.op, a, Op::none, x, 1, sums, {});
    kernels.gemm(sign, Op::none, x, triangle_.op, a, 1, sums, {});
  }

  /// Adds the sums of all ranks of `comm` to the root's, in the order of the ranks, and zeroes the
  /// others.
  void sum_at(const Communicator& comm, int root, View<T> sums) const {
    if (comm.size() == 1 || sums.empty()) return;
    Kernels<T>& kernels = lane_.kernels<T>();
    const View<T> message = lane_.scratch.take<T>(sums.rows(), sums.cols());
    if (comm.rank() != root) {
      kernels.copy(Op::none, sums, message, {});
      kernels.fill(0, sums, {});
      return send(lane_, comm, root, message);
    }
    for (int rank = 0; rank < comm.size(); ++rank) {
      if (rank == root) continue;
      receive(lane_, comm, rank, message);
      kernels.add(1, message, 1, sums, {});
    }
  }

  Lane& lane_;
  Triangular task_;
  Side side_;
  Triangle triangle_;
  const ConstMatrixRef<T>& a_;
};

template <Scalar T>
void triangular(Lane& lane, Triangular task, Side side, Triangle triangle,
                const ConstMatrixRef<T>& a, const MatrixRef<T>& b) {
  if (b.empty()) return;
  const Tuning& tuning = a.grid().tuning();
  const Index piece = a.grid().state().piece_size();
  const Index count = side == Side::left ? b.cols() : b.rows();
  // Sending the triangle pays once each rank has enough right-hand sides to use it on.
  const Index sharing = (side == Side::left ? b.col_axis() : b.row_axis()).processes();
  const bool few =
      task == Triangular::solve && 4 * count <= a.rows() &&
      count <= std::min(tuning.widest_panel, ceil_div(tuning.widest_panel * sharing, 4));
  const Index block = std::min(a.row_axis().block(), a.col_axis().block());
  const Index tuned = tuning.block(a.rows());
  Index width =
      std::min(tuning.keep_distributed ? block : round_up(tuned, block), tuning.widest_panel);
  // While one process solves for a panel, those that hold other equations wait.
  const bool others_wait =
      !few && (side == Side::left ? b.row_axis() : b.col_axis()).processes() > 1;
  while (others_wait && width % 2 == 0 && width >= 2 * tuned) width /= 2;

  const auto directly = [&](const ConstMatrixRef<T>& diagonal, const MatrixRef<T>& x) {
    const System<T> system(lane, task, side, triangle, diagonal);
    if (held_together(diagonal, x)) return system.apply_locally(diagonal.local(), x.local());
    few ? system.fan_in(x) : system.sweep(x, width);
  };
  if (held_together(a, b)) return directly(a, b);
  // The recursion bounds the temporaries. It also keeps a fan-in short, since in its products all
  // ranks work at once.
  const Index leaf = few ? std::min(16 * width, piece / count) : piece / width / width * width;
  Operations<T> operations(lane);
  recursive::triangular<T>(operations, recursive::Leaf{leaf, directly}, task, side, triangle, a, b);
}

}  // namespace

template <Scalar T>
void Operations<T>::trsm(Side side, Triangle triangle, Source a, Target b) {
  triangular(lane_, Triangular::solve, side, triangle, a, b);
}

template <Scalar T>
void Operations<T>::trmm(Side side, Triangle triangle, Source a, Target b) {
  triangular(lane_, Triangular::multiply, side, triangle, a, b);
}

#define MESHLA_INSTANTIATE(T)                                        \
  template void Operations<T>::trsm(Side, Triangle, Source, Target); \
  template void Operations<T>::trmm(Side, Triangle, Source, Target);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla
