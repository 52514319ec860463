#include "meshla/sunway/tiles.hpp"

#include <fmt/format.h>

#include <cmath>

#include "node_kernels/host/tile_kernels.hpp"
#include "node_kernels/sunway/emulator/core.hpp"

// A CPE issues one vector operation and one load or store in a cycle, and the busier of the two
// sets the cost. A complex vector is two real ones, and its multiply-add four.
namespace meshla::sunway {
namespace {

template <Scalar T>
constexpr double parts = Complex<T> ? 2 : 1;

template <Scalar T>
const host::TileKernels<T>& simd() {
  static const auto& best = std::get<host::TileKernels<T>>(host::supported_targets()[0].kernels);
  return best;
}

const Model& model_of(const Core& core) { return core.group().model; }

/// The cycles for one vector of c in a product of this depth, with 4 x 4 vectors in registers.
template <Scalar T>
double product_cycles(const Model& model, double depth) {
  return parts<T> * std::max(parts<T> * depth / model.gemm_efficiency, 2 + depth / 2);
}

}  // namespace

template <Scalar T>
Tiles<T>::Tiles(Cpe& cpe)
    : cpe_(cpe),
      host_(cpe.core_.group().arithmetic[Fibers::current_worker()]->queue()),
      kernels_(host_.kernels<T>()) {}

template <Scalar T>
void Tiles<T>::check_shapes(bool fit, const char* operation, Where where) const {
  if (!fit)
    cpe_.core_.fail(where, fmt::format("the operands of {} do not fit together", operation));
}

template <Scalar T>
double Tiles<T>::vectors(Index rows, Index cols) const {
  const auto whole = static_cast<Index>((rows - 1) / model_of(cpe_.core_).lanes);
  return rows == 0 ? 0 : static_cast<double>((whole + 1) * cols);
}

template <Scalar T>
double Tiles<T>::pass(Tile a, double cycles) const {
  if (a.rows() == a.ld()) return vectors(a.size(), 1) * parts<T> * cycles;
  if (a.rows() == 1) return a.cols() * std::max(cycles, model_of(cpe_.core_).scalar_cycles);
  return vectors(a.rows(), a.cols()) * parts<T> * cycles;
}

template <Scalar T>
void Tiles<T>::charge(double cycles) {
  cpe_.core_.charge(model_of(cpe_.core_).call_cycles + cycles);
}

template <Scalar T>
void Tiles<T>::fill(T value, Tile a, const Mask& mask, Where where) {
  if (a.empty()) return;
  kernels_.fill(value, write(a, where), mask);
  charge(pass(a, 1));
}

template <Scalar T>
void Tiles<T>::copy(Op op, Tile from, Tile to, const Mask& mask, Where where) {
  check_shapes(op_rows(op, from) == to.rows() && op_cols(op, from) == to.cols(), "copy", where);
  if (to.empty()) return;
  const View<const T> source = read(from, where);
  const View<T> target = write(to, where);
  if (op == Op::transpose && mask.covers_all() && (to.rows() == 1 || to.cols() == 1)) {
    const Index from_step = to.rows() == 1 ? 1 : from.ld();
    const Index to_step = to.rows() == 1 ? to.ld() : 1;
    for (Index i = 0; i < to.size(); ++i) target.data()[i * to_step] = source.data()[i * from_step];
  } else {
    kernels_.copy(op, source, target, mask);
  }
  // Transposing vectors in registers takes three rounds of shuffles.
  const double cycles = op == Op::none || to.rows() == 1 || to.cols() == 1 ? 2 : 3;
  charge(std::max(pass(from, cycles), pass(to, cycles)));
}

template <Scalar T>
void Tiles<T>::add(T alpha, Tile x, T beta, Tile y, const Mask& mask, Where where) {
  check_shapes(x.rows() == y.rows() && x.cols() == y.cols(), "add", where);
  if (y.empty()) return;
  kernels_.add(alpha, read(x, where), beta, write(y, where), mask);
  charge(pass(y, Complex<T> ? 4 : 3));
}

template <Scalar T>
void Tiles<T>::convert(const Local<OtherPrecision<T>>& from, Tile to, Where where) {
  check_shapes(from.rows() == to.rows() && from.cols() == to.cols(), "convert", where);
  if (to.empty()) return;
  kernels_.convert(cpe_.read(from, where), cpe_.write(to, where));
  // A load and a store for each vector of doubles.
  charge(pass(to, std::same_as<Real<T>, float> ? 4 : 2));
}

template <Scalar T>
void Tiles<T>::map(Entrywise f, Tile from, Tile to, const Mask& mask, Where where) {
  check_shapes(from.rows() == to.rows() && from.cols() == to.cols(), "map", where);
  if (to.empty()) return;
  kernels_.map(f, read(from, where), write(to, where), mask);
  const Model& model = model_of(cpe_.core_);
  const bool modulus = Complex<T> && f == Entrywise::magnitude;
  charge(pass(to, 2 + (modulus ? (model.division_cycles + model.square_root_cycles) / 2 : 0)));
}

template <Scalar T>
void Tiles<T>::scale(const Local<Real<T>>& row_factors, const Local<Real<T>>& col_factors, Tile a,
                     Where where) {
  const auto factors = [&](const Local<Real<T>>& given, Index count) {
    check_shapes(given.empty() || (given.rows() == count && given.cols() == 1), "scale", where);
    return given.empty() ? nullptr : read(given, where).data();
  };
  kernels_.scale(factors(row_factors, a.rows()), factors(col_factors, a.cols()), write(a, where));
  charge(pass(a, 3));
}

template <Scalar T>
void Tiles<T>::line_norms(LineNorm norm, Lines lines, Tile a, const Mask& mask,
                          const Local<Real<T>>& norms, Where where) {
  const Index count = lines == Lines::rows ? a.rows() : a.cols();
  check_shapes(norms.rows() == count && norms.cols() == 1, "line_norms", where);
  kernels_.line_norms(norm, lines, read(a, where), mask, write(norms, where).data());
  const Model& model = model_of(cpe_.core_);
  const double roots = model.division_cycles + model.square_root_cycles;
  const double passes = norm == LineNorm::two ? 2 : 1;
  charge(pass(a, 2 * passes + (Complex<T> ? roots / 2 : 0)) +
         (lines == Lines::cols ? passes * count * model.lane_reduction_cycles : 0) +
         (norm == LineNorm::two ? vectors(count, 1) * roots : 0));
}

template <Scalar T>
void Tiles<T>::gemm(T alpha, Op op_a, Tile a, Op op_b, Tile b, T beta, Tile c, Where where) {
  const Index depth = op_cols(op_a, a);
  check_shapes(
      op_rows(op_a, a) == c.rows() && op_cols(op_b, b) == c.cols() && op_rows(op_b, b) == depth,
      "gemm", where);
  if (c.empty()) return;
  kernels_.gemm(alpha, op_a, read(a, where), op_b, read(b, where), beta, write(c, where), {});
  const Model& model = model_of(cpe_.core_);
  const double by_columns = vectors(c.rows(), c.cols()) * product_cycles<T>(model, depth);
  if (op_a == Op::none) return charge(by_columns);
  // Either a is transposed first, or inner products run along it; their lane sums overlap.
  const double by_inner_products = c.size() * product_cycles<T>(model, vectors(depth, 1)) +
                                   vectors(c.size(), parts<T>) * model.lane_reduction_cycles +
                                   (op_b == Op::none ? 0 : pass(b, 3));
  charge(std::min(by_columns + pass(a, 3), by_inner_products));
}

template <Scalar T>
void Tiles<T>::gemm_of_panels(Tile a, Index height, Op op_b, Tile b, T beta, Tile c, Where where) {
  const Index depth = op_rows(op_b, b);
  check_shapes(height > 0 && a.size() == c.rows() * depth && op_cols(op_b, b) == c.cols(),
               "gemm_of_panels", where);
  if (c.empty()) return;
  const T* const panels = read(a.shaped(a.size()), where).data();
  const View<const T> right = read(b, where);
  const View<T> sums = write(c, where);
  double filled = 0;
  for_each_piece({0, c.rows()}, height, [&](Range rows) {
    kernels_.gemm(1, Op::none, {panels + rows.begin * depth, rows.size(), depth}, op_b, right, beta,
                  sums.row_block(rows), {});
    filled += vectors(rows.size(), c.cols());
  });
  charge(filled * product_cycles<T>(model_of(cpe_.core_), depth));
}

/// Vectors run across the right-hand sides, so on the left they are transposed there and back.
template <Scalar T>
double Tiles<T>::triangular_cycles(Side side, Triangle triangle, Tile b, bool solve) const {
  const Model& model = model_of(cpe_.core_);
  const bool left = side == Side::left;
  const Index order = left ? b.rows() : b.cols();
  const bool divides = solve && triangle.diagonal == Diagonal::stored;
  return vectors(left ? b.cols() : b.rows(), order) * product_cycles<T>(model, (order + 1) / 2.0) +
         (left ? pass(b, 6) : 0) + (divides ? vectors(order, 1) * model.division_cycles : 0);
}

template <Scalar T>
void Tiles<T>::trsm(Side side, Triangle triangle, Tile a, Tile b, Where where) {
  const Index order = side == Side::left ? b.rows() : b.cols();
  check_shapes(a.rows() == order && a.cols() == order, "trsm", where);
  if (b.empty()) return;
  kernels_.trsm(side, triangle, read(a, where), write(b, where));
  charge(triangular_cycles(side, triangle, b, true));
}

template <Scalar T>
void Tiles<T>::trmm(Side side, Triangle triangle, Tile a, Tile b, Where where) {
  const Index order = side == Side::left ? b.rows() : b.cols();
  check_shapes(a.rows() == order && a.cols() == order, "trmm", where);
  if (b.empty()) return;
  kernels_.trmm(side, triangle, read(a, where), write(b, where));
  charge(triangular_cycles(side, triangle, b, false));
}

template <Scalar T>
void Tiles<T>::swap_rows(const Local<Index>& rows, Direction direction, Tile a, Tile others,
                         Where where) {
  const View<const Index> partners = read(rows, where);
  const View<T> near = write(a, where);
  const View<T> far = write(others, where);
  const Index steps = rows.rows();
  bool fit = steps <= a.rows() && (others.cols() == 0 || others.rows() == a.cols());
  for (Index i = 0; i < steps; ++i) {
    fit = fit && 0 <= partners(i, 0) && partners(i, 0) < a.rows() + others.cols();
  }
  check_shapes(fit, "swap_rows", where);
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index turn = 0; turn < steps; ++turn) {
      const Index i = direction == Direction::forward ? turn : steps - 1 - turn;
      const Index partner = partners(i, 0);
      std::swap(near(i, j), partner < a.rows() ? near(partner, j) : far(j, partner - a.rows()));
    }
  }
  charge(2 * model_of(cpe_.core_).scalar_cycles * steps * a.cols());
}

template <Scalar T>
void Tiles<T>::subtract_outer_product(Tile x, Tile y, Tile a, Where where) {
  check_shapes(x.rows() == a.rows() && y.rows() == a.cols() && x.cols() == 1 && y.cols() == 1,
               "subtract_outer_product", where);
  if (a.empty()) return;
  simd<T>().subtract_outer_product(read(x, where).data(), read(y, where).data(), write(a, where),
                                   {0, a.rows()});
  charge(vectors(a.rows(), a.cols()) * product_cycles<T>(model_of(cpe_.core_), 1));
}

template <Scalar T>
void Tiles<T>::sum_columns(Tile a, Tile sums, Where where) {
  check_shapes(sums.rows() == a.rows() && sums.cols() == 1, "sum_columns", where);
  if (sums.empty()) return;
  const View<const T> terms = read(a, where);
  T* const totals = write(sums, where).data();
  std::fill_n(totals, a.rows(), T(0));
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) totals[i] += terms(i, j);
  }
  charge(vectors(a.rows(), a.cols() + 1) * parts<T>);
}

template <Scalar T>
void Tiles<T>::divide(Tile x, T divisor, Where where) {
  check_shapes(x.cols() == 1, "divide", where);
  if (x.empty()) return;
  simd<T>().divide(divisor, write(x, where).data(), {0, x.rows()});
  charge(parts<T> * model_of(cpe_.core_).division_cycles + pass(x, 2));
}

template <Scalar T>
Real<T> Tiles<T>::norm(Tile x, Where where) {
  check_shapes(x.cols() == 1, "norm", where);
  if (x.empty()) return 0;
  // As real numbers, which spares the moduli.
  const auto entries = x.template as<Real<T>>(x.rows() * static_cast<Index>(parts<T>));
  Real<T> result = 0;
  simd<Real<T>>().line_norms(LineNorm::two, Lines::cols, read(entries, where), {}, &result);
  const Model& model = model_of(cpe_.core_);
  charge(pass(x, 4) + 2 * model.lane_reduction_cycles + model.division_cycles +
         model.square_root_cycles);
  return result;
}

template <Scalar T>
Candidate<T> Tiles<T>::largest(Tile x, Where where) {
  check_shapes(x.cols() == 1, "largest", where);
  if (x.empty()) return {};
  const T* const entries = read(x, where).data();
  const Index row = simd<T>().find_largest(entries, {0, x.rows()});
  // Magnitude, comparison, and the choice of a value and of an index.
  charge(pass(x, 4) + 2 * model_of(cpe_.core_).lane_reduction_cycles);
  return {entries[row], row};
}

template <Scalar T>
Candidate<T> Tiles<T>::best(const Local<Candidate<T>>& candidates, Where where) {
  check_shapes(candidates.cols() == 1, "best", where);
  const View<const Candidate<T>> all = read(candidates, where);
  Candidate<T> winner;
  for (Index i = 0; i < all.rows(); ++i) {
    if (all(i, 0).beats(winner)) winner = all(i, 0);
  }
  charge(2 * model_of(cpe_.core_).scalar_cycles * all.rows());
  return winner;
}

template <Scalar T>
T Tiles<T>::quotient(T dividend, T divisor) {
  cpe_.core_.charge(parts<T> * model_of(cpe_.core_).division_cycles);
  return dividend / divisor;
}

template <Scalar T>
Real<T> Tiles<T>::square_root(Real<T> x) {
  cpe_.core_.charge(model_of(cpe_.core_).square_root_cycles);
  return std::sqrt(x);
}

template <Scalar T>
Real<T> Tiles<T>::hypotenuse(T x, Real<T> y) {
  charge(model_of(cpe_.core_).division_cycles + model_of(cpe_.core_).square_root_cycles);
  return std::hypot(std::abs(x), y);
}

#define MESHLA_INSTANTIATE(T) template class Tiles<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway
