#pragma once

#include <mpi.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "meshla/backend.hpp"
#include "meshla/error.hpp"
#include "meshla/tuning.hpp"

namespace meshla {

struct GridShape {
  int rows = 1;
  int cols = 1;

  /// The shape that suits an m x n matrix: nearly square, or one column for a tall matrix.
  static GridShape for_matrix(int ranks, Index m, Index n);
  friend bool operator==(GridShape, GridShape) = default;
};

/// Must be the same on all ranks.
struct GridOptions {
  /// Default: the shape for a square matrix.
  std::optional<GridShape> shape{};
  /// Default: MESHLA_BACKEND, or else "host".
  std::string backend{};
  /// Default: OMP_NUM_THREADS, or else the allowed cores divided by the ranks that share them.
  int threads = 0;
  /// A TOML file that overrides tuning keys. Default: MESHLA_CONFIG, or else none.
  std::string config{};
  /// A file for a timeline: of rank 0's processors on a backend that models time, and otherwise of
  /// all ranks, which write_trace writes.
  std::string trace{};
  /// In place of `backend`: a backend of the caller's own making.
  std::shared_ptr<Backend> custom_backend{};
  /// In place of `config`: the whole table.
  std::optional<Tuning> tuning{};
  /// Hears, on every rank, what share of a factorization's work is done.
  std::function<void(std::string_view task, double fraction)> progress{};
};

class GridState;

/// The ranks of a communicator as rows x cols, with rank = row * cols + col, and each one's
/// backend. Copies share one grid, which one thread may use at a time. It talks on a duplicate of
/// the communicator. Making a grid is collective, as is every call that takes a grid or a matrix.
class Grid {
 public:
  explicit Grid(MPI_Comm comm, const GridOptions& options = {});

  GridShape shape() const;
  int size() const;
  int rank() const;
  int row() const;
  int col() const;
  int threads() const;
  MPI_Comm comm() const;
  Backend& backend() const;
  const Tuning& tuning() const;
  /// The TOML file in use, if any.
  const std::string& config() const;

  /// Runs `step`, which must not communicate, on each rank. If it throws on any, every rank throws
  /// the error of the lowest such rank.
  void all_or_none(const std::function<void()>& step) const;

  /// Throws a resource error, which names `purpose` and the bytes needed and available, unless each
  /// node has the backend memory for the `bytes` of all its ranks.
  void require_memory(double bytes, std::string_view purpose) const;

  /// For the work since the last call, if the backend emulates a machine: the largest time,
  /// launches and scratchpad use of any rank, and the bytes of all. Messages between ranks are not
  /// modelled.
  std::optional<Modelled> take_modelled() const;

  /// For the library's own use.
  GridState& state() const { return *state_; }

  friend bool operator==(const Grid&, const Grid&) = default;

 private:
  std::shared_ptr<GridState> state_;
};

}  // namespace meshla
