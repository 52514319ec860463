#pragma once

#include <array>

#include "node_kernels/sunway/kernels/layout.hpp"

namespace meshla::sunway {

/// A buffer at the same address on all CPEs, and a counter for what arrives in it.
template <class T>
struct Mailbox {
  Local<T> space;
  Counter arrived;
};

/// Room for collective operations, handed out so that a CPE that runs ahead cannot overwrite what
/// another still reads. Mailboxes fill one half of the room and then the other, with a mesh barrier
/// only at the change; so one stays valid while up to `half_bytes` more are opened.
class Mailboxes {
 public:
  Mailboxes(Cpe& cpe, Index half_bytes)
      : cpe_(cpe),
        halves_(cpe.allocate<std::byte>(round_up(half_bytes, 64), 2)),
        sent_(cpe.counter()) {
    for (Counter& counter : counters_) counter = cpe.counter();
  }

  /// Every CPE of the mesh makes the same calls, whether or not it takes part in the operation.
  template <class T>
  Mailbox<T> open(Index capacity) {
    const Index bytes = round_up(capacity * bytes_of<T>, 32);
    if (used_ + bytes > halves_.rows() || opened_ == counters_.size()) {
      close();
      cpe_.barrier(Scope::mesh);
      half_ = 1 - half_;
      used_ = 0;
      opened_ = 0;
    }
    const auto space = halves_.block({used_, used_ + bytes}, {half_, half_ + 1});
    used_ += bytes;
    return {space.template as<T>(capacity), counters_[opened_++]};
  }

  /// The root has written `part` of the mailbox, and now all in its scope have it.
  template <class T>
  void broadcast(Scope scope, bool is_root, const Mailbox<T>& box, const Local<T>& part) {
    if (is_root) cpe_.broadcast(scope, part, part, sent_, box.arrived);
    cpe_.wait_more(box.arrived, 1);
  }

  /// Each of `count` CPEs has written its own `part` of the mailbox, and now the root has them all.
  template <class T>
  void gather(int root, int count, const Mailbox<T>& box, const Local<T>& part) {
    if (cpe_.id() == root) return cpe_.wait_more(box.arrived, count - 1);
    cpe_.rma_put(part, root, part, sent_, box.arrived);
  }

  /// Each of two CPEs gets the other's `out` as its `in`.
  template <class T>
  void exchange(int peer, const Mailbox<T>& box, const Local<T>& out, const Local<T>& in) {
    cpe_.rma_put(out, peer, in, sent_, box.arrived);
    cpe_.wait_more(box.arrived, 1);
  }

  /// Before the kernel returns.
  void close() { cpe_.wait_all(sent_); }

 private:
  Cpe& cpe_;
  Local<std::byte> halves_;
  Counter sent_;
  std::array<Counter, 20> counters_;
  Index half_ = 0;
  Index used_ = 0;
  std::size_t opened_ = 0;
};

}  // namespace meshla::sunway
