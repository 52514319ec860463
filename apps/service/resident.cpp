#include "apps/service/resident.hpp"

#include "apps/cli/solve_report.hpp"
#include "apps/service/complex_parts.hpp"
#include "dist/io/read.hpp"
#include "dist/io/write.hpp"

namespace meshla::service {
namespace {

/// Right-hand sides and solutions up to this size need no room under the memory limit, so that a
/// full service still solves. A batch stops growing here too.
constexpr double free_bytes = 64 << 20;

template <Scalar T>
class TypedResident : public Resident {
 public:
  TypedResident(const Grid& grid, const cli::Plan& plan, const Layout& layout,
                cli::SystemMatrix<T> a)
      : grid_(grid),
        plan_(plan),
        layout_(plan.sparse ? layout : layout_of(std::get<Matrix<T>>(a))),
        sparse_(plan.sparse ? std::optional(std::get<SparseMatrix<T>>(a)) : std::nullopt),
        solver_(cli::make_solver<T>(std::move(a), plan)),
        modelled_(grid.take_modelled()) {}

  const Report& report() const override { return solver_.report(); }

  cli::Record describe() const override {
    return cli::to_record(grid_, plan_, {solver_.report(), {}, modelled_});
  }

  Index bytes_held() const override {
    return grid_.state().all().all_reduced(Reduce::sum, static_cast<Index>(solver_.bytes_held()));
  }

  void solve(std::span<Job> jobs, const Catalog& catalog) override {
    const Index bytes_before = sparse_ ? bytes_held() : 0;
    // The catalog learns of this solver's growth only after the last job.
    const auto spare_bytes = [&] {
      return catalog.spare_bytes() - static_cast<double>(sparse_ ? bytes_held() - bytes_before : 0);
    };
    std::vector<Problem> batch;
    double bytes = 0;
    for (Job& job : jobs) {
      try {
        batch.push_back(read(job, catalog));
        bytes += bytes_of(batch.back().b.cols());
      } catch (const Error& error) {
        job.finish(failure(error));
      }
      if (batch.empty() || (bytes < free_bytes && &job != &jobs.back())) continue;
      if (batch.size() == 1 || !solve_together(batch, spare_bytes())) {
        for (const Problem& problem : batch) solve_alone(problem, spare_bytes());
      }
      batch.clear();
      bytes = 0;
    }
    if (sparse_) keep_within_limit(spare_bytes());
  }

 private:
  struct Problem {
    Job* job;
    formats::Header header;
    bool gzipped;
    Matrix<T> b;
  };

  // A sparse solver always gets the work vectors of its first method, so that a full service still
  // solves. Where the limit leaves no room to keep those, it starts afresh.
  void keep_within_limit(double spare_bytes) {
    if (spare_bytes < 0) {
      try {
        solver_ = Solver<T>(*sparse_, plan_.options);
      } catch (const Error&) {
        // The machine has no room for a second one, so the first serves on.
      }
    }
    const Method method = solver_.report().method;
    if (method != Method::automatic && !is_iterative(method)) sparse_.reset();
  }

  static bool is_split(const formats::Header& header) {
    return !Complex<T> && header.field == formats::Field::complex;
  }

  double bytes_of(Index columns) const {
    return static_cast<double>(plan_.a.rows + plan_.a.cols) * static_cast<double>(columns) *
           sizeof(T);
  }

  Problem read(Job& job, const Catalog& catalog) const {
    io::SharedReader reader(grid_.state(), [&] { return job.body.open(); });
    const formats::Header header = reader.header();
    require(header.rows == plan_.a.rows,
            "the right-hand side is {} x {}, but the matrix '{}' is {} x {}", header.rows,
            header.cols, job.name, plan_.a.rows, plan_.a.cols);
    // Even without rows, each column takes time and a few numbers.
    const double bytes = std::max(bytes_of(header.cols), 64 * static_cast<double>(header.cols)) *
                         (is_split(header) ? 2 : 1);
    if (bytes > free_bytes) catalog.require_room("this solve", bytes);

    bool gzipped = job.body.is_gzipped();
    grid_.state().all().broadcast(std::span(&gzipped, 1), 0);
    if constexpr (!Complex<T>) {
      if (is_split(header)) {
        return {&job, header, gzipped,
                split_parts<T>(io::read_dense<std::complex<T>>(reader, grid_, layout_))};
      }
    }
    return {&job, header, gzipped, io::read_dense<T>(reader, grid_, layout_)};
  }

  // False if there is no solution for all, which says nothing yet about each.
  bool solve_together(std::span<const Problem> batch, double spare_bytes) {
    std::vector<Range> columns;
    Index count = 0;
    for (const Problem& problem : batch) {
      columns.push_back({count, count + problem.b.cols()});
      count = columns.back().end;
    }
    Solution<T> solution;
    try {
      const Matrix<T> b(grid_, plan_.a.rows, count, layout_);
      for (std::size_t k = 0; k < batch.size(); ++k) {
        redistribute(batch[k].b, b.col_block(columns[k]));
      }
      grid_.take_modelled();
      solution = solver_.solve(b, spare_bytes);
    } catch (const Error&) {
      return false;
    }
    if (!solution.x) return false;
    const cli::Record record = report_on(std::move(solution.report), std::ssize(batch));
    for (std::size_t k = 0; k < batch.size(); ++k) {
      batch[k].job->finish(answer(batch[k], solution.x->col_block(columns[k]), record));
    }
    return true;
  }

  void solve_alone(const Problem& problem, double spare_bytes) {
    try {
      grid_.take_modelled();
      Solution<T> solution = solver_.solve(problem.b, spare_bytes);
      cli::Record record = report_on(std::move(solution.report), 1);
      problem.job->finish(solution.x ? answer(problem, *solution.x, std::move(record))
                                     : Outcome{HttpCode::unprocessable, std::move(record)});
    } catch (const Error& error) {
      problem.job->finish(failure(error));
    }
  }

  cli::Record report_on(Report report, Index requests) const {
    cli::Record record =
        cli::to_record(grid_, plan_, {std::move(report), {}, grid_.take_modelled()});
    record.add("batch", requests);
    return record;
  }

  Outcome answer(const Problem& problem, const ConstMatrixRef<T>& x, cli::Record record) const {
    record.add("name", problem.job->name).add("rhs_count", problem.header.cols);
    Spool file;
    const auto write = [&](const auto& matrix) {
      io::write_stream(matrix, {problem.header.format, problem.gzipped},
                       {.one_dimensional = problem.header.one_dimensional},
                       [&](std::string_view bytes) { file.append(bytes); });
    };
    try {
      if (!is_split(problem.header)) {
        write(x);
      } else if constexpr (!Complex<T>) {
        write(join_parts(x));
      }
    } catch (const Error& error) {
      return failure(error);
    }
    return {HttpCode::ok, std::move(record), std::move(file)};
  }

  Grid grid_;
  cli::Plan plan_;
  /// Of right-hand sides.
  Layout layout_;
  /// Shares the solver's matrix, for as long as that iterates.
  std::optional<SparseMatrix<T>> sparse_;
  Solver<T> solver_;
  std::optional<Modelled> modelled_;
};

}  // namespace

std::unique_ptr<Resident> Resident::load(const cli::Context& context, const Grid& grid,
                                         const cli::Plan& plan, io::SharedReader& reader) {
  return cli::with_scalar_type(plan.type, [&]<Scalar T>() -> std::unique_ptr<Resident> {
    cli::SystemMatrix<T> a = cli::read_system_matrix<T>(context, grid, plan, &reader, 1);
    grid.take_modelled();
    return std::make_unique<TypedResident<T>>(grid, plan, cli::layout_for(context, grid, plan),
                                              std::move(a));
  });
}

}  // namespace meshla::service
