#pragma once

#include "meshla/backend.hpp"
#include "node_kernels/host/team.hpp"
#include "node_kernels/sunway/kernels/layout.hpp"

namespace meshla::sunway {

/// A matrix in main memory whose columns start on DMA lines.
template <class T>
class Workspace {
 public:
  Workspace(Index rows, Index cols)
      : ld_(round_up(std::max<Index>(rows, 1), line_length<T>)),
        memory_(host::allocate(ld_ * cols * sizeof(T))),
        view_(reinterpret_cast<T*>(memory_.get()), rows, cols, ld_) {}

  View<T> view() const { return view_; }

 private:
  Index ld_;
  Memory memory_;
  View<T> view_;
};

}  // namespace meshla::sunway
