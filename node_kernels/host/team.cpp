#include "node_kernels/host/team.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <tuple>

#include "src/fail.hpp"
#include "src/machine.hpp"

namespace meshla::host {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;
/// From this size on, malloc too would map pages anew for each block.
constexpr std::size_t smallest_mapping = std::size_t{32} << 20;

struct Unmap {
  std::size_t bytes;
  void operator()(std::byte* start) const { munmap(start, bytes); }
};

/// Whole huge pages that belong to no heap, so that the system can move them. Null if it refuses.
void* map_pages(std::size_t bytes) {
  std::size_t room = bytes + huge_page;
  void* const first =
      mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (first == MAP_FAILED) return nullptr;
  void* start = first;
  std::align(huge_page, bytes, start, room);
  if (start != first) munmap(first, bytes + huge_page - room);
  munmap(static_cast<std::byte*>(start) + bytes, room - bytes);
  return start;
}

}  // namespace

Memory allocate(std::size_t bytes) {
  const bool huge = bytes >= huge_page / 4;
  const bool mapped = bytes >= smallest_mapping;
  const std::size_t alignment = huge ? huge_page : 128;
  const std::size_t padded = (bytes / alignment + 1) * alignment;
  void* start = nullptr;
  if (bytes <= PTRDIFF_MAX)
    start = mapped ? map_pages(padded) : std::aligned_alloc(alignment, padded);
  if (start == nullptr) {
    fail(Error::Kind::resource, "cannot allocate {}",
         machine::describe_bytes(static_cast<double>(bytes)));
  }
  if (huge) madvise(start, padded, MADV_HUGEPAGE);
  if (mapped) return {static_cast<std::byte*>(start), Unmap{padded}};
  return {static_cast<std::byte*>(start), [](std::byte* p) { std::free(p); }};
}

bool try_resize(Memory& block, std::size_t bytes) {
  auto* const mapping = block.get_deleter().target<Unmap>();
  if (mapping == nullptr) return false;
  const std::size_t padded = (bytes / huge_page + 1) * huge_page;
  void* const start = mremap(block.get(), mapping->bytes, padded, MREMAP_MAYMOVE);
  if (start == MAP_FAILED) return false;
  mapping->bytes = padded;
  std::ignore = block.release();
  block.reset(static_cast<std::byte*>(start));
  return true;
}

Team::Team(int threads) {
  constexpr std::size_t total = std::size_t{2} << 20;
  // Half of the cache, since b and c pass through it too.
  const auto left =
      static_cast<std::size_t>(std::clamp(sysconf(_SC_LEVEL2_CACHE_SIZE) / 2, 1L << 17, 1L << 19));
  memory_ = allocate(total * static_cast<std::size_t>(threads));
  for (std::size_t thread = 0; thread < static_cast<std::size_t>(threads); ++thread) {
    const std::span<std::byte> own(memory_.get() + thread * total, total);
    spaces_.push_back({own.first(left), own.subspan(left)});
  }
}

}  // namespace meshla::host
