#include "meshla/sunway/cpe.hpp"

#include <fmt/format.h>

#include "node_kernels/sunway/emulator/core.hpp"

namespace meshla::sunway {

Range Cpe::allocate_bytes(Index rows, Index cols, Index size, Where where) {
  if (rows < 0 || cols < 0) core_.fail(where, fmt::format("cannot allocate {} x {}", rows, cols));
  // As a double, since the product may be past any integer.
  return core_.allocate(static_cast<double>(rows) * cols * size, where);
}

void Cpe::replicate(Scope scope, Range buffer) { core_.replicate(scope, buffer); }

Counter Cpe::counter(Where where) { return core_.make_counter(where); }

void Cpe::expose() { core_.expose(); }

std::byte* Cpe::take(const Region& region, bool writing, Where where) {
  return core_.take(region, writing, where);
}

void Cpe::dma(bool get, View<std::byte> memory, const Region& local, Counter done, Where where) {
  core_.dma(get, memory, local, done, where);
}

void Cpe::rma(bool get, int peer, const Region& from, const Region& to, Counter here, Counter there,
              Where where) {
  if (peer < 0 || peer >= mesh_size) core_.fail(where, fmt::format("there is no CPE {}", peer));
  if (get) return core_.fetch(peer, from, to, here, there, where);
  core_.send("rma_put", only(peer), from, to, here, there, where);
}

void Cpe::broadcast_bytes(Scope scope, const Region& from, const Region& to, Counter here,
                          Counter there, Where where) {
  core_.send("broadcast", members(scope, id_), from, to, here, there, where);
}

void Cpe::wait(Counter counter, Index value, Where where) { core_.wait(counter, value, where); }

void Cpe::wait_more(Counter counter, Index count, Where where) {
  core_.wait(counter, core_.count(counter, where).value + count, where);
}

void Cpe::wait_all(Counter counter, Where where) {
  wait_more(counter, core_.count(counter, where).pending, where);
}

void Cpe::reset(Counter counter, Where where) { core_.reset(counter, where); }

void Cpe::barrier(Scope scope, Where where) { core_.barrier(scope, where); }

}  // namespace meshla::sunway
