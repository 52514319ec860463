#pragma once

#include <cstring>

#include "meshla/backend.hpp"
#include "node_kernels/host/team.hpp"
#include "src/machine.hpp"

namespace meshla::host {

/// A backend in host memory that is its own queue. It runs each call before it returns, so there is
/// never anything to wait for.
class SynchronousBackend : public Backend, protected Queue {
 public:
  bool host_accessible() const override { return true; }
  Memory allocate(std::size_t bytes) override { return host::allocate(bytes); }
  Memory allocate_staging(std::size_t bytes) override { return host::allocate(bytes); }
  bool try_resize(Memory& block, std::size_t bytes) override {
    return host::try_resize(block, bytes);
  }
  std::size_t available_memory() const override { return machine::available_memory(); }
  int memory_pool() const override { return 0; }
  Queue& queue() override { return *this; }
  Queue& priority_queue() override { return *this; }

 private:
  void wait_for(Queue& /*other*/) override {}
  void finish() override {}

  void upload_bytes(View<const std::byte> from, View<std::byte> to) override {
    for (Index j = 0; j < to.cols(); ++j) {
      std::memcpy(to.column(j), from.column(j), static_cast<std::size_t>(to.rows()));
    }
  }
  void download_bytes(View<const std::byte> from, View<std::byte> to) override {
    upload_bytes(from, to);
  }
};

}  // namespace meshla::host
