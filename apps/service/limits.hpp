#pragma once

#include <chrono>

#include "meshla/scalar.hpp"

namespace meshla::service {

struct Limits {
  /// Bytes in the body of one request.
  Index body = Index{16} << 30;
  /// Requests that are being received, waiting or running.
  Index queue = 64;
  /// Bytes of matrices and factors, on all ranks together. Negative until it is chosen.
  Index memory = -1;
  /// Bytes of a body that are received before the ranks start on it.
  Index spool = Index{256} << 20;
  /// Seconds that a client may stall in the middle of a request.
  Index timeout = 10;

  /// Small matrices cost more than their entries.
  static constexpr Index matrices = 10000;
  static constexpr std::size_t name_length = 64;

  std::chrono::seconds patience() const { return std::chrono::seconds(timeout); }
};

}  // namespace meshla::service
