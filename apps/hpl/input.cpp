#include "apps/hpl/input.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <sstream>

#include "src/formats/line_scanner.hpp"

namespace meshla::hpl {
namespace {

using formats::excerpt;
using formats::fail_at;

constexpr Index longest_list = 20;
constexpr Index largest_value = std::numeric_limits<int>::max();

/// Whether `word` is one number, but for punctuation after it that cannot change its meaning.
template <class Number>
bool read_number(std::string_view word, Number& value) {
  const char* const end = word.data() + word.size();
  const auto parsed = std::from_chars(word.data() + (word.starts_with('+') ? 1 : 0), end, value);
  const std::string_view rest(parsed.ptr, end);
  return parsed.ec == std::errc{} && (rest.empty() || rest == "," || rest.starts_with('#'));
}

/// A line means what its position says, and only its first words count.
class Lines {
 public:
  explicit Lines(std::string_view text) : text_{std::string(text)} {}

  Lines& next() {
    std::string line;
    require(!std::getline(text_, line).fail(), "it has {} of the 31 lines of an HPL.dat", number_);
    ++number_;
    words_ = std::istringstream(line);
    return *this;
  }

  std::string optional_word() {
    std::string found;
    words_ >> found;
    return found;
  }

  std::string word(std::string_view what) {
    std::string found = optional_word();
    if (found.empty()) fail_at(number_, "{} is missing (blank lines count)", what);
    return found;
  }

  Index size(std::string_view what, Index least, Index most = largest_value) {
    const std::string text = word(what);
    Index value = 0;
    if (read_number(text, value) && least <= value && value <= most) return value;
    fail_at(number_, "{} is {}, but must be a whole number from {} to {}", what, excerpt(text),
            least, most);
  }

  double real(std::string_view what) {
    const std::string text = word(what);
    double value = 0;
    if (read_number(text, value) && std::isfinite(value)) return value;
    fail_at(number_, "{} is {}, but must be a number such as 16.0", what, excerpt(text));
  }

  /// Real files rely on any other word standing for 0, as in "file" for the device.
  Index code(std::string_view what) { return std::strtol(word(what).c_str(), nullptr, 10); }

  Index choice(std::string_view what, Index last, Index otherwise) {
    const Index value = code(what);
    return 0 <= value && value <= last ? value : otherwise;
  }

  Index next_count(std::string_view what) {
    return next().size(fmt::format("the number of {}s", what), 1, longest_list);
  }

  std::vector<Index> next_sizes(std::string_view what, Index count, Index least) {
    return next_list(what, count, [&](std::string_view which) { return size(which, least); });
  }

  /// A count, and that many values on the line after it.
  std::vector<Index> counted_sizes(std::string_view what, Index least) {
    return next_sizes(what, next_count(what), least);
  }
  std::vector<Index> counted_choices(std::string_view what, Index last, Index otherwise) {
    return next_list(what, next_count(what),
                     [&](std::string_view which) { return choice(which, last, otherwise); });
  }

 private:
  template <class Read>
  std::vector<Index> next_list(std::string_view what, Index count, const Read& read) {
    next();
    std::vector<Index> values;
    for (Index i = 1; i <= count; ++i) {
      values.push_back(
          read(count == 1 ? std::string(what) : fmt::format("{} {} of {}", what, i, count)));
    }
    return values;
  }

  std::istringstream text_;
  std::istringstream words_;
  Index number_ = 0;
};

std::vector<GridShape> read_grids(Lines& lines) {
  const Index count = lines.next_count("grid");
  const std::vector<Index> rows = lines.next_sizes("P", count, 1);
  const std::vector<Index> cols = lines.next_sizes("Q", count, 1);
  std::vector<GridShape> grids;
  for (Index i = 0; i < count; ++i) {
    grids.push_back({static_cast<int>(rows[i]), static_cast<int>(cols[i])});
  }
  return grids;
}

Variants read_variants(Lines& lines) {
  Variants variants;
  variants.pfacts = lines.counted_choices("PFACT", 2, 2);
  variants.nbmins = lines.counted_sizes("NBMIN", 1);
  variants.ndivs = lines.counted_sizes("NDIV", 2);
  variants.rfacts = lines.counted_choices("RFACT", 2, 2);
  variants.bcasts = lines.counted_choices("BCAST", 5, 1);
  variants.depths = lines.counted_sizes("DEPTH", 0);
  variants.swap = lines.next().choice("SWAP", 2, 1);
  variants.swap_threshold = std::max<Index>(lines.next().code("the swapping threshold"), 0);
  variants.l1_transposed = lines.next().code("the form of L1") != 1;
  variants.u_transposed = lines.next().code("the form of U") != 1;
  variants.equilibration = lines.next().code("the equilibration") != 0;
  const Index alignment = lines.next().code("the alignment");
  variants.alignment = alignment > 0 ? alignment : 4;
  return variants;
}

}  // namespace

Index Variants::count() const {
  return static_cast<Index>(pfacts.size() * nbmins.size() * ndivs.size() * rfacts.size() *
                            bcasts.size() * depths.size());
}

std::string Variants::label(Index index) const {
  const auto take_digit = [&](const std::vector<Index>& values) {
    const Index value = values[index % std::ssize(values)];
    index /= std::ssize(values);
    return value;
  };
  constexpr std::string_view letters = "LCR";
  const Index ndiv = take_digit(ndivs);
  const Index nbmin = take_digit(nbmins);
  const char pfact = letters[take_digit(pfacts)];
  const char rfact = letters[take_digit(rfacts)];
  const Index bcast = take_digit(bcasts);
  return fmt::format("{}{}{}{}{}{}", take_digit(depths), bcast, rfact, ndiv, pfact, nbmin);
}

Input parse_input(std::string_view text) {
  Lines lines(text);
  Input input;
  input.output_file = lines.next().next().next().optional_word();
  const Index device = lines.next().code("the output device");
  input.device = device == 6   ? Device::standard_output
                 : device == 7 ? Device::standard_error
                               : Device::file;
  input.orders = lines.counted_sizes("N", 0);
  input.blocks = lines.counted_sizes("NB", 1);
  input.mapping = lines.next().code("PMAP") == 1 ? Mapping::column_major : Mapping::row_major;
  input.grids = read_grids(lines);
  input.threshold = lines.next().real("the threshold");
  input.variants = read_variants(lines);
  if (input.device == Device::file && input.output_file.empty()) {
    fail_at(3, "the name of the output file is missing");
  }
  return input;
}

std::string format_input(Index order, Index block, GridShape grid, std::string_view remark) {
  return fmt::format(R"(HPL input from meshla-hpl --suggest
{}
HPL.out      output file, unless the next line is 6 or 7
6            output device: 6 standard output, 7 standard error, else the file
1            number of Ns
{:<12} Ns, the orders of the matrices
1            number of NBs
{:<12} NBs, the block sizes
0            PMAP, from ranks to the grid: 0 row-major, 1 column-major
1            number of grids
{:<12} Ps, the rows of the grids
{:<12} Qs, the columns of the grids
16.0         threshold of the residual
1            number of PFACTs (meshla uses no line from here on)
2            PFACTs
1            number of NBMINs
4            NBMINs
1            number of NDIVs
2            NDIVs
1            number of RFACTs
1            RFACTs
1            number of BCASTs
1            BCASTs
1            number of DEPTHs
1            DEPTHs
2            SWAP
64           swapping threshold
0            form of L1
0            form of U
1            equilibration
8            alignment
)",
                     remark, order, block, grid.rows, grid.cols);
}

int grid_rank(Mapping mapping, GridShape grid, int rank) {
  return mapping == Mapping::row_major ? rank : rank % grid.rows * grid.cols + rank / grid.rows;
}

}  // namespace meshla::hpl
