#pragma once

#include <cstddef>

// Counts messages for usage_by_rank.
namespace meshla::traffic {

void count_sent(std::size_t bytes);
void count_received(std::size_t bytes);

}  // namespace meshla::traffic
