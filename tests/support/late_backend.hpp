#pragma once

#include <memory>

#include "meshla/backend.hpp"

namespace meshla::test {

/// The host backend, made as awkward as the interface allows a device to be. Touching its memory
/// from the host is a segmentation fault, and its two queues do nothing until something waits for
/// them, so a missing wait gives a wrong result. A kernel throws if given other memory.
std::shared_ptr<Backend> make_late_backend(bool as_cuda = false);

/// The real memory that an address of that backend stands for. Other addresses stay as they are.
void* behind(const Backend& late, const void* address);

}  // namespace meshla::test
