#include "dist/krylov/methods.hpp"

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
    Each<T> alpha = quotients(c, rho, space.multiply_and_dot(c.a, p, q, p), indefinite);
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
        quotients(c, rho, space.multiply_and_dot(c.a, direction, v, shadow), orthogonal);
    space.sweep({{alpha, direction, space.one(), c.x}, {negated(alpha), v, space.one(), c.r}});

    direction = preconditioned(c, c.r, spare);
    c.a.multiply(1, direction, 0, t);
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

}  // namespace

template <Scalar T>
void solve_correction(Method method, const Correction<T>& problem) {
  if (method == Method::cg) return conjugate_gradients(problem);
  if (method == Method::bicgstab) return bicgstab(problem);
  Gmres<T>{problem.space, problem.cycle, [&](const T* x, T* y) { problem.a.multiply(1, x, 0, y); },
           [&](const T* x, T* spare) { return preconditioned(problem, x, spare); }}
      .solve(problem.r, problem.x, problem.work);
}

#define MESHLA_INSTANTIATE(T) template void solve_correction(Method, const Correction<T>&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla
