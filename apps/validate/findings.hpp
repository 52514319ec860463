#pragma once

#include <string>
#include <vector>

#include "apps/cli/context.hpp"

namespace meshla::validate {

/// What a check was made on.
struct Subject {
  std::string op{};
  /// Such as "tall 401x150".
  std::string matrix{};
  std::string type{};
  /// "tuned" or "distributed", or empty where both are meant.
  std::string schedule{};
  /// What else tells runs apart, such as the triangle.
  std::string variant{};
};

struct Finding {
  Subject subject;
  std::string check;
  double residual = 0;
  /// The same measure, of ScaLAPACK's own result.
  double reference_residual = 0;
  double bound = 0;
  bool passed = false;
  /// Of meshla's work since the finding before.
  std::optional<Modelled> modelled{};
};

/// Collects findings. Programs get each as a record; people get a table that shows, for each check
/// on each matrix, the run that came closest to its bound, and then every failure.
class Findings {
 public:
  explicit Findings(cli::Context& context) : context_(context) {}

  void add(const Finding& finding);
  /// Says, once, why some checks do not apply.
  void skip(const Subject& subject, const std::string& reason);

  bool empty() const { return findings_.empty(); }
  bool passed() const;
  void print_table() const;

 private:
  cli::Context& context_;
  std::vector<Finding> findings_;
  std::vector<std::string> skips_;
};

}  // namespace meshla::validate
