#include "meshla/grid.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <limits>

#include "dist/grid_state.hpp"
#include "dist/memory_check.hpp"
#include "dist/outboxes.hpp"
#include "dist/threads.hpp"
#include "node_kernels/backends.hpp"
#include "src/fail.hpp"
#include "src/log.hpp"
#include "src/machine.hpp"

namespace meshla {
namespace {

std::string or_from_environment(const std::string& given, const char* variable,
                                const char* otherwise) {
  if (!given.empty()) return given;
  const char* const value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

Communicator checked_duplicate(MPI_Comm comm) {
  int initialized = 0;
  MPI_Initialized(&initialized);
  require(initialized != 0, "call MPI_Init before making a grid");
  require(comm != MPI_COMM_NULL, "a grid cannot be made on MPI_COMM_NULL");
  return Communicator::duplicate(comm);
}

GridShape checked_shape(const GridOptions& options, int ranks) {
  const GridShape shape = options.shape.value_or(GridShape::for_matrix(ranks, 1, 1));
  require(shape.rows > 0 && shape.cols > 0, "a grid cannot be {}x{}", shape.rows, shape.cols);
  const Index needed = Index{shape.rows} * shape.cols;
  if (needed != ranks) {
    fail(needed > ranks ? Error::Kind::resource : Error::Kind::input,
         "a {}x{} grid needs {} ranks, not {}", shape.rows, shape.cols, needed, ranks);
  }
  return shape;
}

bool has_positive_sizes(const Tuning& tuning) {
  for (const SizeByOrder* sizes : {&tuning.block, &tuning.qr_panel}) {
    const auto positive = [](SizeByOrder::Step step) { return step.size > 0; };
    if (sizes->steps.empty() || !std::all_of(sizes->steps.begin(), sizes->steps.end(), positive)) {
      return false;
    }
  }
  return std::min({tuning.widest_panel, tuning.window, tuning.one_rank_order,
                   tuning.one_panel_order, tuning.gathered_leaf, tuning.least_shared_panel,
                   tuning.qr_row_block, tuning.qr_gram_tallness, tuning.cached_tile}) > 0;
}

/// Open MPI and MPICH both have this function. It is looked up, since the MPI that runs need not be
/// the one that was built against.
bool mpi_takes_cuda_memory() {
  auto* const query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  return query != nullptr && query() == 1;
}

/// The ranks of a node that name the same pool draw on the same memory.
void require_in_pool(const GridState& grid, int pool, double bytes, std::string_view purpose,
                     const std::function<std::size_t()>& available_bytes) {
  struct Need {
    int pool;
    double bytes;
  };
  // Panels, packed operands, MPI's buffers and page tables come on top of what a caller counts, and
  // a system that overcommits would kill the rank for them.
  constexpr double spare_for_each_rank = 0x1p24;
  double needed = 0;
  double spare = 0;
  for (const Need& need : grid.node().all_gather(Need{pool, bytes})) {
    if (need.pool != pool) continue;
    needed += need.bytes;
    spare += spare_for_each_rank;
  }
  grid.all_or_none([&] {
    const double available = std::max(0.0, static_cast<double>(available_bytes()) * 0.99 - spare);
    if (needed <= available) return;
    fail(Error::Kind::resource, "{} needs {} of memory on one node, and {} is available", purpose,
         machine::describe_bytes(needed), machine::describe_bytes(available));
  });
}

}  // namespace

GridShape GridShape::for_matrix(int ranks, Index m, Index n) {
  // The bytes that a rank receives, with a panel's own work weighing against many process rows.
  const double tallness = m >= 8 * n && n > 0 ? static_cast<double>(m) / static_cast<double>(n) : 1;
  const auto cost = [&](int height) { return tallness / height + 1.5 * height / ranks; };
  int best = 1;
  for (int height = 2; height <= ranks; ++height) {
    if (ranks % height == 0 && cost(height) < cost(best)) best = height;
  }
  return {best, ranks / best};
}

GridState::GridState(MPI_Comm comm, const GridOptions& options)
    : all_(checked_duplicate(comm)),
      shape_(checked_shape(options, all_.size())),
      node_(all_.split_by_node()),
      over_rows_(all_.split(all_.rank() % shape_.cols, all_.rank())),
      over_cols_(all_.split(all_.rank() / shape_.cols, all_.rank())),
      alone_(Communicator::duplicate(MPI_COMM_SELF)),
      threads_(options.threads != 0 ? options.threads : default_threads(node_)),
      progress_(options.progress),
      backend_(options.custom_backend) {
  all_or_none([&] {
    require(threads_ >= 1 && threads_ <= 4096, "threads must be from 1 to 4096, not {}", threads_);
    config_ = or_from_environment(options.config, "MESHLA_CONFIG", "");
    if (!backend_) {
      backend_ =
          make_backend(or_from_environment(options.backend, "MESHLA_BACKEND", "host"),
                       {threads_, node_.rank(), config_, all_.rank() == 0 ? options.trace : ""});
    }
    tuning_ = options.tuning ? *options.tuning : load_tuning(backend_->name(), config_);
    if (!options.trace.empty() && !backend_->take_modelled()) timeline_.start(options.trace);
    require(has_positive_sizes(tuning_), "each size in the tuning table must be at least 1");
  });
  const bool offered =
      tuning_.device_messages && backend_->has_cuda_memory() && mpi_takes_cuda_memory();
  const bool mpi_accessible =
      all_.all_reduced<Index>(Reduce::min, offered ? 1 : 0) == 1 || backend_->host_accessible();
  const auto lane_on = [&](Queue& queue) {
    return std::make_unique<Lane>(Lane{queue, backend_->host_accessible(), mpi_accessible});
  };
  lane_ = lane_on(backend_->queue());
  if (&backend_->priority_queue() != &backend_->queue()) {
    priority_lane_ = lane_on(backend_->priority_queue());
  }
  reserve(0);
  if (all_.rank() == 0) {
    logger().debug("grid {}x{}, backend {}, {} threads on rank 0", shape_.rows, shape_.cols,
                   backend_->name(), threads_);
  }
}

GridState::~GridState() = default;

const Communicator& GridState::along(Over over) const {
  return over == Over::grid_rows ? over_rows_ : over == Over::grid_cols ? over_cols_ : alone_;
}

void GridState::reserve(Index bytes) {
  if (bytes <= reserved_) return;
  // Each temporary is aligned, and an exchange has one for each peer.
  const Index padding = (Index{1} << 16) + 1024 * Index{all_.size()};
  const auto total = static_cast<std::size_t>(
      standing_pieces * piece_size() * Index{sizeof(std::complex<double>)} + padding + bytes);
  std::vector<Lane*> lanes{lane_.get()};
  if (priority_lane_) lanes.push_back(priority_lane_.get());

  // The old arenas stay until every rank has new ones, so that a refusal leaves the grid usable.
  std::vector<std::pair<Arena, Arena>> arenas(lanes.size());
  all_or_none([&] {
    for (auto& [scratch, staging] : arenas) {
      scratch = Arena(backend_->allocate(total), total);
      if (backend_->host_accessible() || all_.size() == 1) continue;
      staging = Arena(backend_->allocate_staging(total), total);
    }
  });
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    lanes[i]->queue.finish();
    std::tie(lanes[i]->scratch, lanes[i]->staging) = std::move(arenas[i]);
  }
  reserved_ = bytes;
}

SharedRing* GridState::shared_ring(Over over, Index bytes) {
  const bool direct = backend_->host_accessible() && !priority_lane_;
  if (!direct || along(over).size() == 1 || bytes > tuning_.shared_panel_bytes) return nullptr;
  auto& ring = rings_[over == Over::grid_rows ? 0 : 1];
  if (!ring || (*ring && (*ring)->slot_bytes() < bytes))
    ring = SharedRing::make(along(over), bytes);
  return ring->get();
}

Outboxes* GridState::outboxes(Index bytes) {
  const bool direct = backend_->host_accessible() && !priority_lane_;
  if (!direct || node_.size() == 1 || tuning_.shared_panel_bytes == 1) return nullptr;
  if (!outboxes_ || (*outboxes_ && (*outboxes_)->bytes() < bytes)) {
    outboxes_.reset();
    outboxes_ = Outboxes::make(all_, node_, bytes);
  }
  return outboxes_->get();
}

void GridState::report_progress(std::string_view task, double fraction) const {
  if (progress_) progress_(task, fraction);
}

Grid::Grid(MPI_Comm comm, const GridOptions& options)
    : state_(std::make_shared<GridState>(comm, options)) {}

GridShape Grid::shape() const { return state_->shape(); }
int Grid::size() const { return state_->all().size(); }
int Grid::rank() const { return state_->all().rank(); }
int Grid::row() const { return state_->along(Over::grid_rows).rank(); }
int Grid::col() const { return state_->along(Over::grid_cols).rank(); }
int Grid::threads() const { return state_->threads(); }
MPI_Comm Grid::comm() const { return state_->all().handle(); }
Backend& Grid::backend() const { return state_->backend(); }
const Tuning& Grid::tuning() const { return state_->tuning(); }
const std::string& Grid::config() const { return state_->config(); }

void Grid::all_or_none(const std::function<void()>& step) const { state_->all_or_none(step); }

std::optional<Modelled> Grid::take_modelled() const {
  const std::optional<Modelled> own = backend().take_modelled();
  if (!own) return own;
  Modelled all;
  for (const Modelled& one : state_->all().all_gather(*own)) {
    all = {std::max(all.seconds, one.seconds), std::max(all.launches, one.launches),
           std::max(all.ldm_peak_bytes, one.ldm_peak_bytes), all.dma_bytes + one.dma_bytes,
           all.rma_bytes + one.rma_bytes};
  }
  return all;
}

void Grid::require_memory(double bytes, std::string_view purpose) const {
  require_in_pool(*state_, backend().memory_pool(), bytes, purpose,
                  [&] { return backend().available_memory(); });
}

void require_host_memory(const Grid& grid, double bytes, std::string_view purpose) {
  require_in_pool(grid.state(), 0, bytes, purpose, machine::available_memory);
}

}  // namespace meshla
