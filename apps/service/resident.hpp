#pragma once

#include <memory>
#include <span>

#include "apps/service/catalog.hpp"
#include "apps/service/job.hpp"

namespace meshla::service {

/// A matrix with its factors or its preconditioner, of any scalar type. Calls are collective.
class Resident {
 public:
  static std::unique_ptr<Resident> load(const cli::Context& context, const Grid& grid,
                                        const cli::Plan& plan, io::SharedReader& reader);

  virtual ~Resident() = default;

  /// About its factorization.
  virtual const Report& report() const = 0;
  virtual cli::Record describe() const = 0;
  /// On all ranks together.
  virtual Index bytes_held() const = 0;

  /// Solves for all the jobs at once, and finishes each. One that fails does not harm the others.
  virtual void solve(std::span<Job> jobs, const Catalog& catalog) = 0;
};

}  // namespace meshla::service
