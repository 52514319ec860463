#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "meshla/grid.hpp"

namespace meshla::hpl {

enum class Device { standard_output, standard_error, file };
enum class Mapping { row_major, column_major };

/// Lines 14 to 31, with HPL's names and codes. They tune HPL's own algorithm, so here they only
/// label the results.
struct Variants {
  std::vector<Index> pfacts;
  std::vector<Index> nbmins;
  std::vector<Index> ndivs;
  std::vector<Index> rfacts;
  std::vector<Index> bcasts;
  std::vector<Index> depths;
  Index swap = 0;
  Index swap_threshold = 0;
  bool l1_transposed = true;
  bool u_transposed = true;
  bool equilibration = true;
  Index alignment = 0;

  Index count() const;
  /// The label of combination `index` in HPL's order of tests, such as "11C2R4".
  std::string label(Index index) const;
};

/// What an HPL.dat asks for: a test for each grid, order, block size and variant.
struct Input {
  std::string output_file;
  Device device = Device::standard_output;
  std::vector<Index> orders;
  std::vector<Index> blocks;
  Mapping mapping = Mapping::row_major;
  std::vector<GridShape> grids;
  double threshold = 0;
  Variants variants;

  bool is_checked() const { return threshold > 0; }
};

/// Reads as HPL does, except that it throws an input error, which names the line, where HPL would
/// take a size from a word that is no whole number.
Input parse_input(std::string_view text);

/// An HPL.dat for one test, which HPL reads too. `remark` is its second line.
std::string format_input(Index order, Index block, GridShape grid, std::string_view remark);

/// The rank in a Grid, which is row-major, of the job's rank `rank` among the first P x Q.
int grid_rank(Mapping mapping, GridShape grid, int rank);

}  // namespace meshla::hpl
