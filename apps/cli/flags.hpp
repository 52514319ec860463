#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "apps/cli/scalar_type.hpp"

namespace CLI {
class App;
}

namespace meshla::cli {

enum class Presence { optional, required };

/// Binds a command's arguments to its variables, which keep their values if an argument is left
/// out. Names are CLI11's: "-o,--output" is a flag, and a name without dashes is positional. This
/// class keeps CLI11, which is slow to compile, out of the commands.
class Flags {
 public:
  explicit Flags(CLI::App& command) : command_(command) {}

  void text(const std::string& name, std::string& value, const std::string& help,
            Presence presence = Presence::optional);

  /// One or more words.
  void texts(const std::string& name, std::vector<std::string>& values, const std::string& help,
             Presence presence = Presence::optional);

  /// A whole number from `least` to `most`.
  void number(const std::string& name, Index& value, Index least, Index most,
              const std::string& help);

  /// A real number above 0 and below 1.
  void fraction(const std::string& name, std::optional<double>& value, const std::string& help);

  /// A number of bytes, which K, M, G or T multiplies by a power of 1024.
  void bytes(const std::string& name, Index& value, const std::string& help);

  void toggle(const std::string& name, bool& value, const std::string& help);

  /// One of several words, each of which stands for a value.
  template <class T>
  void choice(const std::string& name, T& value,
              const std::vector<std::pair<std::string, std::type_identity_t<T>>>& choices,
              const std::string& help, Presence presence = Presence::optional) {
    std::vector<std::string> words;
    words.reserve(choices.size());
    for (const auto& entry : choices) words.push_back(entry.first);
    pick(name, words, help, presence,
         [&value, choices](std::size_t i) { value = choices[i].second; });
  }

  void scalar_type(ScalarType& value) {
    choice("--type", value, scalar_types(), "Scalar type (default: double)");
  }

 private:
  void pick(const std::string& name, const std::vector<std::string>& words, const std::string& help,
            Presence presence, const std::function<void(std::size_t)>& choose);

  CLI::App& command_;
};

/// Sets the variables that `declare` binds, from pairs such as {"method", "lu"} that come from
/// elsewhere than a command line. Throws an input error for an unknown name or a bad value.
void parse_pairs(const std::vector<std::pair<std::string, std::string>>& pairs,
                 const std::function<void(Flags&)>& declare);

}  // namespace meshla::cli
