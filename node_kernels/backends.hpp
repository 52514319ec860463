#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "meshla/backend.hpp"

namespace meshla {

/// The backends in this build. One may still fail to start, for want of its device.
std::vector<std::string> backend_names();

/// Throws an input error for an unknown name, and a resource error if the backend cannot start.
std::shared_ptr<Backend> make_backend(std::string_view name, const BackendOptions& options);

}  // namespace meshla
