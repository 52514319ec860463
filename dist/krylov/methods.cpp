#include "dist/krylov/methods.hpp"

#include "dist/krylov/hessenberg.hpp"
#include "src/magnitude.hpp"

namespace meshla {
namespace {

/// top / bottom in each running sample, and zero in the others. A quotient that is zero or not
/// finite is a breakdown.
template <Scalar T>
Each<T> quotients(const Correction<T>& c, const Each<T>& top, const Each<T>& bottom,
                  std::string_view cause) {
  return c.space.each([&](Index s) {
    const T quotient = top[s] / bottom[s];
    if (c.cycle.running(s) && (quotient == T{} || !is_finite(quotient)))
      c.cycle.break_down(s, cause);
    return c.cycle.running(s) ? quotient : T{};
  });
}

template <Scalar T>
Each<T> negated(Each<T> values) {
  for (T& value : values) value = -value;
  return values;
}

template <Scalar T>
void record(const Correction<T>& c, const Each<T>& squared_norms) {
  for (Index s = 0; s < c.space.width(); ++s) {
    if (c.cycle.running(s)) c.cycle.record(s, std::sqrt(std::real(squared_norms[s])));
  }
}

/// M^-1 x, in `spare` unless it is x itself.
template <Scalar T>
const T* preconditioned(const Correction<T>& c, const T* x, T* spare) {
  if (c.m.weights() == nullptr) return c.m.prepare(x, spare);
  c.space.sweep({{c.space.one(), x, c.space.zero(), spare, c.m.weights()}});
  return spare;
}

/// Hestenes and Stiefel. With Jacobi, an iteration is a product, two sweeps and two reductions.
template <Scalar T>
void conjugate_gradients(const Correction<T>& c) {
  constexpr std::string_view indefinite = "the matrix is singular or not definite";
  Space<T>& space = c.space;
  const T* const weights = c.m.weights();
  T* const p = c.work.column(0);
  T* const q = c.work.column(1);

  const T* const z = c.m.prepare(c.r, q);
  const auto step_residual = [&](const Each<T>& minus_alpha) {
    const Update<T> step{minus_alpha, q, space.one(), c.r};
    const std::initializer_list<Dot<T>> dots{{c.r, c.r}, {c.r, z, weights}};
    if (z == c.r) return space.sweep({step}, dots);
    space.sweep({step});
    c.m.prepare(c.r, q);
    return space.sweep({}, dots);
  };

  Each<T> rho = space.sweep({{space.one(), z, space.zero(), p, weights}}, {{c.r, p}})[0];
  Each<T> first_alpha;
  while (c.cycle.goes_on()) {
    Each<T> alpha = quotients(c, rho, space.multiply_and_dot(p, q, p), indefinite);
    if (first_alpha.empty()) first_alpha = alpha;
    for (Index s = 0; s < space.width(); ++s) {
      const bool turned = (std::real(alpha[s]) > 0) != (std::real(first_alpha[s]) > 0);
      if (c.cycle.running(s) && turned) c.cycle.break_down(s, indefinite);
      alpha[s] = c.cycle.running(s) ? std::real(alpha[s]) : 0;
    }
    const std::vector<Each<T>> sums = step_residual(negated(alpha));
    record(c, sums[0]);

    const Each<T> beta = quotients(c, sums[1], rho, indefinite);
    rho = sums[1];
    space.sweep({{alpha, p, space.one(), c.x}, {space.one(), z, beta, p, weights}});
  }
}

/// Van der Vorst, preconditioned on the right. An iteration is two products and three reductions.
template <Scalar T>
void bicgstab(const Correction<T>& c) {
  constexpr std::string_view orthogonal = "the recurrence meets an inner product of zero";
  Space<T>& space = c.space;
  T* const shadow = c.work.column(0);
  T* const p = c.work.column(1);
  T* const v = c.work.column(2);
  T* const t = c.work.column(3);
  T* const spare = c.work.column(4);

  Each<T> rho = space.sweep({space.copy(c.r, shadow), space.copy(c.r, p)}, {{c.r, c.r}})[0];
  while (c.cycle.goes_on()) {
    const T* direction = preconditioned(c, p, spare);
    const Each<T> alpha =
        quotients(c, rho, space.multiply_and_dot(direction, v, shadow), orthogonal);
    space.sweep({{alpha, direction, space.one(), c.x}, {negated(alpha), v, space.one(), c.r}});

    direction = preconditioned(c, c.r, spare);
    space.multiply(1, direction, 0, t);
    const auto lengths = space.sweep({}, {{t, c.r}, {t, t}});
    // Where the first half step was exact, t is zero.
    const Each<T> omega = space.each([&](Index s) {
      return c.cycle.running(s) && lengths[1][s] != T{} ? lengths[0][s] / lengths[1][s] : T{};
    });
    const auto sums =
        space.sweep({{omega, direction, space.one(), c.x}, {negated(omega), t, space.one(), c.r}},
                    {{c.r, c.r}, {shadow, c.r}});
    record(c, sums[0]);

    const Each<T> beta = quotients(
        c, space.each([&](Index s) { return sums[1][s] / rho[s] * alpha[s]; }), omega, orthogonal);
    rho = sums[1];
    space.sweep({{negated(omega), v, space.one(), p}, {space.one(), c.r, beta, p}});
  }
}

/// Takes from w its parts along the basis, by classical Gram-Schmidt, and returns their lengths.
/// `rest` becomes the norm of what is left. A sample that loses two digits goes through it twice.
template <Scalar T>
std::vector<T> orthogonalize(const Correction<T>& c, View<const T> basis, T* w,
                             Each<Real<T>>& rest) {
  Space<T>& space = c.space;
  std::vector<T> parts(basis.cols() * space.width());
  Each<T> sign(space.width(), T{-1});
  for (int pass = 0; pass < 2 && sign != Each<T>(space.width()); ++pass) {
    const std::vector<T> found = space.inner_products(basis, w);
    space.combine(sign, basis, found, w);
    const Each<T> squares = space.sweep({}, {{w, w}})[0];
    for (Index s = 0; s < space.width(); ++s) {
      if (sign[s] == T{}) continue;
      Real<T> removed = 0;
      for (Index k = s; k < std::ssize(parts); k += space.width()) {
        parts[k] += found[k];
        removed += std::norm(found[k]);
      }
      rest[s] = std::sqrt(std::real(squares[s]));
      if (!c.cycle.running(s) || std::real(squares[s]) >= 1e-4 * removed) sign[s] = 0;
    }
  }
  return parts;
}

/// Saad and Schultz, preconditioned on the right, up to one restart. An iteration is a product and
/// two reductions.
template <Scalar T>
void gmres(const Correction<T>& c) {
  Space<T>& space = c.space;
  const Index width = space.width();
  T* const spare = c.work.column(0);
  const View<T> basis = c.work.col_block({1, c.work.cols()});
  const Each<T> squares = space.sweep({}, {{c.r, c.r}})[0];
  Each<Real<T>> length = space.each([&](Index s) { return std::sqrt(std::real(squares[s])); });
  Each<HessenbergProblem<T>> problems(length.begin(), length.end());

  Index steps = 0;
  for (const T* next = c.r; steps + 1 < basis.cols() && c.cycle.goes_on(); ++steps) {
    const Each<T> unit =
        space.each([&](Index s) { return T{c.cycle.running(s) ? 1 / length[s] : 0}; });
    space.sweep({{unit, next, space.zero(), basis.column(steps)}});
    T* const w = basis.column(steps + 1);
    space.multiply(1, preconditioned(c, basis.column(steps), spare), 0, w);
    const std::vector<T> parts = orthogonalize<T>(c, basis.col_block({0, steps + 1}), w, length);
    next = w;

    for (Index s = 0; s < width; ++s) {
      if (!c.cycle.running(s)) continue;
      std::vector<T> column;
      for (Index k = s; k < std::ssize(parts); k += width) column.push_back(parts[k]);
      if (problems[s].add_column(std::move(column), length[s])) {
        c.cycle.record(s, problems[s].residual());
      } else {
        c.cycle.break_down(s, "the matrix is singular on the Krylov space, or overflows");
      }
    }
  }

  std::vector<T> coefficients(steps * width);
  for (Index s = 0; s < width; ++s) {
    for (Index k = 0; const T y : problems[s].solution()) coefficients[k++ * width + s] = y;
  }
  space.combine(space.one(), basis.col_block({0, steps}), coefficients, c.x);
  space.sweep({{space.one(), c.m.prepare(c.x, spare), space.zero(), c.x, c.m.weights()}});
}

}  // namespace

template <Scalar T>
void solve_correction(Method method, const Correction<T>& problem) {
  if (method == Method::cg) return conjugate_gradients(problem);
  method == Method::bicgstab ? bicgstab(problem) : gmres(problem);
}

#define MESHLA_INSTANTIATE(T) template void solve_correction(Method, const Correction<T>&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla
