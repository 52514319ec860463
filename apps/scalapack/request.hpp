#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "apps/scalapack/blacs.hpp"

namespace meshla::scalapack {

/// ScaLAPACK's array descriptor, from its usual 9 entries or from the 11 that the PBLAS take too.
struct Descriptor {
  explicit Descriptor(const int* entries);

  struct Direction {
    int size = 0;
    int first_block = 0;
    int block = 0;
    int source = 0;
  };
  int type = 0;
  int context = -1;
  Direction rows;
  Direction cols;
  int ld = 0;
};

/// The rows, or the columns, of the submatrix that an argument names.
struct Extent {
  Axis axis = Axis::replicated(0);
  /// Its first index in the whole matrix and in this rank's array, counting from 0.
  Index first = 0;
  Index first_local = 0;
  /// How far into a block it starts, ScaLAPACK's IROFF or ICOFF.
  Index offset = 0;

  Index block() const { return axis.block(); }
  /// This rank's share, had the submatrix started at its block's edge: MP0 or NQ0.
  Index padded_local_size() const;
};

struct Submatrix {
  Extent rows;
  Extent cols;
  Index ld = 1;

  /// What the square factorizations ask for: square blocks, and a start at the corner of one.
  bool is_on_square_blocks() const {
    return rows.offset == 0 && cols.offset == 0 && rows.block() == cols.block();
  }
};

/// Whether two extents start alike within equal blocks.
inline bool in_step(const Extent& a, const Extent& b) {
  return a.offset == b.offset && a.block() == b.block();
}
/// And on the same process.
inline bool lined_up(const Extent& a, const Extent& b) {
  return in_step(a, b) && a.axis.owner(0) == b.axis.owner(0);
}

/// Checks the arguments of one call. Whatever ScaLAPACK would refuse is left to it, so that the
/// caller gets its very message and INFO, and so are layouts that meshla has no axis for.
class Request {
 public:
  enum class Family { lapack, pblas };

  explicit Request(int context, Family family = Family::lapack);
  explicit Request(const int* descriptor, Family family = Family::lapack)
      : Request(descriptor[1], family) {}

  void require(bool condition) { acceptable_ = acceptable_ && condition; }
  /// An argument that must be the same on all ranks.
  void note(Index value) {
    fingerprint_ = (fingerprint_ ^ static_cast<std::uint64_t>(value)) * 0x9E3779B97F4A7C15;
  }

  /// The argument in upper case, which must be one of `choices`.
  char letter(char given, std::string_view choices);
  Uplo uplo(char given) { return letter(given, "LU") == 'L' ? Uplo::lower : Uplo::upper; }
  Side side(char given) { return letter(given, "LR") == 'L' ? Side::left : Side::right; }
  Diagonal diagonal(char given) {
    return letter(given, "NU") == 'N' ? Diagonal::stored : Diagonal::unit;
  }
  Op op(char given, std::string_view choices = "NTC");

  /// The m x n entries from (i, j), which count from 1, in the context of the call.
  Submatrix submatrix(int m, int n, int i, int j, const int* descriptor);
  /// The same in a context of its own, or nothing on a rank outside that.
  std::optional<Submatrix> foreign_submatrix(int m, int n, int i, int j, const int* descriptor);

  struct Workspace {
    Index given;
    Index needed;
  };
  /// meshla uses none of it, but holds callers to ScaLAPACK's sizes. Returns whether this is a
  /// query.
  bool workspace(std::initializer_list<Workspace> arrays);

  /// Whether the arguments so far pass on this rank.
  bool acceptable() const { return acceptable_; }

  /// Whether meshla serves the call. The ranks of the grid decide together.
  bool accepted();

  /// A zero on the diagonal, of which all ranks hear as they decide. That saves a message.
  void note_zero(Index column) { first_zero_ = std::min(first_zero_, column); }

  /// For an accepted call.
  std::optional<Index> first_zero() const {
    return first_zero_ != Breakdown::none ? std::optional(first_zero_) : std::nullopt;
  }
  const Grid& grid() const { return *grid_; }
  GridShape shape() const { return {place_.row.processes, place_.col.processes}; }
  const Place& place() const { return place_; }

 private:
  Submatrix locate(int m, int n, int i, int j, const Descriptor& descriptor, const Place& place);

  int context_;
  Family family_;
  Place place_;
  bool in_grid_ = false;
  bool acceptable_ = true;
  std::uint64_t fingerprint_ = 1;
  /// Whether one process holds all the submatrices so far, and which.
  bool on_one_process_ = true;
  std::optional<std::pair<int, int>> holder_;
  Index first_zero_ = Breakdown::none;
  const Grid* grid_ = nullptr;
};

}  // namespace meshla::scalapack
