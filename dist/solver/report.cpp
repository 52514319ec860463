#include "dist/solver/report.hpp"

#include <array>

#include "dist/grid_state.hpp"
#include "src/log.hpp"
#include "src/machine.hpp"

namespace meshla {

std::string_view to_string(Method method) {
  constexpr std::array names{"auto", "lu", "cholesky", "qr", "cg", "gmres", "bicgstab"};
  return names.at(static_cast<std::size_t>(method));
}

std::string_view to_string(Preconditioner preconditioner) {
  constexpr std::array names{"auto", "none", "jacobi", "ilu"};
  return names.at(static_cast<std::size_t>(preconditioner));
}

std::string_view to_string(Status status) {
  constexpr std::array names{"ok",        "singular",   "not_positive_definite", "rank_deficient",
                             "breakdown", "inaccurate", "not_converged"};
  return names.at(static_cast<std::size_t>(status));
}

double seconds_since(double start, const Grid& grid) {
  return grid.state().all().all_reduced(Reduce::max, MPI_Wtime() - start);
}

std::vector<std::string> fallbacks_after(const Report& failed) {
  std::string method(to_string(failed.method));
  if (failed.preconditioner.value_or(Preconditioner::none) != Preconditioner::none) {
    method += fmt::format(" with {}", to_string(*failed.preconditioner));
  }
  if (failed.mixed_precision) method += " in single precision";
  std::vector<std::string> fallbacks = failed.fallbacks;
  fallbacks.push_back(fmt::format("{}: {}", method, failed.message));
  logger().info("giving up {}", fallbacks.back());
  return fallbacks;
}

std::string no_room_for(std::string_view method, double bytes, double spare_bytes) {
  return fmt::format("; {} would need {} more, and the memory limit leaves {}", method,
                     machine::describe_bytes(bytes),
                     machine::describe_bytes(std::max(spare_bytes, 0.0)));
}

}  // namespace meshla
