#pragma once

#include <optional>
#include <span>
#include <string>

#include "apps/cli/solve_plan.hpp"

// What is said of a solve, for programs and for people.
namespace meshla::cli {

inline constexpr const char* default_rhs = "A times a vector of ones";

struct Result {
  Report report;
  /// |x - 1| in the infinity norm, where b was made for that solution.
  std::optional<double> forward_error{};
  std::optional<Modelled> modelled{};
};

/// The keys that `meshla solve` and the service share.
Record to_record(const Grid& grid, const Plan& plan, const Result& result);

/// The names that the user gave, of which all but the matrices may be empty.
struct SolveFiles {
  std::vector<std::string> matrices;
  std::string rhs;
  std::string output;
  std::string history;
};

/// What `meshla solve` did: one result for each matrix.
struct SolveRun {
  SolveFiles files;
  Plan plan;
  MatrixDescription b;
  bool ensemble = false;
  std::vector<Result> results{};
  bool wrote_output = false;

  Index failures() const;
};

void print_run(Context& context, const Grid& grid, const SolveRun& run);

/// The residuals of each iteration as CSV. The file appears only once it is complete. Collective.
void write_history(const Grid& grid, const SolveRun& run);

}  // namespace meshla::cli
