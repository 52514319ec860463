#include "tests/support/guarded_array.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

namespace meshla::test {
namespace {

/// Wider than any SIMD vector or register tile.
constexpr Index margin = 128;

}  // namespace

template <class T>
GuardedArray<T>::GuardedArray(Backend& backend, Queue& queue, const Dense& contents, Index padding,
                              Wide guard)
    : queue_(&queue), guard_(narrow<T>(guard)) {
  const Index ld = std::max<Index>(contents.rows() + padding, 1);
  const Index first = margin + padding;
  const Index size = first + ld * (contents.cols() + 1) + margin;
  std::vector<T> entries(static_cast<std::size_t>(size), guard_);
  for (Index j = 0; j < contents.cols(); ++j) {
    for (Index i = 0; i < contents.rows(); ++i) {
      entries[first + i + j * ld] = narrow<T>(contents(i, j));
    }
  }

  memory_ = backend.allocate(entries.size() * sizeof(T));
  with_guards_ = {reinterpret_cast<T*>(memory_.get()), size, 1};
  view_ = {with_guards_.data() + first, contents.rows(), contents.cols(), ld};
  queue.upload({entries.data(), size, 1}, with_guards_);
}

template <class T>
Dense GuardedArray<T>::read() const {
  std::vector<T> entries(static_cast<std::size_t>(with_guards_.size()));
  queue_->download(with_guards_, View<T>(entries.data(), with_guards_.size(), 1));

  const Index first = view_.data() - with_guards_.data();
  Dense contents(view_.rows(), view_.cols());
  for (Index j = 0; j < contents.cols(); ++j) {
    for (Index i = 0; i < contents.rows(); ++i) {
      contents(i, j) = Wide(std::exchange(entries[first + i + j * view_.ld()], guard_));
    }
  }

  const auto changed = std::find_if(entries.begin(), entries.end(), [&](const T& x) {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a guard may be a NaN.
    return std::memcmp(&x, &guard_, sizeof(T)) != 0;
  });
  EXPECT_TRUE(changed == entries.end())
      << "a guard was overwritten, at offset " << changed - entries.begin() - first << " of "
      << view_.rows() << " x " << view_.cols() << " with leading dimension " << view_.ld();
  return contents;
}

#define INSTANTIATE(T) template class GuardedArray<T>;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)
INSTANTIATE(Index)

}  // namespace meshla::test
