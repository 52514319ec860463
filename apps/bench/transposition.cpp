#include "apps/bench/transposition.hpp"

#include <map>

#include "apps/bench/memory_watch.hpp"
#include "apps/bench/transposition_rivals.hpp"
#include "apps/cli/modelled.hpp"
#include "apps/reference/scalapack.hpp"
#include "dist/grid_state.hpp"
#include "meshla/transpose.hpp"

namespace meshla::bench {
namespace {

/// Exact in every type, and no two entries that lie near each other are equal.
template <Scalar T>
T entry(Index i, Index j) {
  const auto hash = (i * 0x9e3779b97f4a7c15U + j) * 0xbf58476d1ce4e5b9U;
  T value(static_cast<Real<T>>(hash >> 40));
  if constexpr (Complex<T>) value.imag(static_cast<Real<T>>(hash >> 16 & 0xffffff));
  return value;
}

/// Whether this rank's entries are those of op(the input).
template <Scalar T>
bool holds(Op op, const ConstMatrixRef<T>& a) {
  constexpr Index most = 1 << 15;
  std::vector<T> values(most);
  const IndexMap row_map = a.row_axis().map();
  bool right = true;
  for_each_piece({0, a.local().rows()}, most, [&](Range rows) {
    for_each_piece({0, a.local().cols()}, most / rows.size(), [&](Range cols) {
      const View<T> tile(values.data(), rows.size(), cols.size());
      a.grid().backend().queue().download(a.local().block(rows, cols), tile);
      for (Index j = 0; j < tile.cols(); ++j) {
        const Index col = a.col_axis().global_index(cols.begin + j);
        for (Index i = 0; i < tile.rows(); ++i) {
          const Index row = row_map.global(rows.begin + i);
          right &= tile(i, j) == (op == Op::none ? entry<T>(row, col) : entry<T>(col, row));
        }
      }
    });
  });
  return right;
}

/// One shape. On one rank its result is the transposition in place, and on several, out of place.
template <Scalar T>
class Heat {
 public:
  Heat(cli::Context& context, const Rules& rules, Index m, Index n)
      : context_(context), rules_(rules), m_(m), n_(n) {}

  /// The standing is that of the transposition in place.
  Standing run(const cli::ScalarType& type) {
    record_.add("op", std::string("transpose")).add("backend", grid_.backend().name());
    record_.add("type", type.name()).add("m", m_).add("n", n_).add("ranks", Index{grid_.size()});
    record_.add("threads", Index{grid_.threads()});
    context_.print(fmt::format("transpose {}x{}, {}", m_, n_, type.name()));
    context_.show_progress(fmt::format("transpose {}x{}", m_, n_));

    // The first call starts from nothing, so that all the memory that it takes is seen.
    const MemoryWatch watch;
    Matrix<T> a(grid_, m_, n_, {block_, block_});
    set_entries(a, entry<T>);
    grid_.take_modelled();
    a.transpose_in_place();
    report_memory(watch);
    const std::optional<Modelled> modelled = grid_.take_modelled();
    cli::add_modelled(record_, modelled);
    if (modelled) context_.print("  modelled, in place: " + cli::to_text(*modelled));
    check(Op::transpose, a);

    const auto flip = [&] { a.transpose_in_place(); };
    const double in_place = fastest(flip, flip);
    check(Op::transpose, a);
    flip();
    if (grid_.size() == 1) {
      report_own("in place", in_place);
      if (has_rivals() && !modelled) race_on_one_rank(a);
    } else {
      race_out_of_place();
      report("in place", "in_place", in_place, note_setting("in_place_", grid_.shape(), block_));
    }
    passed_ = ranks().all_reduced(Reduce::min, Index{passed_}) != 0;
    context_.print(record_.add("passed", passed_));
    context_.print(passed_ ? "  ok" : "  FAILED: a result is wrong");
    Standing standing{fmt::format("transpose {}x{} in place{}", m_, n_, suffix_for(type)), passed_};
    if (rivals_.empty()) return standing;
    standing.ratio = rivals_.begin()->first / in_place;
    standing.peer = rivals_.begin()->second;
    return standing;
  }

 private:
  const Communicator& ranks() const { return grid_.state().all(); }
  bool has_rivals() const { return !rules_.libraries.empty() || rules_.cusolver; }
  Index bytes() const { return m_ * n_ * Index{sizeof(T)}; }
  void check(Op op, const ConstMatrixRef<T>& a) { passed_ &= holds(op, a); }

  /// Without a number of rounds, as many as fit in half a second.
  double fastest(const std::function<void()>& prepare, const std::function<void()>& call) const {
    double best = std::numeric_limits<double>::infinity();
    double spent = 0;
    for (Index round = 0; rules_.rounds != 0 ? round < rules_.rounds : round < 10 && spent < 0.5;
         ++round) {
      if (prepare) prepare();
      ranks().barrier();
      const double start = MPI_Wtime();
      call();
      const double seconds = ranks().all_reduced(Reduce::max, MPI_Wtime() - start);
      best = std::min(best, seconds);
      spent += seconds;
    }
    return best;
  }

  void race_on_one_rank(const MatrixRef<T>& a) {
    {
      const Memory target = grid_.backend().allocate(static_cast<std::size_t>(bytes()));
      const auto copy = [&] {
        copy_bytes(grid_, reinterpret_cast<std::byte*>(a.local().data()), target.get(), bytes());
      };
      copy();
      const double seconds = fastest({}, copy);
      report("copy", "copy", seconds,
             fmt::format("meshla has {:.0f}% of its rate", 100 * seconds / own_));
      record_.add("share_of_copy", seconds / own_);
    }
    if (!grid_.backend().host_accessible()) return race_asynchronous(a);
    const double four = time_in_place(a.local().data(), four_stage_transposition<T>(grid_));
    report("four stages", "four_stage", four, advantage(four));
    rivals_.emplace(four, "four stages");
    record_.add("four_stage_ratio", four / own_);
    if (const auto imatcopy = mkl_imatcopy<T>()) {
      report_peer("MKL imatcopy", time_in_place(a.local().data(), imatcopy));
    }
  }

  void race_asynchronous(const MatrixRef<T>& a) {
    const AsyncTransposer device(grid_.backend().name());
    const AsyncTransposer host("host", grid_.threads());
    const auto time_on = [&](const AsyncTransposer& transposer, const Memory& memory) {
      T* const array = reinterpret_cast<T*>(memory.get());
      grid_.backend().queue().download(a.local(), View(array, m_, n_));
      return time_in_place(
          array, [&](View<T> x) { transposer.submit(x.data(), x.rows(), x.cols()).get(); });
    };
    const auto size = static_cast<std::size_t>(bytes());
    const Memory ordinary = host.allocate(size);
    report("future, pinned", "async", time_on(device, device.allocate(size)),
           "with both transfers");
    report("future, pageable", "async_pageable", time_on(device, ordinary), "with both transfers");
    report("host", "host", time_on(host, ordinary), fmt::format("{} threads", grid_.threads()));
  }

  /// The array is in host memory, and holds the input before and after.
  double time_in_place(T* array, const std::function<void(View<T>)>& transpose) {
    const Grid host(context_.comm(), {.backend = "host", .threads = grid_.threads()});
    Matrix<T> a = Matrix<T>::wrap(host, m_, n_, {}, array, m_);
    bool is_input = true;
    const auto restore = [&] {
      if (std::exchange(is_input, true)) return;
      a = Matrix<T>::wrap(host, n_, m_, {}, array, n_);
      a.transpose_in_place();
    };
    const double seconds = fastest(restore, [&] {
      transpose({array, m_, n_});
      is_input = false;
    });
    check(Op::transpose, Matrix<T>::wrap(host, n_, m_, {}, array, n_));
    restore();
    return seconds;
  }

  /// The ranks' shares need not stay equal here, so the blocks can be wide.
  void race_out_of_place() {
    {
      const Grid grid = context_.make_grid(std::max(m_, n_), std::min(m_, n_));
      const Index block = context_.flags().block != 0 ? block_ : 256;
      const Matrix<T> a(grid, m_, n_, {block, block});
      const Matrix<T> result(grid, n_, m_, {block, block});
      set_entries(a, entry<T>);
      report_own("out of place", fastest({}, [&] { redistribute(a, result, Op::transpose); }),
                 note_setting("", grid.shape(), block));
      check(Op::transpose, result);
    }
    const std::vector<Index> usual_blocks{32, 64, 128, 256};
    std::vector<PeerSetting> settings;
    for (const reference::Library& library : rules_.libraries) {
      for (int rows = 1; rows <= grid_.size(); ++rows) {
        if (grid_.size() % rows != 0) continue;
        for (const Index block : rules_.peer_blocks.empty() ? usual_blocks : rules_.peer_blocks) {
          time_scalapack(
              settings.emplace_back(PeerSetting{&library, {rows, grid_.size() / rows}, block}));
        }
      }
    }
    if (settings.empty()) return;
    sort_by_speed(settings);
    const PeerSetting& best = settings.front();
    report_peer(
        "p?tran", best.score.seconds,
        fmt::format("; {}, {}", best.library->name, note_setting("peer_", best.shape, best.block)));
    record_.add("peer_library", best.library->path);
  }

  void time_scalapack(PeerSetting& setting) {
    const Grid host(context_.comm(), {.shape = setting.shape, .backend = "host", .threads = 1});
    const reference::Scalapack<T> scalapack(*setting.library, host, setting.block);
    const Matrix<T> a = scalapack.matrix(m_, n_);
    const Matrix<T> result = scalapack.matrix(n_, m_);
    set_entries(a, entry<T>);
    setting.score.seconds = fastest({}, [&] { scalapack.transpose(Op::transpose, a, result); });
    check(Op::transpose, result);
  }

  /// Each byte counts as read once and written once.
  void report(std::string_view label, const std::string& key, double seconds,
              std::string_view remark = "") {
    const double rate = 2e-9 * static_cast<double>(bytes()) / seconds;
    const std::string prefix = key.empty() ? "" : key + "_";
    record_.add(prefix + "seconds", seconds).add(prefix + "gbytes_per_second", rate);
    context_.print(fmt::format("  {:<17}{:>10.6f} s {:>8.2f} GB/s{}{}", label, seconds, rate,
                               remark.empty() ? "" : "  ", remark));
  }

  void report_own(const std::string& kind, double seconds, std::string_view remark = "") {
    own_ = seconds;
    record_.add("kind", kind);
    report(kind, "", seconds, remark);
  }

  void report_peer(const std::string& name, double seconds, const std::string& details = "") {
    rivals_.emplace(seconds, name);
    record_.add("peer", name).add("ratio", seconds / own_);
    report(name, "peer", seconds, advantage(seconds) + details);
  }

  /// Adds it to the record, and returns it as text.
  std::string note_setting(const std::string& prefix, GridShape shape, Index block) {
    const std::string grid = to_text(shape);
    record_.add(prefix + "grid", grid).add(prefix + "nb", block);
    return fmt::format("grid {}, nb {}", grid, block);
  }

  std::string advantage(double seconds) const {
    return fmt::format("meshla is {:.2f}x as fast", seconds / own_);
  }

  void report_memory(const MemoryWatch& watch) {
    const std::optional<Index> growth = watch.peak_growth();
    if (!grid_.backend().host_accessible() ||
        ranks().all_reduced(Reduce::min, Index{growth.has_value()}) == 0)
      return;
    const Index extra = std::max<Index>(0, ranks().all_reduced(Reduce::sum, *growth) - bytes());
    const double share = static_cast<double>(extra) / static_cast<double>(bytes());
    record_.add("extra_memory_bytes", extra).add("extra_memory_fraction", share);
    context_.print(fmt::format("  extra memory in place: {:.1f} MiB, {:.1f}% of the matrix",
                               static_cast<double>(extra) / (1 << 20), 100 * share));
  }

  cli::Context& context_;
  const Rules& rules_;
  Index m_;
  Index n_;
  Grid grid_ = context_.make_grid(1, 1);
  Index block_ =
      context_.flags().block != 0 ? context_.flags().block : balanced_block(grid_, m_, n_);
  cli::Record record_;
  double own_ = 0;
  /// Their names, by their seconds.
  std::map<double, std::string> rivals_;
  bool passed_ = true;
};

}  // namespace

Standing race_transposition(cli::Context& context, const Problem& problem, const Rules& rules) {
  return cli::with_scalar_type(problem.type, [&]<Scalar T>() {
    return Heat<T>(context, rules, problem.m, problem.n).run(problem.type);
  });
}

}  // namespace meshla::bench
