#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "meshla/scalar.hpp"

namespace meshla {

/// A size that depends on the order of the matrix.
struct SizeByOrder {
  struct Step {
    Index from_order = 0;
    Index size = 0;
  };
  std::vector<Step> steps;

  Index operator()(Index order) const;
};

/// Block sizes and crossovers of one backend. configs/tuning.toml has each one's meaning and value.
struct Tuning {
  SizeByOrder block;
  SizeByOrder qr_panel;
  Index widest_panel = 0;
  Index window = 0;
  Index one_block_order = 0;
  Index one_rank_order = 0;
  Index one_panel_order = 0;
  Index gathered_rows = 0;
  Index gathered_leaf = 0;
  Index least_shared_panel = 0;
  Index qr_row_block = 0;
  Index qr_gram_tallness = 0;
  Index cached_tile = 0;
  Index shared_panel_bytes = 0;
  bool keep_distributed = false;
  bool device_messages = false;
};

/// The built-in table for `backend`, overridden by the keys of the TOML file at `config_path`, if
/// one is named. Throws an input error for a key that is unknown or out of range.
Tuning load_tuning(std::string_view backend, const std::string& config_path = {});

}  // namespace meshla
