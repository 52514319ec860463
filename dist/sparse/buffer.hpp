#pragma once

#include <algorithm>
#include <span>

#include "meshla/backend.hpp"
#include "meshla/sparse_kernels.hpp"
#include "meshla/vector.hpp"
#include "src/array.hpp"

namespace meshla {

/// The width in which an ensemble of this many samples is stored. Vectors are padded with zeros.
inline Index padded_width(Index samples) {
  return *std::lower_bound(ensemble_widths.begin(), ensemble_widths.end(), samples);
}

/// A rank's share of a vector, with its padding, as one column.
template <class Element>
View<Element> flat(View<Element> local) {
  return {local.data(), local.ld() * local.cols(), 1};
}

/// Does not wait for the queue.
template <Scalar T>
void set_to_zero(Vector<T>& x) {
  x.grid().backend().queue().template kernels<T>().fill(0, flat(x.local()), {});
}

/// A contiguous array in backend memory.
template <class Element>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Backend& backend, Index size)
      : memory_(backend.allocate(static_cast<std::size_t>(size) * sizeof(Element))), size_(size) {}

  Element* data() const { return reinterpret_cast<Element*>(memory_.get()); }
  View<Element> view() const { return {data(), size_, 1}; }
  /// Some items of `width` elements each.
  View<Element> items(Range range, Index width) const {
    return view().row_block({range.begin * width, range.end * width});
  }
  double bytes() const { return static_cast<double>(size_) * sizeof(Element); }

 private:
  Memory memory_;
  Index size_ = 0;
};

/// Lets the host read a contiguous array in backend memory: in place if it can, or else in `spare`.
template <class Element>
Element* on_host(Backend& backend, Element* data, Index size,
                 Array<std::remove_const_t<Element>>& spare) {
  if (backend.host_accessible()) {
    backend.queue().finish();
    return data;
  }
  spare.resize(size);
  backend.queue().download({data, size, 1}, View(spare.data(), size, 1));
  return spare.data();
}

/// Makes what the host wrote to the result of `on_host` count.
template <class Element>
void write_back(Backend& backend, const Element* host, Element* data, Index size) {
  if (host != data) backend.queue().upload({host, size, 1}, View(data, size, 1));
}

}  // namespace meshla
