#pragma once

#include <complex>
#include <string>
#include <utility>
#include <vector>

#include "meshla/scalar.hpp"

namespace meshla::cli {

/// One of the four scalar types, chosen at run time.
struct ScalarType {
  bool is_complex = false;
  bool is_single = false;

  std::string name() const {
    return std::string(is_complex ? "complex-" : "") + (is_single ? "float" : "double");
  }
  std::size_t bytes() const {
    return (is_complex ? 2 : 1) * (is_single ? sizeof(float) : sizeof(double));
  }
};

/// For Flags::choice.
inline std::vector<std::pair<std::string, ScalarType>> scalar_types() {
  std::vector<std::pair<std::string, ScalarType>> types;
  for (const ScalarType type :
       {ScalarType{false, false}, {false, true}, {true, false}, {true, true}}) {
    types.emplace_back(type.name(), type);
  }
  return types;
}

/// Calls `run`, such as `[&]<Scalar T>() { ... }`, with the type chosen.
template <class Run>
auto with_scalar_type(ScalarType type, Run run) {
  if (type.is_complex) {
    return type.is_single ? run.template operator()<std::complex<float>>()
                          : run.template operator()<std::complex<double>>();
  }
  return type.is_single ? run.template operator()<float>() : run.template operator()<double>();
}

}  // namespace meshla::cli
