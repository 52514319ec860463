#include "dist/krylov/gmres.hpp"

#include "dist/krylov/hessenberg.hpp"

namespace meshla {
namespace {

/// Takes from w its parts along the basis, by classical Gram-Schmidt, and returns their lengths.
/// `rest` becomes the norm of what is left. A sample that loses two digits goes through it twice.
template <Scalar T>
std::vector<T> orthogonalize(const Gmres<T>& c, View<const T> basis, T* w, Each<Real<T>>& rest) {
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

}  // namespace

template <Scalar T>
void Gmres<T>::solve(const T* r, T* x, View<T> work) const {
  const Index width = space.width();
  const View<T> spare = work.col_block({0, flexible ? work.cols() / 2 : 1});
  const View<T> basis = work.col_block({spare.cols(), work.cols()});
  const Each<T> squares = space.sweep({}, {{r, r}})[0];
  Each<Real<T>> length = space.each([&](Index s) { return std::sqrt(std::real(squares[s])); });
  Each<HessenbergProblem<T>> problems(length.begin(), length.end());

  Index steps = 0;
  for (const T* next = r; steps + 1 < basis.cols() && cycle.goes_on(); ++steps) {
    const Each<T> unit =
        space.each([&](Index s) { return T{cycle.running(s) ? 1 / length[s] : 0}; });
    space.sweep({{unit, next, space.zero(), basis.column(steps)}});
    T* const w = basis.column(steps + 1);
    multiply(precondition(basis.column(steps), spare.column(flexible ? steps : 0)), w);
    const std::vector<T> parts =
        orthogonalize<T>(*this, basis.col_block({0, steps + 1}), w, length);
    next = w;

    for (Index s = 0; s < width; ++s) {
      if (!cycle.running(s)) continue;
      std::vector<T> column;
      for (Index k = s; k < std::ssize(parts); k += width) column.push_back(parts[k]);
      if (problems[s].add_column(std::move(column), length[s])) {
        cycle.record(s, problems[s].residual());
      } else {
        cycle.break_down(s, "the matrix is singular on the Krylov space, or overflows");
      }
    }
  }

  std::vector<T> coefficients(steps * width);
  for (Index s = 0; s < width; ++s) {
    for (Index k = 0; const T y : problems[s].solution()) coefficients[k++ * width + s] = y;
  }
  space.combine(space.one(), (flexible ? spare : basis).col_block({0, steps}), coefficients, x);
  if (!flexible) space.sweep({space.copy(precondition(x, spare.data()), x)});
}

#define MESHLA_INSTANTIATE(T) template struct Gmres<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla
