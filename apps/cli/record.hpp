#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "meshla/scalar.hpp"

namespace meshla::cli {

/// One result for programs to read: a JSON object, with its keys in the order given.
class Record {
 public:
  using Value =
      std::variant<bool, Index, double, std::string, std::vector<std::string>, std::vector<Record>>;

  Record& add(std::string key, Value value) {
    fields_.emplace_back(std::move(key), std::move(value));
    return *this;
  }

  const std::vector<std::pair<std::string, Value>>& fields() const { return fields_; }

  /// One line of ASCII, valid for any text. Numbers that are not finite become null.
  std::string to_json() const;

 private:
  std::vector<std::pair<std::string, Value>> fields_;
};

}  // namespace meshla::cli
