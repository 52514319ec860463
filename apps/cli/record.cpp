#include "apps/cli/record.hpp"

#include <nlohmann/json.hpp>

namespace meshla::cli {

// Found by nlohmann-json, which makes nested records work.
void to_json(nlohmann::ordered_json& json, const Record& record) {
  json = nlohmann::ordered_json::object();
  for (const auto& field : record.fields()) {
    std::visit([&](const auto& value) { json[field.first] = value; }, field.second);
  }
}

std::string Record::to_json() const {
  constexpr bool ascii_only = true;
  return nlohmann::ordered_json(*this).dump(-1, ' ', ascii_only,
                                            nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace meshla::cli
