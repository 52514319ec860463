#include "dist/solver/mixed_factors.hpp"

#include "dist/krylov/gmres.hpp"
#include "dist/solver/hermitian.hpp"
#include "dist/solver/report.hpp"
#include "meshla/blas.hpp"
#include "meshla/generators.hpp"
#include "meshla/norms.hpp"
#include "src/log.hpp"

namespace meshla {
namespace {

constexpr int most_plain_steps = 30;
constexpr int most_gmres_cycles = 6;
constexpr Index gmres_restart = 40;
constexpr double gmres_reduction = 1e-6;

/// While it lives, products may keep fewer digits than single precision has.
class RoughProducts {
 public:
  explicit RoughProducts(Backend& backend) : backend_(backend) {
    backend.allow_rough_products(true);
  }
  RoughProducts(const RoughProducts&) = delete;
  RoughProducts& operator=(const RoughProducts&) = delete;
  ~RoughProducts() { backend_.allow_rough_products(false); }

 private:
  Backend& backend_;
};

template <Scalar T>
Matrix<OtherPrecision<T>> converted(const ConstMatrixRef<T>& a, const Scaling<T>& scaling = {},
                                    const Mask& mask = {}) {
  Matrix<OtherPrecision<T>> result(a.grid(), a.rows(), a.cols(), layout_of(a));
  copy_scaled(scaling, a, result, mask);
  return result;
}

template <std::floating_point R>
std::vector<R> reciprocals(std::vector<R> values) {
  for (R& value : values) value = 1 / value;
  return values;
}

}  // namespace

template <Scalar T>
MixedFactors<T>::MixedFactors(const ConstMatrixRef<T>& a, Real<T> a_norm, Method method,
                              Pivoting pivoting)
    : a_(a), a_norm_(a_norm), verdict_{.method = method, .mixed_precision = true} {
  factor(pivoting);
  std::visit(
      [&](const auto& factors) {
        if (const std::optional<Index> column = factors.breakdown()) {
          verdict_.status =
              method == Method::lu ? Status::breakdown : Status::not_positive_definite;
          verdict_.message = fmt::format("it breaks down at column {}", *column + 1);
        } else {
          verdict_.rcond = factors.rcond();
        }
      },
      *factors_);
  if (verdict_.ok() && !a.empty()) probe();
}

// Rows are scaled first, in double precision, so that no entry overflows in single.
template <Scalar T>
void MixedFactors<T>::factor(Pivoting pivoting) {
  const RoughProducts allowed(a_.grid().backend());
  if (verdict_.method == Method::cholesky) {
    scaling_ = symmetric_scaling<T>(real_diagonal(a_));
    factors_.emplace(cholesky(converted(a_, scaling_, Mask::lower())));
    return;
  }
  scaling_.rows = factors_for(line_norms(LineNorm::max, Lines::rows, a_));
  Matrix<Single> copy = converted(a_, scaling_);
  const Factors<Single> cols = equilibrate_columns(copy);
  scaling_.cols.assign(cols.begin(), cols.end());
  factors_.emplace(lu(std::move(copy), pivoting));
}

// Rounding to single precision hides singularity, and a right-hand side in the range of A would not
// show it. A random one has about 1 / sqrt(n) of its length outside that range.
template <Scalar T>
void MixedFactors<T>::probe() {
  constexpr double chance_to_miss = 1e-5;
  const Matrix<T> b(a_.grid(), a_.rows(), 1, layout_of(a_));
  // With the seed that made A, b would be its first column.
  constexpr std::uint64_t unusual_seed = 0x9d2c5680a3b195f1;
  fill_random(b, unusual_seed);
  const double allowed = chance_to_miss * norm(Norm::frobenius, b) / std::sqrt(a_.rows());
  const double b_norm = norm(Norm::one, b);
  scale({.rows = reciprocals(scaling_.rows)}, b);

  const auto is_in_range = [&](const Refinement<T>& so_far) {
    const Matrix<T> residual = clone(so_far.residual());
    scale({.rows = scaling_.rows}, residual);
    return norm(Norm::frobenius, residual) <= allowed;
  };
  const Refinement<T> solved = solve(b, is_in_range);
  if (*verdict_.rcond > 0 && is_in_range(solved)) {
    // The factors may be better conditioned than A itself, and x gives a bound on that.
    scale({.rows = reciprocals(scaling_.cols)}, solved.x());
    const double scaled_norm = std::visit([](const auto& f) { return f.matrix_norm(); }, *factors_);
    const double bound = b_norm / scaled_norm / norm(Norm::one, solved.x());
    return set_rcond<T>(verdict_, std::min(*verdict_.rcond, bound));
  }
  verdict_.status = Status::inaccurate;
  verdict_.message = fmt::format("its factors are too far off, with rcond {:.1e}", *verdict_.rcond);
}

template <Scalar T>
Matrix<T> MixedFactors<T>::apply_inverse(const MatrixRef<T>& b) const {
  scale({.rows = scaling_.rows}, b);
  const Factors<T> sizes = factors_for(line_norms(LineNorm::max, Lines::cols, b));
  const Matrix<Single> single = converted<T>(b, {.cols = sizes});
  Matrix<T> x =
      converted(std::visit([&](const auto& factors) { return factors.solve(single); }, *factors_));
  scale({scaling_.cols, reciprocals(sizes)}, x);
  return x;
}

// On the system with scaled rows, whose residual has entries of like size.
template <Scalar T>
Matrix<T> MixedFactors<T>::solve_by_gmres(const MatrixRef<T>& b, Index& iterations_left) const {
  const Axis one_column = a_.col_axis().all_on(0, 1);
  const Index own_rows = a_.row_axis().local_size();
  const auto as_matrix = [&](const T* entries) {
    return MatrixRef<T>(a_.grid(), a_.row_axis(), one_column,
                        {const_cast<T*>(entries), own_rows, one_column.local_size()});
  };
  const Scaling<T> down{.rows = scaling_.rows};
  const Scaling<T> up{.rows = reciprocals(scaling_.rows)};
  const auto product = [&](const T* from, T* to) {
    multiply(1, Op::none, a_, Op::none, as_matrix(from), 0, as_matrix(to));
    scale(down, as_matrix(to));
  };
  const auto precondition = [&](const T* from, T* to) {
    redistribute(as_matrix(from), as_matrix(to));
    scale(up, as_matrix(to));
    redistribute(apply_inverse(as_matrix(to)), as_matrix(to));
    return to;
  };

  Space<T> space(a_.grid(), {own_rows * one_column.local_size(), 1}, a_.rows());
  const View<T> vectors = space.vectors(2 + Gmres<T>::work_vectors(gmres_restart, true));
  const MatrixRef<T> r = as_matrix(vectors.column(0));
  const MatrixRef<T> correction = as_matrix(vectors.column(1));
  Matrix<T> x(a_.grid(), b.rows(), b.cols(), layout_of(a_));
  scale(down, b);
  const std::vector<Real<T>> lengths = line_norms(LineNorm::two, Lines::cols, b);
  const Factors<T> sizes = factors_for(lengths);
  scale({.cols = sizes}, b);
  for (Index j = 0; j < b.cols() && iterations_left > 0; ++j) {
    if (!(lengths[j] > 0)) continue;
    redistribute(b.col_block({j, j + 1}), r);
    fill(0, correction);
    Cycle cycle({{true, gmres_reduction, iterations_left}}, [](const Cycle&) {});
    Gmres<T>{space, cycle, product, precondition, true}.solve(
        vectors.column(0), vectors.column(1), vectors.col_block({2, vectors.cols()}));
    iterations_left -= std::ssize(cycle[0].estimates);
    logger().debug("a correction took {} iterations of GMRES", cycle[0].estimates.size());
    redistribute(correction, x.col_block({j, j + 1}));
  }
  scale({.cols = reciprocals(sizes)}, x);
  return x;
}

template <Scalar T>
bool MixedFactors<T>::is_accurate(const Refinement<T>& solved) {
  return std::all_of(solved.errors().begin(), solved.errors().end(),
                     [&](const ColumnErrors& errors) {
                       return errors.backward <= 4 * epsilon<T> &&
                              errors.to_refine <= backward_error_bound<T>(solved.x().rows());
                     });
}

template <Scalar T>
Refinement<T> MixedFactors<T>::solve(const ConstMatrixRef<T>& b,
                                     const typename Refinement<T>::Done& done) const {
  const auto plainly = [&](const MatrixRef<T>& r) { return apply_inverse(r); };
  Refinement<T> solved(a_, a_norm_, b, plainly);
  solved.run(plainly, most_plain_steps, epsilon<T>, done);
  if (is_accurate(solved) || (done && done(solved))) return solved;
  // About as many as factoring in double precision would cost.
  Index iterations_left = std::max(2 * gmres_restart, a_.rows() / 64);
  solved.run([&](const MatrixRef<T>& r) { return solve_by_gmres(r, iterations_left); },
             most_gmres_cycles, 2 * epsilon<T>, done);
  return solved;
}

template class MixedFactors<double>;
template class MixedFactors<std::complex<double>>;

}  // namespace meshla
