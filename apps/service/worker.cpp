#include "apps/service/worker.hpp"

#include <array>

#include "dist/io/read.hpp"

namespace meshla::service {
namespace {

/// What the other ranks must know of a batch of jobs.
struct Order {
  std::size_t count = 0;
  Task task = Task::load;
  std::array<char, Limits::name_length + 1> name{};
  cli::SolveSettings settings{};
};
static_assert(std::is_trivially_copyable_v<Order>);

}  // namespace

Worker::Worker(cli::Context& context, const Grid& grid, Catalog& catalog, bool share_memory)
    : context_(context), catalog_(catalog), doorbell_(context.comm(), share_memory), grids_{grid} {}

bool Worker::run(std::vector<Job> jobs) {
  share(jobs);
  if (jobs.empty()) return false;
  Job& first = jobs.front();
  const auto found = held_.find(first.name);
  if (first.task == Task::load) {
    first.finish(load(first));
  } else if (found == held_.end()) {
    for (Job& job : jobs) job.finish(no_such_matrix(job.name));
  } else if (first.task == Task::solve) {
    solve(jobs, found->second);
  } else {
    held_.erase(found);
    catalog_.erase(first.name);
    first.finish({HttpCode::ok, cli::Record().add("status", "ok").add("name", first.name)});
  }
  return true;
}

void Worker::share(std::vector<Job>& jobs) const {
  Order order{.count = jobs.size()};
  if (!jobs.empty()) {
    order.task = jobs.front().task;
    order.settings = jobs.front().settings;
    jobs.front().name.copy(order.name.data(), Limits::name_length);
  }
  doorbell_.broadcast(std::as_writable_bytes(std::span(&order, 1)));
  while (jobs.size() < order.count) jobs.push_back({order.task, order.name.data(), order.settings});
}

Outcome Worker::load(Job& job) {
  try {
    io::SharedReader reader(grids_.front().state(), [&] { return job.body.open(); });
    const cli::Plan plan = cli::make_plan(io::describe(reader.header()), job.settings);
    catalog_.require_room_for_matrix(job.name, plan.bytes());
    Held held{Resident::load(context_, grid_for(plan), plan, reader)};
    if (!held.matrix->report().ok()) return {HttpCode::unprocessable, held.matrix->describe()};
    held.bytes = held.matrix->bytes_held();
    catalog_.require_room_for_matrix(job.name, static_cast<double>(held.bytes));
    return {HttpCode::ok, enter(job.name, held_[job.name] = std::move(held))};
  } catch (const Error& error) {
    return failure(error);
  }
}

// A solve that falls back to another method leaves that one's factors for the next.
void Worker::solve(std::span<Job> jobs, Held& held) {
  const Method method = held.matrix->report().method;
  held.matrix->solve(jobs, catalog_);
  const Index bytes = std::exchange(held.bytes, held.matrix->bytes_held());
  if (bytes != held.bytes || method != held.matrix->report().method) enter(jobs.front().name, held);
}

cli::Record Worker::enter(const std::string& name, const Held& held) {
  cli::Record description = held.matrix->describe();
  description.add("name", name).add("bytes", held.bytes);
  catalog_.set(name, description, held.bytes);
  return description;
}

const Grid& Worker::grid_for(const cli::Plan& plan) {
  GridOptions options = cli::grid_options_for(context_, plan);
  for (const Grid& grid : grids_) {
    if (grid.shape() == options.shape) return grid;
  }
  options.progress = nullptr;
  return grids_.emplace_back(context_.comm(), options);
}

}  // namespace meshla::service
