#pragma once

#include <string>

#include "dist/communicator.hpp"
#include "meshla/error.hpp"

namespace meshla::io {

/// Runs `step` on rank 0 alone, and throws its error on every rank. For calls that have no grid
/// yet.
template <class Step>
void on_root(const Communicator& comm, Step step) {
  Error::Kind kind = Error::Kind::input;
  std::string message;
  try {
    if (comm.rank() == 0) step();
  } catch (const Error& error) {
    kind = error.kind();
    message = error.what();
  } catch (const std::exception& error) {
    kind = Error::Kind::resource;
    message = error.what();
  }
  comm.broadcast(message, 0);
  if (message.empty()) return;
  comm.broadcast(std::span(&kind, 1), 0);
  throw Error(kind, message);
}

}  // namespace meshla::io
