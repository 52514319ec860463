#pragma once

#include <string>

#include "meshla/backend.hpp"

// Memory that processes of one user on one node map together. Each call yields nothing if the
// system has none to give.
namespace meshla::shared_memory {

/// Zeros, with all pages in place, so that a later write cannot fail.
Memory create(const std::string& name, std::size_t bytes);
Memory open(const std::string& name, std::size_t bytes);
/// The memory lasts until its last mapping ends.
void forget(const std::string& name);

}  // namespace meshla::shared_memory
