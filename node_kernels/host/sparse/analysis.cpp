#include "node_kernels/host/sparse/analysis.hpp"

#include <atomic>
#include <limits>
#include <new>

#include "node_kernels/host/sparse/staging.hpp"
#include "node_kernels/host/sparse/window_plan.hpp"
#include "src/fail.hpp"

namespace meshla::host {
namespace {

/// The bytes of x from which staging paid, on a Zen 3 with 32 MiB of cache.
constexpr Index longest_in_cache = Index{6} << 20;

/// About twice the cycles of a product in cache, on the rows above this one.
Index work_before(const Pattern& pattern, Index samples, Index row) {
  return (pattern.starts[row] - pattern.starts[0] + 2 * row) * ceil_div(samples, 2);
}

/// Calls visit(entry) for the entries of a batch of listed rows, in the order of its values.
template <class Visit>
void for_each_entry(const Pattern& pattern, const SparseLayout& layout, const Window& window,
                    const Batch& batch, Visit visit) {
  const NarrowIndex* rows = &layout.listed_rows[window.rows.begin + batch.first];
  const Index* const starts = &pattern.starts[window.rows.begin];
  const int height = batch.height;
  for (Index group = 0; group < batch.groups; ++group, rows += height) {
    for (int i = 0; i < height; ++i) {
      const Index first = starts[rows[i]];
      const Index place = group * height * batch.length + i;
      for (Index k = 0; k < batch.length; ++k) visit(first + k, place + k * height);
    }
  }
}

void write_indices(const Pattern& pattern, const SparseLayout& layout, const Window& window) {
  const LocalIndex* const columns = pattern.columns.data();
  Position at = window.start;
  for (const Batch& batch : layout.batches_of(window)) {
    LocalIndex* wide = layout.wide.data() + at.wide;
    NarrowIndex* const narrow = layout.narrow.data() + at.narrow;
    if (batch.form == Form::blocks) {
      for (Index i = 0; i < batch.rows(); i += batch.height) {
        const Index top = window.rows.begin;
        const Range row = pattern.row(top + layout.listed_rows[top + batch.first + i]);
        for (Index k = row.begin; k < row.end; k += batch.width) *wide++ = columns[k];
      }
    } else if (batch.gathers() && window.reach == Reach::near) {
      for_each_entry(pattern, layout, window, batch, [&](Index entry, Index place) {
        narrow[place] = static_cast<NarrowIndex>(columns[entry] - window.base);
      });
    } else if (batch.gathers()) {
      for_each_entry(pattern, layout, window, batch,
                     [&](Index entry, Index place) { wide[place] = columns[entry]; });
    }
    at = window.after(batch, at);
  }
}

/// Those of the batches that gather, which come last.
std::span<LocalIndex> far_indices(const SparseLayout& layout, const Window& window) {
  Position at = window.start;
  Index first = at.wide;
  for (const Batch& batch : layout.batches_of(window)) {
    at = window.after(batch, at);
    if (!batch.gathers()) first = at.wide;
  }
  return layout.wide.subspan(first, at.wide - first);
}

template <Scalar T>
void arrange_diagonals(const Pattern& pattern, Index top, const Batch& batch,
                       const LocalIndex* offsets, const T* from, T* to) {
  constexpr int height = diagonals_height;
  for (Index i = 0; i < batch.rows(); ++i) {
    T* const line = to + (i - i % height) * batch.length + i % height;
    const Range row = pattern.row(top + i);
    // Adding zero turns -0 into 0, and changes nothing else.
    if (row.size() == batch.length) {
      for (Index k = 0; k < batch.length; ++k) line[k * height] = from[row.begin + k] + T(0);
      continue;
    }
    for (Index k = 0, entry = row.begin; k < batch.length; ++k) {
      const bool stored = entry < row.end && pattern.columns[entry] == top + i + offsets[k];
      line[k * height] = stored ? from[entry++] + T(0) : -T(0);
    }
  }
}

}  // namespace

Analysis::Analysis(const Pattern& pattern, Index samples, Index scalar_bytes, const Team& team)
    : team_(team) {
  layout_.samples = samples;
  layout_.long_vectors = pattern.cols * samples * scalar_bytes > longest_in_cache;
  try {
    cut_windows(pattern);
    plan(pattern);
    stage_scattered_windows(pattern.cols, scalar_bytes);
  } catch (const std::bad_alloc&) {
    fail(Error::Kind::resource, "out of memory in the analysis of {} sparse entries",
         pattern.entries());
  }
}

template <class Job>
void Analysis::for_each_window(Job job) const {
  run([&](Index task, Range windows, const PackingSpace& /*space*/) {
    for (Index w = windows.begin; w < windows.end; ++w) job(task, w);
  });
}

template <class Element>
std::span<Element> Analysis::zeroed_past(Index count) {
  const auto size = static_cast<std::size_t>(count + overrun);
  auto* const data =
      reinterpret_cast<Element*>(memory_.emplace_back(allocate(size * sizeof(Element))).get());
  std::fill_n(data + count, overrun, 0);
  return {data, size};
}

void Analysis::cut_windows(const Pattern& pattern) {
  const auto work = [&](Index row) { return work_before(pattern, layout_.samples, row); };
  const Index total = work(pattern.rows());
  threads_ = threads_for_vectors(team_, {pattern.rows(), layout_.samples}, total / 2);
  // Spare tasks even out the threads, but move a matrix that is in cache from core to core.
  const Index tasks =
      threads_ == 1 ? 1 : threads_ * std::clamp<Index>(total / threads_ >> 19, 1, 16);

  // A multiple of the heights of all groups.
  constexpr Index step = 24;
  const Index most_rows = round_up(2000 / layout_.samples, step);
  cuts_ = {0};
  for (Index top = 0; top < pattern.rows();) {
    const Index task_end = total * std::ssize(cuts_) / tasks;
    const Index last = std::min(pattern.rows(), top + most_rows);
    Index end = last;
    if (work(last) > task_end) {
      for (end = std::min(last, top + step); work(end) < task_end;) {
        end = std::min(last, end + step);
      }
    }
    layout_.windows.emplace_back().rows = {top, end};
    if (work(end) >= task_end) cuts_.push_back(std::ssize(layout_.windows));
    top = end;
  }
}

void Analysis::plan(const Pattern& pattern) {
  layout_.listed_rows = zeroed_past<NarrowIndex>(pattern.rows());
  std::vector<WindowPlan> plans(layout_.windows.size());
  std::atomic<bool> out_of_memory = false;
  for_each_window([&](Index /*task*/, Index w) {
    // An exception cannot leave a thread.
    try {
      const Range rows = layout_.windows[w].rows;
      plans[w] = plan_window(pattern, layout_.samples, rows, &layout_.listed_rows[rows.begin]);
    } catch (const std::bad_alloc&) {
      out_of_memory = true;
    }
  });
  if (out_of_memory) throw std::bad_alloc();

  Position at;
  for (std::size_t w = 0; w < plans.size(); ++w) {
    const WindowPlan& plan = plans[w];
    Window& window = layout_.windows[w];
    const bool near = plan.gathered.size() - 1 <= std::numeric_limits<NarrowIndex>::max();
    window.reach = near ? Reach::near : Reach::far;
    window.base = static_cast<LocalIndex>(plan.gathered.begin);
    window.batches = {std::ssize(layout_.batches),
                      std::ssize(layout_.batches) + std::ssize(plan.batches)};
    layout_.batches.insert(layout_.batches.end(), plan.batches.begin(), plan.batches.end());
    at.values = round_up(at.values, diagonals_height);
    window.start = at;
    for (const Batch& batch : plan.batches) at = window.after(batch, at);
  }
  layout_.values = at.values;
  layout_.narrow = zeroed_past<NarrowIndex>(at.narrow);
  layout_.wide = zeroed_past<LocalIndex>(at.wide);

  for_each_window([&](Index /*task*/, Index w) {
    const Window& window = layout_.windows[w];
    std::copy(plans[w].offsets.begin(), plans[w].offsets.end(), &layout_.wide[window.start.wide]);
    write_indices(pattern, layout_, window);
  });
}

void Analysis::stage_scattered_windows(Index cols, Index scalar_bytes) {
  // An ensemble uses most of each cache line that it fetches.
  const bool places_fit = std::ssize(layout_.wide) + cols < std::numeric_limits<LocalIndex>::max();
  if (!layout_.long_vectors || layout_.samples > 1 || !places_fit) return;

  Binning binning(tasks(), cols, scalar_bytes);
  for_each_window([&](Index task, Index w) {
    Window& window = layout_.windows[w];
    if (window.reach == Reach::far && is_scattered(far_indices(layout_, window), scalar_bytes)) {
      window.reach = Reach::staged;
      binning.count(task, far_indices(layout_, window));
    }
  });
  Stage& stage = layout_.stage = binning.plan();
  stage.sources = zeroed_past<NarrowIndex>(stage.size);
  for (const Stage::Bin& bin : stage.bins) {
    std::fill_n(&stage.sources[bin.places.end - Stage::granule], Stage::granule, 0);
  }
  for_each_window([&](Index task, Index w) {
    const Window& window = layout_.windows[w];
    if (window.reach == Reach::staged) binning.place(task, far_indices(layout_, window), stage);
  });
}

Index Analysis::bytes() const {
  return static_cast<Index>(std::span(layout_.windows).size_bytes() +
                            std::span(layout_.batches).size_bytes() +
                            layout_.listed_rows.size_bytes() + layout_.narrow.size_bytes() +
                            layout_.wide.size_bytes() + layout_.stage.sources.size_bytes());
}

template <Scalar T>
void Analysis::arrange(const Pattern& pattern, const T* from, T* to) const {
  const Index samples = layout_.samples;
  for_each_window([&](Index /*task*/, Index w) {
    const Window& window = layout_.windows[w];
    Position at = window.start;
    for (const Batch& batch : layout_.batches_of(window)) {
      T* const values = to + at.values * samples;
      if (batch.form == Form::diagonals) {
        arrange_diagonals(pattern, window.rows.begin + batch.first, batch, &layout_.wide[at.wide],
                          from, values);
      } else if (samples == 1) {
        for_each_entry(pattern, layout_, window, batch,
                       [&](Index entry, Index place) { values[place] = from[entry]; });
      } else {
        for_each_entry(pattern, layout_, window, batch, [&](Index entry, Index place) {
          std::copy_n(from + entry * samples, samples, values + place * samples);
        });
      }
      at = window.after(batch, at);
    }
    // A block reads a few values past its own, and those must not be slow subnormal numbers.
    std::fill(to + at.values * samples, to + round_up(at.values, diagonals_height) * samples, 0);
  });
}

#define MESHLA_INSTANTIATE(T) template void Analysis::arrange(const Pattern&, const T*, T*) const;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::host
