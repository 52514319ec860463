#pragma once

#include <list>
#include <map>
#include <memory>

#include "apps/service/doorbell.hpp"
#include "apps/service/resident.hpp"

namespace meshla::service {

/// Each rank's part of the service: it holds the matrices, and runs rank 0's jobs in their order.
class Worker {
 public:
  /// `grid` is the first of the grids, of which there is one for each shape that a matrix calls
  /// for.
  Worker(cli::Context& context, const Grid& grid, Catalog& catalog, bool share_memory);

  /// Collective. Only rank 0 gives jobs: one, or several solves with one matrix. The others sleep
  /// until it does. False if it gives none, which ends the service.
  bool run(std::vector<Job> jobs);

 private:
  struct Held {
    std::unique_ptr<Resident> matrix;
    Index bytes = 0;
  };

  void share(std::vector<Job>& jobs) const;
  Outcome load(Job& job);
  void solve(std::span<Job> jobs, Held& held);
  cli::Record enter(const std::string& name, const Held& held);
  const Grid& grid_for(const cli::Plan& plan);

  cli::Context& context_;
  Catalog& catalog_;
  Doorbell doorbell_;
  std::list<Grid> grids_;
  std::map<std::string, Held> held_;
};

}  // namespace meshla::service
