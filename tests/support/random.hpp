#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "tests/support/dense.hpp"

namespace meshla::test {

/// One of the four scalar types, as a value, so that most of a test is compiled only once.
struct ScalarType {
  bool is_complex = false;
  bool is_single = false;

  double epsilon() const { return is_single ? meshla::epsilon<float> : meshla::epsilon<double>; }
  /// For a sum of `terms` products of numbers near 1.
  double tolerance(Index terms) const { return 4 * static_cast<double>(terms + 8) * epsilon(); }
  /// A power of two whose square overflows: near 1e200, or 1e30.
  double huge() const { return is_single ? 0x1p100 : 0x1p664; }
  /// A power of two whose reciprocal overflows: near 1e-310, or 1e-40.
  double subnormal() const { return is_single ? 0x1p-133 : 0x1p-1030; }

  /// The nearest value of this type.
  Wide round(Wide value) const;

  /// Calls `body<T>()`.
  template <class Body>
  void dispatch(const Body& body) const {
    if (is_complex) {
      is_single ? body.template operator()<std::complex<float>>()
                : body.template operator()<std::complex<double>>();
    } else {
      is_single ? body.template operator()<float>() : body.template operator()<double>();
    }
  }
};

/// Inputs that are the same on every rank and in every run. MESHLA_TEST_SEED picks other ones.
class Random {
 public:
  explicit Random(std::uint64_t seed, ScalarType type = {});

  ScalarType type() const { return type_; }

  /// Both ends included.
  Index between(Index lowest, Index highest);
  bool one_in(Index count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// Up to `largest`, and now and then 0 or 1.
  Index size(Index largest);
  Op op() { return pick({Op::none, Op::transpose, Op::adjoint}); }
  Side side() { return pick({Side::left, Side::right}); }
  Uplo uplo() { return pick({Uplo::lower, Uplo::upper}); }
  Triangle triangle() { return {uplo(), op(), pick({Diagonal::stored, Diagonal::unit})}; }
  /// Everything, a triangle, the diagonal or another band.
  Mask band();

  /// Each part in [-1, 1].
  Wide entry();
  /// An alpha or a beta: often 0, 1 or -1.
  Wide factor();
  Dense matrix(Index rows, Index cols);
  /// Small whole numbers, whose sums and products are exact.
  Dense integers(Index rows, Index cols);
  /// It and its triangles are well conditioned, and it needs no pivoting.
  Dense dominant(Index rows, Index cols);
  /// Triangular and well conditioned, with a positive diagonal.
  Dense cholesky_factor(Uplo uplo, Index order);
  /// Interchanges among `rows` rows, each with a row that is not above it.
  std::vector<Index> pivots(Index steps, Index rows);

 private:
  std::uint64_t next();

  std::uint64_t state_;
  ScalarType type_;
};

/// Calls `body` with a source of inputs for each of the four types.
void for_each_type(std::uint64_t seed, const std::function<void(Random&)>& body);

std::string describe_case(const char* names, std::initializer_list<double> values);

template <class... Values>
std::string describe_case(const char* names, Values... values) {
  return describe_case(names, {static_cast<double>(values)...});
}

}  // namespace meshla::test

/// Adds these numbers and enumerators, with their names, to the failures in this scope.
#define MESHLA_TRACE(...) SCOPED_TRACE(::meshla::test::describe_case(#__VA_ARGS__, __VA_ARGS__))
