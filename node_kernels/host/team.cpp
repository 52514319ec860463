#include "node_kernels/host/team.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "src/fail.hpp"
#include "src/machine.hpp"

namespace meshla::host {

Memory allocate(std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const bool huge = bytes >= huge_page / 4;
  const std::size_t alignment = huge ? huge_page : 128;
  const std::size_t padded = (bytes / alignment + 1) * alignment;
  void* const start = padded > bytes ? std::aligned_alloc(alignment, padded) : nullptr;
  if (start == nullptr) {
    fail(Error::Kind::resource, "cannot allocate {}",
         machine::describe_bytes(static_cast<double>(bytes)));
  }
  if (huge) madvise(start, padded, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [](std::byte* p) { std::free(p); }};
}

Team::Team(int threads) {
  constexpr std::size_t total = std::size_t{4} << 20;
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
