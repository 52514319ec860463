#include "dist/krylov/attempt.hpp"

#include "dist/krylov/referee.hpp"
#include "dist/solver/largest.hpp"
#include "dist/solver/scaling.hpp"
#include "src/fail.hpp"
#include "src/magnitude.hpp"

namespace meshla {
namespace {

template <Scalar T>
Referee::Limits limits_for(const SolverOptions& options) {
  constexpr bool single = std::same_as<Real<T>, float>;
  if (options.tolerance) return {*options.tolerance, {}, options.max_iterations, epsilon<T>};
  return {single ? 1e-5 : 1e-10, single ? 1e-4 : 1e-8, options.max_iterations, epsilon<T>};
}

/// The largest |r_i| / (|A| |x| + |b|)_i. Where b_i is zero, x_i counts as at least eps times the
/// largest entry: for a solution that dies away, the test would otherwise never end. Overwrites
/// `work`.
template <Scalar T>
Each<double> componentwise_errors(const Attempt<T>& attempt, const T* b, const T* x, const T* r,
                                  T* work) {
  Space<T>& space = attempt.space;
  const Each<double> x_norm = space.norm(LineNorm::max, x);
  attempt.a.product().multiply_magnitudes(attempt.a.values(), x, work);
  Each<double> errors(space.width());
  space.grid().all_or_none([&] {
    const Index size = space.shape().size();
    std::array<Array<T>, 3> spare;
    const T* const products = on_host(space.grid().backend(), work, size, spare[0]);
    const T* const rhs = on_host(space.grid().backend(), b, size, spare[1]);
    const T* const residual = on_host(space.grid().backend(), r, size, spare[2]);
    for (Index k = 0; k < size; ++k) {
      if (residual[k] == T{}) continue;
      const Index s = k & (space.width() - 1);
      const double floor =
          rhs[k] == T{} ? epsilon<T> * x_norm[s] * magnitude(attempt.survey.diagonal[k]) : 0;
      const double scale = std::real(products[k]) + floor + magnitude(rhs[k]);
      errors[s] = larger(errors[s], magnitude(residual[k]) / scale);
    }
  });
  keep_largest(space.grid().state().all(), errors);
  return errors;
}

template <Scalar T>
void add_backward_errors(const Attempt<T>& attempt, const T* b, const T* x, const T* r,
                         const Each<Report*>& reports) {
  const Each<double> b_norm = attempt.space.norm(LineNorm::max, b);
  const Each<double> x_norm = attempt.space.norm(LineNorm::max, x);
  const Each<double> r_norm = attempt.space.norm(LineNorm::max, r);
  for (Index s = 0; s < attempt.space.width(); ++s) {
    if (reports[s] == nullptr) continue;
    reports[s]->backward_error =
        r_norm[s] == 0 ? 0 : r_norm[s] / (attempt.survey.norm[s] * x_norm[s] + b_norm[s]);
  }
}

/// Adds to x the correction for its residual, which is the first of `vectors`.
template <Scalar T>
void run_cycle(const Attempt<T>& attempt, Each<Referee>& referees, const Each<double>& r_norm,
               View<T> vectors, T* x) {
  Space<T>& space = attempt.space;
  T* const r = vectors.column(0);
  T* const correction = vectors.column(1);
  const Each<T> down = space.each(
      [&](Index s) { return referees[s].active() ? T{factor_for<Real<T>>(r_norm[s])} : T{}; });
  const Each<T> up =
      space.each([&](Index s) { return referees[s].active() ? T{1 / std::real(down[s])} : T{}; });

  const auto show_progress = [&](const Cycle& cycle) {
    const Each<double> won = space.each([&](Index s) { return referees[s].progress(cycle[s]); });
    space.grid().state().report_progress(to_string(attempt.method),
                                         *std::min_element(won.begin(), won.end()));
  };
  Cycle cycle(
      space.each([&](Index s) { return referees[s].start_cycle(r_norm[s] * std::real(down[s])); }),
      show_progress);
  space.sweep({{down, r, space.zero(), r}, space.clear(correction)});
  solve_correction<T>(attempt.method, {space, attempt.a.product(), attempt.m, cycle, r, correction,
                                       vectors.col_block({2, vectors.cols()})});
  space.sweep({{up, correction, space.one(), x}});
  for (Index s = 0; s < space.width(); ++s) referees[s].end_cycle(cycle[s]);
}

}  // namespace

template <Scalar T>
void Attempt<T>::run(const T* b, T* x, const Each<Report*>& reports) const {
  const View<T> vectors =
      space.vectors(vectors_for<T>(method, options, a.placement().rows().size()));
  T* const r = vectors.column(0);

  const Each<double> b_norm = space.norm(LineNorm::two, b);
  require(std::isfinite(largest(b_norm)),
          "the right-hand side has an entry that is NaN or overflows");
  // Where b is zero, so is x, whatever the guess.
  const Each<T> keep = space.each([&](Index s) { return b_norm[s] == 0 ? T{0} : T{1}; });
  space.sweep({{space.zero(), x, keep, x}});

  Each<Referee> referees;
  for (Index s = 0; s < space.width(); ++s) {
    if (reports[s] != nullptr) {
      *reports[s] = {.method = method,
                     .fallbacks = std::move(reports[s]->fallbacks),
                     .preconditioner = m.kind(s),
                     .preconditioner_note = m.note(s)};
    }
    referees.emplace_back(limits_for<T>(options), reports[s]);
  }
  const auto any = [&](auto holds) {
    return space.each(holds) != Each<bool>(space.width(), false);
  };
  while (true) {
    space.sweep({space.copy(b, r)});
    a.product().multiply(-1, x, 1, r);
    const Each<double> r_norm = space.norm(LineNorm::two, r);
    const auto relative = [&](Index s) { return r_norm[s] == 0 ? 0 : r_norm[s] / b_norm[s]; };
    const auto close = [&](Index s) { return referees[s].needs_componentwise(relative(s)); };
    const Each<double> errors =
        any(close) ? componentwise_errors(*this, b, x, r, vectors.column(1)) : Each<double>();
    for (Index s = 0; s < space.width(); ++s) {
      referees[s].judge(relative(s), close(s) ? std::optional(errors[s]) : std::nullopt);
    }
    if (!any([&](Index s) { return referees[s].active(); })) break;
    run_cycle(*this, referees, r_norm, vectors, x);
  }
  add_backward_errors(*this, b, x, r, reports);
}

#define MESHLA_INSTANTIATE(T) template struct Attempt<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla
