#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace meshla {

void* allocate_array(std::size_t bytes);
void free_array(void* first, std::size_t bytes) noexcept;

template <class T>
struct ArrayAllocator {
  using value_type = T;

  ArrayAllocator() = default;
  template <class Other>
  explicit ArrayAllocator(const ArrayAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_array(count * sizeof(T))); }
  void deallocate(T* first, std::size_t count) { free_array(first, count * sizeof(T)); }

  template <class Element>
  void construct(Element* place) {
    new (place) Element;
  }

  friend bool operator==(ArrayAllocator, ArrayAllocator) = default;
};

/// A vector for bulk data. Growing it sets no values, a large one lies in huge pages, and its
/// memory goes back to the system as soon as it is freed, which malloc does not promise.
template <class T>
using Array = std::vector<T, ArrayAllocator<T>>;

template <class T>
double bytes_of(const Array<T>& array) {
  return static_cast<double>(array.size()) * sizeof(T);
}

}  // namespace meshla
