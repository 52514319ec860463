#include "src/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace meshla::shared_memory {
namespace {

Memory map(const std::string& name, int flags, std::size_t bytes) {
  const int file = shm_open(name.c_str(), O_RDWR | flags, 0600);
  if (file < 0) return {};
  const bool backed = posix_fallocate(file, 0, static_cast<off_t>(bytes)) == 0;
  void* const start =
      backed ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0)
             : MAP_FAILED;
  close(file);
  if (start == MAP_FAILED) return {};
  return {static_cast<std::byte*>(start), [bytes](std::byte* mapped) { munmap(mapped, bytes); }};
}

}  // namespace

Memory create(const std::string& name, std::size_t bytes) {
  return map(name, O_CREAT | O_EXCL, bytes);
}
Memory open(const std::string& name, std::size_t bytes) { return map(name, 0, bytes); }
void forget(const std::string& name) { shm_unlink(name.c_str()); }

}  // namespace meshla::shared_memory
