#include "apps/bench/problem.hpp"

#include <fmt/format.h>

namespace meshla::bench {

std::string to_text(GridShape shape) { return fmt::format("{}x{}", shape.rows, shape.cols); }

std::string suffix_for(cli::ScalarType type) {
  return type.is_complex || type.is_single ? fmt::format(" {}", type.name()) : "";
}

bool Problem::factors_a() const {
  const Basis basis = traits().basis;
  return basis != Basis::none && basis != Basis::triangle && !traits().takes_factors;
}

Method Problem::method() const {
  const Basis basis = traits().basis;
  return basis == Basis::qr ? Method::qr : basis == Basis::cholesky ? Method::cholesky : Method::lu;
}

bool Problem::is_offered_by(Interface interface) const {
  const bool is_whole_solve = traits().job == Job::solution && factors_a();
  switch (interface) {
    case Interface::api:
      return true;
    case Interface::drop_in:
      return !is_mixed;
    case Interface::solver:
      // In mixed precision, the API is the solver.
      return (is_whole_solve && !is_mixed) || routine == Routine::getrs;
    case Interface::cli:
      return is_whole_solve || routine == Routine::tran;
    case Interface::service:
      return is_whole_solve || routine == Routine::getrs;
  }
  return false;
}

bool Problem::is_offered_by_any(const std::vector<Interface>& interfaces) const {
  return std::any_of(interfaces.begin(), interfaces.end(),
                     [&](Interface interface) { return is_offered_by(interface); });
}

double Problem::work() const {
  const auto shorter = static_cast<double>(std::min(m, n));
  const double area = static_cast<double>(m) * static_cast<double>(n);
  const auto count = static_cast<double>(k);
  const double lu = area * shorter - shorter * shorter * shorter / 3;
  const double triangular_solve = shorter * shorter * count;
  const double reflections = 4 * area * count - 2 * triangular_solve;

  const Basis basis = traits().basis;
  const double factoring = basis == Basis::lu ? lu : basis == Basis::qr ? 2 * lu : lu / 2;
  const double triangles = basis == Basis::triangle ? 1 : 2;
  double real = factors_a() ? factoring : 0;
  switch (traits().job) {
    case Job::factors:
      break;
    case Job::solution:
      real += basis == Basis::qr ? reflections + triangular_solve : triangles * triangular_solve;
      break;
    case Job::inverse:
      real = triangles * factoring;
      break;
    case Job::q:
      real = factoring;
      break;
    case Job::product_with_q:
      real = reflections;
      break;
    case Job::product:
      real = 2 * area * count;
      break;
    case Job::hermitian_product:
      real = area * count;
      break;
    case Job::copy:
      return 2 * area * static_cast<double>(type.bytes());
  }
  return type.is_complex ? 4 * real : real;
}

std::string Problem::label() const {
  std::string text = fmt::format("{}{} {}x{}", is_panel ? "panel " : "", name_of(routine), m, n);
  if (k > 1 && k != n) text += fmt::format(" k {}", k);
  if (routine == Routine::gemr2d) {
    text +=
        from.shape == to.shape ? fmt::format(" to nb {}", to.block) : " to " + to_text(to.shape);
  }
  if (is_mixed) text += " mixed";
  return text + suffix_for(type);
}

Problem Problem::halved() const {
  Problem half = *this;
  for (Index* size : {&half.m, &half.n, &half.k}) *size = ceil_div(*size, 2);
  return half;
}

}  // namespace meshla::bench
