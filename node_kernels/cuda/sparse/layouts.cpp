#include "node_kernels/cuda/sparse/layouts.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "node_kernels/common/row_classes.hpp"
#include "node_kernels/cuda/crossovers.hpp"
#include "src/fail.hpp"

namespace meshla::cuda {
namespace {

using Form = SheetForm;
using Rows = std::span<const LocalIndex>;

constexpr int sheet_capacity = Form::strands * Form::widest;
constexpr int strand_bits = std::countr_zero(unsigned{Form::strands});

/// Rows are sorted by length within windows only, which keeps neighbours' shares of x and y close.
template <class Visit>
void for_each_window(const Pattern& pattern, Visit visit) {
  for_each_piece({0, pattern.rows()}, crossover::sorted_rows, [&](Range window) {
    visit(static_cast<LocalIndex>(window.begin), RowClasses(pattern, window));
  });
}

template <class Visit>
void for_each_group(Rows rows, Index size, Visit visit) {
  for_each_piece({0, std::ssize(rows)}, size,
                 [&](Range some) { visit(rows.subspan(some.begin, some.size())); });
}

/// Calls visit(row, entries) for the parts of each row that has more than `most` entries.
template <class Visit>
std::vector<SplitRow> split_long_rows(const Pattern& pattern, Index most, Visit visit) {
  std::vector<SplitRow> split;
  Index parts = 0;
  for (LocalIndex row = 0; row < pattern.rows(); ++row) {
    if (pattern.row(row).size() <= most) continue;
    split.push_back({row, static_cast<int>(ceil_div(pattern.row(row).size(), most)), parts});
    parts += split.back().parts;
    for_each_piece(pattern.row(row), most, [&](Range entries) { visit(row, entries); });
  }
  return split;
}

/// A sheet before it is packed.
struct Draft {
  Form form;
  LocalIndex origin = 0;
  std::array<std::uint16_t, 4 * Form::strands> rows{};
  /// The entry of the pattern at each place of each strand, or -1.
  std::array<std::array<Index, Form::strands>, Form::widest> sources{};

  void start(const Form& new_form, LocalIndex new_origin) {
    form = new_form;
    origin = new_origin;
    std::fill_n(rows.begin(), form.rows(), Form::no_row);
    for (int k = 0; k < form.width; ++k) sources[k].fill(-1);
  }

  /// Rows that follow each other take the same block, in which they read x together.
  static int strand_for(int turn) { return turn % 8 * Form::blocks + turn / 8; }

  /// Deals a row out over its strands, of which the first is the one for `turn`.
  void place_whole(int turn, LocalIndex row, Range entries) {
    for (int part = 0; part < 1 << form.spread; ++part) {
      const int strand = strand_for(turn + part * (Form::strands >> form.spread));
      rows[strand] = row - origin;
      for (Index e = entries.begin + part, k = 0; e < entries.end; e += 1 << form.spread, ++k) {
        sources[k][strand] = e;
      }
    }
  }

  /// Lists a row at `which`, and puts it into a strand from entry k on.
  void place_piece(int which, LocalIndex row, Range entries, int strand, int k) {
    rows[which] = row - origin;
    for (Index e = entries.begin; e < entries.end; ++e) sources[k++][strand] = e;
  }
};

/// Fills sheets from the classes of rows, and shows each to a visitor.
class Drafter {
 public:
  Drafter(const Pattern& pattern, std::function<void(const Draft&)> visit)
      : pattern_(pattern),
        visit_(std::move(visit)),
        width_(pattern.entries() < crossover::narrow_sheet_entries ? crossover::narrow_sheet
                                                                   : crossover::wide_sheet) {}

  std::vector<SplitRow> run() {
    auto split_rows = split_long_rows(pattern_, sheet_capacity, [&](LocalIndex row, Range entries) {
      draft_.start({Form::part, per_strand(entries, strand_bits), strand_bits}, row);
      draft_.place_whole(0, row, entries);
      visit_(draft_);
    });
    for_each_window(pattern_, [&](LocalIndex origin, const RowClasses& classes) {
      origin_ = origin;
      for_each_group(classes.long_rows(), 1, [&](Rows one) {
        if (pattern_.row(one[0]).size() <= sheet_capacity) add_whole(one, strand_bits);
      });
      add_sorted(classes.with_lengths(Form::tile_width, RowClasses::shortest_long - 1));
      add_pieced(classes.with_lengths(1, 1), classes.with_lengths(2, 2),
                 classes.with_lengths(3, 3));
      add_singles(classes.empty_rows(), 0);
    });
    return split_rows;
  }

 private:
  static int per_strand(Range entries, int spread) {
    return static_cast<int>(ceil_div(entries.size(), Index{1} << spread));
  }

  void add_whole(Rows rows, int spread) {
    draft_.start({Form::whole_rows, per_strand(pattern_.row(rows[0]), spread), spread}, origin_);
    for (int r = 0; r < std::ssize(rows); ++r)
      draft_.place_whole(r, rows[r], pattern_.row(rows[r]));
    visit_(draft_);
  }

  /// The longest come first.
  void add_sorted(Rows rows) {
    while (!rows.empty()) {
      const auto strands = static_cast<unsigned>(ceil_div(pattern_.row(rows[0]).size(), width_));
      const auto spread = static_cast<int>(std::bit_width(strands - 1));
      const std::size_t count = std::min<std::size_t>(rows.size(), Form::strands >> spread);
      add_whole(rows.first(count), spread);
      rows = rows.subspan(count);
    }
  }

  /// Rows of one, two and three entries are pieced together as 1 + 3 and 2 + 2.
  void add_pieced(Rows ones, Rows twos, Rows threes) {
    const std::size_t matched = std::min(ones.size(), threes.size());
    add_pairs(ones.first(matched), threes.first(matched), 1);
    add_pairs(twos.subspan(twos.size() / 2), twos.first(twos.size() / 2), 2);
    add_sorted(threes.subspan(matched));
    add_singles(ones.subspan(matched), Form::tile_width);
  }

  /// The last of `firsts` may have no partner.
  void add_pairs(Rows firsts, Rows seconds, int split) {
    for_each_piece({0, std::ssize(firsts)}, Form::strands, [&](Range some) {
      draft_.start({.kind = Form::pairs, .width = Form::tile_width, .split = split}, origin_);
      for (int turn = 0; turn < some.size(); ++turn) {
        const Index i = some.begin + turn;
        const int strand = Draft::strand_for(turn);
        draft_.place_piece(strand, firsts[i], pattern_.row(firsts[i]), strand, 0);
        if (i == std::ssize(seconds)) break;
        draft_.place_piece(Form::strands + strand, seconds[i], pattern_.row(seconds[i]), strand,
                           split);
      }
      visit_(draft_);
    });
  }

  void add_singles(Rows rows, int width) {
    const Form form{Form::singles, width};
    for_each_group(rows, form.rows(), [&](Rows some) {
      draft_.start(form, origin_);
      for (int r = 0; r < std::ssize(some); ++r) {
        draft_.place_piece(r, some[r], pattern_.row(some[r]),
                           Draft::strand_for(r / Form::tile_width), r % Form::tile_width);
      }
      visit_(draft_);
    });
  }

  const Pattern& pattern_;
  std::function<void(const Draft&)> visit_;
  Index width_;
  LocalIndex origin_ = 0;
  Draft draft_;
};

/// A sheet's column indices in one of the two ways to count them, and how few bytes they can take.
class Indices {
 public:
  static constexpr int most_sharing = 3;

  void take(const Pattern& pattern, const Draft& draft, bool from_diagonal) {
    form_ = draft.form;
    std::int32_t farthest = 0;
    // The lowest bit that is set in any g whose indices differ from those of row g - 1.
    unsigned changes = 1 << most_sharing;
    for (int k = 0; k < form_.width; ++k) {
      auto& line = indices_[k];
      for (int strand = 0; strand < Form::strands; ++strand) {
        const Index source = draft.sources[k][strand];
        line[strand] = wide_padding;
        if (source >= 0) {
          line[strand] =
              pattern.columns[source] - draft.origin - (from_diagonal ? draft.rows[strand] : 0);
          farthest = std::max(farthest, std::abs(line[strand]));
        }
        const int g = strand / Form::blocks;
        if (g > 0 && line[strand] != line[strand - Form::blocks]) changes |= g;
      }
    }
    form_.sharing = std::countr_zero(changes);
    form_.from_diagonal = from_diagonal;
    form_.narrow = farthest <= std::numeric_limits<std::int16_t>::max();
  }

  const Form& form() const { return form_; }
  int words() const { return (form_.entries() >> form_.sharing) * (form_.narrow ? 1 : 2); }

  void store(std::uint16_t* to) const {
    for (int k = 0; k < form_.width; ++k) {
      const int q = k % Form::tile_width;
      for (int g = 0; g < 8; g += 1 << form_.sharing) {
        const int slot = form_.index_slot(k - q, g, q) * Form::blocks;
        const auto indices = std::span(indices_[k]).subspan(g * Form::blocks, Form::blocks);
        if (form_.narrow) {
          std::transform(indices.begin(), indices.end(), to + slot, narrowed);
        } else {
          std::memcpy(to + 2 * slot, indices.data(), indices.size_bytes());
        }
      }
    }
  }

 private:
  static constexpr std::int32_t wide_padding = Form::padding<std::int32_t>;

  static std::uint16_t narrowed(std::int32_t index) {
    return index == wide_padding ? Form::padding<std::int16_t> : index;
  }

  Form form_;
  std::array<std::array<std::int32_t, Form::strands>, Form::widest> indices_{};
};

template <class Task>
void close(TaskList<Task>& tasks, const std::vector<Task>& empty_rows) {
  if (!tasks.split_rows.empty()) {
    tasks.parts = tasks.split_rows.back().first_part + tasks.split_rows.back().parts;
  }
  tasks.with_entries = std::ssize(tasks.all);
  tasks.all.insert(tasks.all.end(), empty_rows.begin(), empty_rows.end());
}

}  // namespace

SheetLayout lay_out_sheets(const Pattern& pattern) {
  SheetLayout layout;
  std::vector<Sheet> empty_rows;
  Indices from_origin;
  Indices from_diagonal;
  const auto pack = [&](const Draft& draft) {
    const bool may_be_stencil = draft.form.kind == Form::whole_rows;
    if (may_be_stencil) from_diagonal.take(pattern, draft, true);
    const bool is_stencil = may_be_stencil && from_diagonal.form().sharing == Indices::most_sharing;
    if (!is_stencil) from_origin.take(pattern, draft, false);
    const Indices& best =
        is_stencil || (may_be_stencil && from_diagonal.words() < from_origin.words())
            ? from_diagonal
            : from_origin;

    const Form& form = best.form();
    const Index first = std::ssize(layout.words);
    if (first / Sheet::word_alignment > std::numeric_limits<std::uint32_t>::max()) {
      fail(Error::Kind::resource, "a sparse matrix takes at most 64 GiB of indices on one GPU");
    }
    (form.width == 0 ? empty_rows : layout.sheets.all)
        .push_back({static_cast<std::uint32_t>(layout.entries / Form::strands),
                    static_cast<std::uint32_t>(first / Sheet::word_alignment), draft.origin,
                    form.packed()});
    layout.entries += form.entries();
    layout.words.resize(round_up(first + form.rows() + best.words(), Sheet::word_alignment));
    best.store(std::copy_n(draft.rows.data(), form.rows(), layout.words.data() + first));
  };
  layout.sheets.split_rows = Drafter(pattern, pack).run();
  close(layout.sheets, empty_rows);
  return layout;
}

void for_each_sheet(const Pattern& pattern,
                    const std::function<void(std::span<const Index>)>& visit) {
  std::array<Index, sheet_capacity> stored{};
  Drafter(pattern, [&](const Draft& draft) {
    for (int k = 0; k < draft.form.width; ++k) {
      const int q = k % Form::tile_width;
      for (int strand = 0; strand < Form::strands; strand += 2) {
        const int slot = draft.form.value_slot(k - q, strand / 2 % 2, strand / Form::blocks, q);
        std::copy_n(&draft.sources[k][strand], 2, &stored[2 * slot]);
      }
    }
    visit(std::span(stored).first(draft.form.entries()));
  }).run();
}

TaskList<Segment> lay_out_segments(const Pattern& pattern) {
  constexpr Index longest = RowClasses::shortest_long - 1;
  const auto segment = [&](LocalIndex row, Range entries) {
    return Segment{entries.begin - pattern.starts.front(), row, static_cast<int>(entries.size())};
  };
  TaskList<Segment> segments;
  std::vector<Segment> empty_rows;
  segments.split_rows = split_long_rows(pattern, longest, [&](LocalIndex row, Range entries) {
    segments.all.push_back(segment(row, entries));
  });
  for_each_window(pattern, [&](LocalIndex /*origin*/, const RowClasses& classes) {
    for (const LocalIndex row : classes.with_lengths(0, longest)) {
      (pattern.row(row).empty() ? empty_rows : segments.all)
          .push_back(segment(row, pattern.row(row)));
    }
  });
  close(segments, empty_rows);
  return segments;
}

}  // namespace meshla::cuda
