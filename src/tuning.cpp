#include "meshla/tuning.hpp"

#include <filesystem>
#include <map>

#include "built_in_tuning.hpp"
#include "src/config.hpp"
#include "src/fail.hpp"

namespace meshla {
namespace {

/// Reads the values of one file, and names its lines in errors.
class Reader {
 public:
  explicit Reader(std::string_view file) : file_(file) {}

  void read(const toml::table& table, Tuning& tuning) const {
    static const std::map<std::string_view, std::pair<Index Tuning::*, Index>> sizes{
        {"widest_panel", {&Tuning::widest_panel, 4096}},
        {"window", {&Tuning::window, 1 << 20}},
        {"one_block_order", {&Tuning::one_block_order, 4096}},
        {"gathered_rows", {&Tuning::gathered_rows, largest}},
        {"one_rank_order", {&Tuning::one_rank_order, 4096}},
        {"one_panel_order", {&Tuning::one_panel_order, largest}},
        {"gathered_leaf", {&Tuning::gathered_leaf, 4096}},
        {"shared_panel_bytes", {&Tuning::shared_panel_bytes, largest}},
        {"least_shared_panel", {&Tuning::least_shared_panel, 4096}},
        {"cached_tile", {&Tuning::cached_tile, largest}},
        {"qr_gram_tallness", {&Tuning::qr_gram_tallness, largest}},
        {"qr_row_block", {&Tuning::qr_row_block, largest}}};
    for (const auto& [key, value] : table) {
      if (key == "block" || key == "qr_panel") {
        (key == "block" ? tuning.block : tuning.qr_panel) = steps(key, value);
      } else if (key == "keep_distributed" || key == "device_messages") {
        check(value.is_boolean(), key, value, "must be true or false");
        (key == "keep_distributed" ? tuning.keep_distributed : tuning.device_messages) =
            value.value_or(false);
      } else {
        const auto size = sizes.find(key.str());
        check(size != sizes.end(), key, value, "is not a tuning key");
        tuning.*size->second.first = integer(key, value, 1, size->second.second);
      }
    }
  }

  void check(bool condition, std::string_view key, const toml::node& value,
             std::string_view complaint) const {
    require(condition, "{}:{}: '{}' {}", file_, value.source().begin.line, key, complaint);
  }

 private:
  static constexpr Index largest = Index{1} << 31;

  Index integer(std::string_view key, const toml::node& value, Index least, Index most) const {
    const Index number = value.value_exact<Index>().value_or(-1);
    check(least <= number && number <= most, key, value,
          fmt::format("needs a whole number from {} to {}", least, most));
    return number;
  }

  SizeByOrder steps(std::string_view key, const toml::node& value) const {
    if (!value.is_array()) return {{{0, integer(key, value, 1, largest)}}};
    SizeByOrder sizes;
    for (const toml::node& step : *value.as_array()) {
      const toml::array* const pair = step.as_array();
      check(pair != nullptr && pair->size() == 2, key, step, "needs pairs [order, size]");
      const Index least = sizes.steps.empty() ? 0 : sizes.steps.back().from_order + 1;
      sizes.steps.push_back(
          {integer(key, (*pair)[0], least, largest), integer(key, (*pair)[1], 1, largest)});
    }
    check(!sizes.steps.empty(), key, value, "needs at least one pair [order, size]");
    return sizes;
  }

  std::string_view file_;
};

}  // namespace

toml::table parse_config(const std::string& path) {
  std::error_code ignored;
  require(!std::filesystem::is_directory(path, ignored), "{}: is a folder, not a TOML file", path);
  try {
    return toml::parse_file(path);
  } catch (const toml::parse_error& error) {
    const auto line = error.source().begin.line;
    fail(Error::Kind::input, "{}{}: {}", path, line > 0 ? fmt::format(":{}", line) : "",
         error.description());
  }
}

Index SizeByOrder::operator()(Index order) const {
  Index size = steps.at(0).size;
  for (const Step& step : steps) {
    if (step.from_order <= order) size = step.size;
  }
  return size;
}

Tuning load_tuning(std::string_view backend, const std::string& config_path) {
  static const toml::table built_in = toml::parse(built_in_tuning);
  // A backend of the caller's own making is tuned as the host is.
  const std::string_view name = built_in.contains(backend) ? backend : "host";
  Tuning tuning;
  Reader("tuning.toml").read(*built_in[name].as_table(), tuning);
  if (config_path.empty()) return tuning;

  const Reader reader(config_path);
  for (const auto& [key, table] : parse_config(config_path)) {
    // A backend reads its own model.
    if (key == "sunway_model" && table.is_table()) continue;
    reader.check(table.is_table() && built_in.contains(key), key, table,
                 "is not a backend's table; tuning keys go under a line such as [host]");
    Tuning unused;
    reader.read(*table.as_table(), key == name ? tuning : unused);
  }
  return tuning;
}

}  // namespace meshla
