#pragma once

#include <stdexcept>
#include <string>

namespace meshla {

/// What the library throws. A collective call throws the same error on every rank, or on none.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    numerical,  ///< The matrix does not allow what was asked, such as a solve when it is singular.
    input,      ///< Bad arguments or a bad file.
    resource,   ///< The machine lacks something: memory, a device, ranks, disk space.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace meshla
