#include "src/array.hpp"

#include <sys/mman.h>

namespace meshla {
namespace {

constexpr std::size_t mapped_from = std::size_t{128} << 10;
/// From here on, a last huge page that is barely used hardly counts.
constexpr std::size_t huge_from = std::size_t{16} << 20;

}  // namespace

void* allocate_array(std::size_t bytes) {
  if (bytes < mapped_from) return ::operator new(bytes);
  void* const first =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (first == MAP_FAILED) throw std::bad_alloc();
  if (bytes >= huge_from) madvise(first, bytes, MADV_HUGEPAGE);
  return first;
}

void free_array(void* first, std::size_t bytes) noexcept {
  if (bytes < mapped_from) return ::operator delete(first);
  munmap(first, bytes);
}

}  // namespace meshla
