#include "node_kernels/sunway/sparse/stream_layout.hpp"

#include <bit>
#include <cstring>

#include "node_kernels/common/row_classes.hpp"

namespace meshla::sunway {
namespace {

/// A shared row is dealt to the CPEs in stretches of this many entries.
constexpr Index shared_stretch = 64;

struct Window {
  /// By mesh column.
  std::array<LocalIndex, mesh_side> pages;
  /// By mesh row, as in WindowHeader.
  std::array<std::uint8_t, mesh_side> wanted{};
};

struct Band {
  Range windows;
  /// Ascending.
  std::vector<LocalIndex> shared_rows;
};

/// What one CPE multiplies by one window: for some of its sums, a stretch of the pattern's entries.
struct Stretches {
  std::vector<TileIndex> sums;
  std::vector<Index> sources;
  /// As those of a pattern with a row for each stretch.
  std::vector<Index> starts{0};

  Index length(Index i) const { return starts[i + 1] - starts[i]; }

  void add(Index sum, Range entries) {
    sums.push_back(static_cast<TileIndex>(sum));
    sources.push_back(entries.begin);
    starts.push_back(starts.back() + entries.size());
  }
  void clear() {
    sums.clear();
    sources.clear();
    starts.resize(1);
  }
};

Index append(Stream& stream, Index bytes) {
  const Index start = record_start(std::ssize(stream.bytes), bytes);
  stream.bytes.resize(round_up(start + bytes, record_alignment));
  return start;
}

template <class Record>
void write(Stream& stream, Index offset, const Record& record) {
  std::memcpy(&stream.bytes[offset], &record, sizeof(Record));
}

class Builder {
 public:
  Builder(const Pattern& pattern, StreamLayout& layout)
      : pattern_(pattern),
        layout_(layout),
        page_shift_(std::countr_zero(static_cast<std::size_t>(layout.pages.length))),
        place_of_page_(layout.pages.count()) {}

  void build() {
    for (Index band = 0; band < layout_.band_count(); ++band) plan_band(band);
    for (Index band = 0; band < layout_.band_count(); ++band) write_band(band);
    for (int cpe = 0; cpe < mesh_size; ++cpe) {
      Stream& stream = layout_.streams[cpe];
      stream.first_page = page_in(cpe / mesh_side, cpe);
      stream.bytes.shrink_to_fit();
      stream.groups.shrink_to_fit();
      stream.sources.shrink_to_fit();
    }
  }

 private:
  Index page_of(Index entry) const { return pattern_.columns[entry] >> page_shift_; }
  LocalIndex page_in(Index window, int cpe) const {
    return window < std::ssize(windows_) ? windows_[window].pages[cpe % mesh_side] : no_page;
  }

  /// Calls visit(row, its place among the CPE's sums).
  template <class Visit>
  void for_each_row(Index band, int cpe, Visit visit) const {
    for (Index k = 0; k < layout_.strips_each; ++k) {
      const Range rows = layout_.strip(band, cpe, k);
      for (Index i = 0; i < rows.size(); ++i) visit(rows.begin + i, k * layout_.strips.length + i);
    }
  }

  /// The longest of the long rows, if they are a good part of one CPE's work.
  std::vector<LocalIndex> rows_to_share(Index band) const {
    const Range rows{layout_.strip(band, 0, 0).begin, layout_.strip(band + 1, 0, 0).begin};
    const Index share = (pattern_.starts[rows.end] - pattern_.starts[rows.begin]) / mesh_size;
    const RowClasses classes(pattern_, rows);
    std::vector<LocalIndex> shared(classes.long_rows().begin(), classes.long_rows().end());
    const auto length = [&](LocalIndex i) { return pattern_.row(i).size(); };
    std::erase_if(shared, [&](LocalIndex i) { return 4 * length(i) < share; });
    std::stable_sort(shared.begin(), shared.end(),
                     [&](LocalIndex i, LocalIndex k) { return length(i) > length(k); });
    shared.resize(std::min(std::ssize(shared), most_shared_bytes / layout_.entry_bytes));
    std::sort(shared.begin(), shared.end());
    return shared;
  }

  void plan_band(Index number) {
    Band& band = bands_.emplace_back(Band{{}, rows_to_share(number)});
    // For each page, a bit for each mesh row that has entries in it.
    std::vector<std::uint8_t> readers(layout_.pages.count());
    const auto mark = [&](Index row, int mesh_rows) {
      for (Index e = pattern_.row(row).begin; e < pattern_.row(row).end; ++e) {
        readers[page_of(e)] |= mesh_rows;
      }
    };
    for (int cpe = 0; cpe < mesh_size; ++cpe) {
      for_each_row(number, cpe, [&](Index row, Index /*sum*/) { mark(row, 1 << cpe / mesh_side); });
    }
    for (const LocalIndex row : band.shared_rows) mark(row, 0xff);

    band.windows.begin = std::ssize(windows_);
    int slot = 0;
    for (LocalIndex page = 0; page < std::ssize(readers); ++page) {
      if (readers[page] == 0) continue;
      if (slot == 0) windows_.emplace_back().pages.fill(no_page);
      windows_.back().pages[slot] = page;
      for (int row = 0; row < mesh_side; ++row) {
        windows_.back().wanted[row] |= (readers[page] >> row & 1) << slot;
      }
      slot = (slot + 1) % mesh_side;
    }
    band.windows.end = std::ssize(windows_);
  }

  void write_band(Index number) {
    const Band& band = bands_[number];
    for (Index place = 0; place < band.windows.size() * mesh_side; ++place) {
      const LocalIndex page =
          windows_[band.windows.begin + place / mesh_side].pages[place % mesh_side];
      if (page != no_page) place_of_page_[page] = place;
    }
    by_window_.resize(band.windows.size());

    for (int cpe = 0; cpe < mesh_size; ++cpe) {
      const std::vector<SharedRow> own_shared = cut_by_window(number, cpe);
      Stream& stream = layout_.streams[cpe];
      write(stream, append(stream, sizeof(BandHeader)),
            BandHeader{static_cast<std::int32_t>(band.windows.size()),
                       static_cast<std::uint16_t>(band.shared_rows.size()),
                       static_cast<std::uint16_t>(own_shared.size())});
      for (Index w = band.windows.begin; w < band.windows.end; ++w) {
        const Index header = append(stream, sizeof(WindowHeader));
        const Index groups_before = std::ssize(stream.groups);
        write_groups(stream, by_window_[w - band.windows.begin]);
        write(stream, header,
              WindowHeader{static_cast<std::int32_t>(std::ssize(stream.groups) - groups_before),
                           page_in(w, cpe), page_in(w + mesh_side, cpe),
                           windows_[w].wanted[cpe / mesh_side]});
      }
      for (const SharedRow& row : own_shared) write(stream, append(stream, sizeof(row)), row);
    }
  }

  /// Fills `by_window_` with a CPE's part of a band, and returns the shared rows that are its own.
  std::vector<SharedRow> cut_by_window(Index band, int cpe) {
    for (Stretches& stretches : by_window_) stretches.clear();
    const auto cut = [&](Index sum, Range entries) {
      const auto window_of = [&](Index e) { return place_of_page_[page_of(e)] / mesh_side; };
      for (Range part{0, entries.begin}; part.end < entries.end;) {
        part = {part.end, part.end + 1};
        const Index window = window_of(part.begin);
        while (part.end < entries.end && window_of(part.end) == window) ++part.end;
        by_window_[window].add(sum, part);
      }
    };

    const std::vector<LocalIndex>& shared = bands_[band].shared_rows;
    std::vector<SharedRow> own_shared;
    for_each_row(band, cpe, [&](Index row, Index sum) {
      const auto found = std::lower_bound(shared.begin(), shared.end(), row);
      if (found == shared.end() || *found != row) return cut(sum, pattern_.row(row));
      own_shared.push_back({static_cast<TileIndex>(layout_.rows_each() + (found - shared.begin())),
                            static_cast<TileIndex>(sum)});
    });
    for (Index k = 0; k < std::ssize(shared); ++k) {
      const Range entries = pattern_.row(shared[k]);
      const Cuts stretches{entries.size(), shared_stretch};
      // Each row starts on another CPE.
      for (Index i = (cpe + k * (mesh_side + 1)) % mesh_size; i < stretches.count();
           i += mesh_size) {
        cut(layout_.rows_each() + k, shifted(stretches.piece(i), entries.begin));
      }
    }
    return own_shared;
  }

  /// Short and medium rows go in groups of one length, and so need neither lengths nor padding.
  void write_groups(Stream& stream, const Stretches& stretches) {
    if (stretches.sums.empty()) return;
    const RowClasses classes({0, stretches.starts, {}});
    for (const LocalIndex& i : classes.long_rows()) write_equal(stream, stretches, {&i, 1});
    for (auto rest = classes.with_lengths(1, RowClasses::shortest_long - 1); !rest.empty();) {
      const Index length = stretches.length(rest.front());
      const std::span<const LocalIndex> equal = classes.with_lengths(length, length);
      write_equal(stream, stretches, equal);
      rest = rest.subspan(equal.size());
    }
  }

  /// In as many groups as it takes to fill the packets. A row is cut where a packet ends.
  void write_equal(Stream& stream, const Stretches& stretches, std::span<const LocalIndex> which) {
    const Index length = stretches.length(which.front());
    const Index each = layout_.entry_bytes + bytes_of<TileIndex>;
    for (Index done = 0; !which.empty();) {
      const Index header = append(stream, sizeof(GroupHeader));
      const Index start = record_start(std::ssize(stream.bytes), each + bytes_of<TileIndex>);
      const Index room = packet_bytes - start % packet_bytes;
      const Index whole_rows = done > 0 ? 0 : room / (length * each + bytes_of<TileIndex>);
      const GroupHeader shape{
          static_cast<std::uint16_t>(std::clamp<Index>(whole_rows, 1, std::ssize(which))),
          static_cast<std::uint16_t>(std::min(length - done, (room - bytes_of<TileIndex>) / each))};
      write(stream, header, shape);
      write_arrays(stream, shape, stretches, which.first(shape.rows), done);
      done = (done + shape.length) % length;
      if (done == 0) which = which.subspan(shape.rows);
    }
  }

  void write_arrays(Stream& stream, GroupHeader shape, const Stretches& stretches,
                    std::span<const LocalIndex> which, Index skipped) {
    Index offset = append(stream, shape.bytes(layout_.entry_bytes));
    stream.groups.push_back({offset, shape});
    offset += shape.entries() * layout_.entry_bytes;
    const auto put = [&](Index index) {
      write(stream, offset, static_cast<TileIndex>(index));
      offset += bytes_of<TileIndex>;
    };
    for (const LocalIndex i : which) {
      const Index first = stream.sources.emplace_back(stretches.sources[i] + skipped);
      for (Index e = first; e < first + shape.length; ++e) {
        const Index slot = place_of_page_[page_of(e)] % mesh_side;
        put(pattern_.columns[e] + ((slot - page_of(e)) * layout_.pages.length));
      }
    }
    for (const LocalIndex i : which) put(stretches.sums[i]);
  }

  const Pattern& pattern_;
  StreamLayout& layout_;
  int page_shift_;
  std::vector<Band> bands_;
  std::vector<Window> windows_;
  /// For the band that is being written: a page's place among the band's pages.
  std::vector<Index> place_of_page_;
  std::vector<Stretches> by_window_;
};

/// Whole DMA lines, and short enough that a window's rows in a banded matrix are on many CPEs.
Cuts cut_strips(Index rows, Index entry_bytes) {
  const Index line = ceil_div(line_bytes, entry_bytes);
  return {rows, std::clamp(round_up(ceil_div(rows, mesh_size), line), line,
                           std::min<Index>(256, long_block_bytes / entry_bytes))};
}

/// A power of two. A short x is spread over all mesh columns.
Cuts cut_pages(Index cols, Index entry_bytes) {
  const auto eighth = std::bit_ceil(static_cast<std::size_t>(ceil_div(cols, mesh_side)));
  return {cols, std::clamp(static_cast<Index>(eighth), long_block_bytes / entry_bytes,
                           most_page_bytes / entry_bytes)};
}

}  // namespace

StreamLayout::StreamLayout(const Pattern& pattern, Index bytes_of_entry)
    : entry_bytes(bytes_of_entry),
      strips(cut_strips(pattern.rows(), entry_bytes)),
      strips_each(std::clamp<Index>(ceil_div(strips.count(), mesh_size), 1,
                                    most_band_bytes / (strips.length * entry_bytes))),
      pages(cut_pages(pattern.cols, entry_bytes)) {
  Builder(pattern, *this).build();
}

void StreamLayout::set_values(const std::byte* values) {
  for (Stream& stream : streams) {
    const Index* source = stream.sources.data();
    for (const Stream::Group& group : stream.groups) {
      const Index row_bytes = group.shape.length * entry_bytes;
      for (Index i = 0; i < group.shape.rows; ++i) {
        std::memcpy(&stream.bytes[group.offset + i * row_bytes], values + *source++ * entry_bytes,
                    row_bytes);
      }
    }
  }
}

Index StreamLayout::bytes() const {
  Index total = 0;
  for (const Stream& stream : streams) {
    total += std::ssize(stream.bytes) + std::ssize(stream.groups) * bytes_of<Stream::Group> +
             std::ssize(stream.sources) * bytes_of<Index>;
  }
  return total;
}

}  // namespace meshla::sunway
