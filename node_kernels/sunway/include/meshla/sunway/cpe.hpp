#pragma once

#include <cstddef>

#include "meshla/sunway/local.hpp"

namespace meshla::sunway {

inline constexpr int mesh_side = 8;
inline constexpr int mesh_size = mesh_side * mesh_side;

/// The CPEs that a broadcast or a barrier covers: the caller's row or column, or all.
enum class Scope { row, column, mesh };

/// The source line of a call, for error messages.
struct Where {
  const char* file = "";
  int line = 0;

  static constexpr Where here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

/// A reply counter. CPEs that make theirs in the same order can name each other's.
struct Counter {
  int index = -1;
};

class Core;

/// One compute core, as its kernel sees it. A mistake in any call ends the launch with an error.
///
/// A transfer only starts something. It raises a counter by one when it is complete, and its
/// buffers are out of bounds until that counter has been waited for. The scratchpad's side is
/// contiguous.
class Cpe {
 public:
  explicit Cpe(Core& core, int id) : core_(core), id_(id) {}

  int id() const { return id_; }
  int row() const { return id_ / mesh_side; }
  int col() const { return id_ % mesh_side; }

  /// Lasts until the kernel returns. Its contents start undefined.
  template <class T>
  Local<T> allocate(Index rows, Index cols = 1, Where where = Where::here()) {
    const Range buffer = allocate_bytes(rows, cols, sizeof(T), where);
    return {buffer.begin, rows, cols, std::max<Index>(rows, 1), buffer};
  }

  /// An array that only the broadcasts of `scope` may write. It takes LDM on each CPE as any other
  /// does, but the emulator keeps one copy for the scope, which saves most of a broadcast's wall
  /// time.
  template <class T>
  Local<T> allocate_replica(Scope scope, Index rows, Index cols = 1, Where where = Where::here()) {
    const Local<T> array = allocate<T>(rows, cols, where);
    replicate(scope, array.buffer_);
    return array;
  }

  /// Starts at zero.
  Counter counter(Where where = Where::here());

  /// The entries, checked now against pending transfers. Take a view again after each transfer,
  /// wait or barrier. Work through these views is not charged to modelled time: that is what Tiles
  /// does.
  template <class T>
  View<const T> read(const Local<T>& a, Where where = Where::here()) {
    expose();
    return view(a, false, where);
  }
  template <class T>
  View<T> write(const Local<T>& a, Where where = Where::here()) {
    expose();
    return view(a, true, where);
  }

  /// DMA between main memory, where each column of the view is one block, and the scratchpad.
  template <class T>
  void dma_get(Input<T> from, const Local<T>& to, Counter done, Where where = Where::here()) {
    dma(true, blocks_of(from), to.region(), done, where);
  }
  template <class T>
  void dma_put(const Local<T>& from, Given<View<T>> to, Counter done, Where where = Where::here()) {
    dma(false, blocks_of<T>(to), from.region(), done, where);
  }

  /// RMA. `here` is raised on this CPE, and `there` on the other, which must wait for it too.
  template <class T>
  void rma_put(const Local<T>& from, int peer, const Local<T>& to, Counter here, Counter there,
               Where where = Where::here()) {
    rma(false, peer, from.region(), to.region(), here, there, where);
  }
  template <class T>
  void rma_get(int peer, const Local<T>& from, const Local<T>& to, Counter here, Counter there,
               Where where = Where::here()) {
    rma(true, peer, from.region(), to.region(), here, there, where);
  }

  /// A put to each CPE of the scope, this one included. `from` and `to` may be the same array.
  template <class T>
  void broadcast(Scope scope, const Local<T>& from, const Local<T>& to, Counter here, Counter there,
                 Where where = Where::here()) {
    broadcast_bytes(scope, from.region(), to.region(), here, there, where);
  }

  /// Waits until the counter reaches `value`, which must count every transfer that can raise it by
  /// then: otherwise nothing says which of them are complete.
  void wait(Counter counter, Index value, Where where = Where::here());
  /// Waits for `count` transfers more than the last wait did.
  void wait_more(Counter counter, Index count, Where where = Where::here());
  /// Waits for all that this CPE has started on a counter that no other CPE raises.
  void wait_all(Counter counter, Where where = Where::here());
  void reset(Counter counter, Where where = Where::here());

  void barrier(Scope scope, Where where = Where::here());

 private:
  template <Scalar>
  friend class Tiles;

  template <class T>
  static View<std::byte> blocks_of(View<const T> a) {
    constexpr Index size = sizeof(T);
    return {reinterpret_cast<std::byte*>(const_cast<T*>(a.data())), a.rows() * size, a.cols(),
            a.ld() * size};
  }

  template <class T>
  View<T> view(const Local<T>& a, bool writing, Where where) {
    return {reinterpret_cast<T*>(take(a.region(), writing, where)), a.rows(), a.cols(), a.ld()};
  }

  void expose();
  Range allocate_bytes(Index rows, Index cols, Index size, Where where);
  void replicate(Scope scope, Range buffer);
  std::byte* take(const Region& region, bool writing, Where where);
  void dma(bool get, View<std::byte> memory, const Region& local, Counter done, Where where);
  void rma(bool get, int peer, const Region& from, const Region& to, Counter here, Counter there,
           Where where);
  void broadcast_bytes(Scope scope, const Region& from, const Region& to, Counter here,
                       Counter there, Where where);

  Core& core_;
  int id_;
};

}  // namespace meshla::sunway
