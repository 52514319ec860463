#include "apps/cli/progress.hpp"

int main() {
  meshla::cli::ProgressLine(std::chrono::hours(1)).set("short task", 0.5);
  meshla::cli::ProgressLine(std::chrono::seconds(0)).set("long task", 0.5);
}
