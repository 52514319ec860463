#pragma once

#include <toml++/toml.h>

#include <string>

namespace meshla {

/// Reads the file of --config. Throws an input error that names the line of a fault.
toml::table parse_config(const std::string& path);

}  // namespace meshla
