#include "apps/hpl/run.hpp"

#include <algorithm>
#include <exception>
#include <filesystem>

#include "apps/hpl/progress.hpp"
#include "apps/hpl/report.hpp"
#include "dist/communicator.hpp"
#include "dist/io/naming.hpp"
#include "dist/sleeping_barrier.hpp"
#include "src/fail.hpp"
#include "src/formats/input_stream.hpp"

namespace meshla::hpl {
namespace {

Index ranks_of(GridShape shape) { return Index{shape.rows} * shape.cols; }

std::string read_text(const std::string& path) {
  std::error_code unknown;
  require(std::filesystem::exists(path, unknown) || unknown,
          "there is no such file; `meshla-hpl --suggest FILE` writes one for this machine");
  formats::InputStream stream = formats::InputStream::open(path);
  return std::string(stream.peek(formats::InputStream::longest_line));
}

Input read_input(const Communicator& job, const std::string& path, const cli::CommonFlags& flags) {
  std::string text;
  job.on_root([&] { text = read_text(path); });
  job.broadcast(text, 0);
  Input input = parse_input(text);
  job.on_root([&] {
    std::error_code missing;
    require(input.device != Device::file ||
                !std::filesystem::equivalent(path, input.output_file, missing),
            "line 3: the output would overwrite this very file");
  });

  if (flags.block != 0) input.blocks = {flags.block};
  if (flags.grid) input.grids = {*flags.grid};
  return input;
}

class Run {
 public:
  Run(cli::Context& context, const std::string& path, bool mixed_precision)
      : context_(context),
        job_(Communicator::duplicate(context.comm())),
        input_(io::naming(path, [&] { return read_input(job_, path, context.flags()); })),
        mixed_(mixed_precision) {}

  cli::ExitCode to_the_end() {
    for (const GridShape shape : input_.grids) require_ranks(shape);
    std::string backend;
    for (const GridShape shape : input_.grids) {
      on_grid(shape, [&](const Grid& grid) {
        require_memory(grid);
        backend = grid.backend().name();
      });
    }

    job_.on_root([&] { report_.emplace(context_, input_, backend, mixed_); });
    if (input_.device == Device::file) context_.note("the results go to " + input_.output_file);
    if (!input_.is_checked())
      context_.warn("the threshold is not above 0, so no result is checked");
    progress_.emplace(context_, input_);
    for (const GridShape shape : input_.grids) {
      on_grid(shape, [&](const Grid& grid) { run_tests(grid); });
    }
    job_.on_root([&] { report_->write_summary(); });

    const bool failed = report_ && report_->has_failures();
    return job_.all_reduced(Reduce::max, Index{failed}) == 0 ? cli::ExitCode::ok
                                                             : cli::ExitCode::numerical;
  }

 private:
  void require_ranks(GridShape shape) const {
    if (ranks_of(shape) <= job_.size()) return;
    fail(Error::Kind::resource,
         "the {}x{} grid needs {} ranks, and the job has {}; start more, or give --grid",
         shape.rows, shape.cols, ranks_of(shape), job_.size());
  }

  void require_memory(const Grid& grid) const {
    const Index order = *std::max_element(input_.orders.begin(), input_.orders.end());
    for (const Index block : input_.blocks) {
      grid.require_memory(Problem{order, block, mixed_}.local_bytes(grid),
                          fmt::format("N = {} with NB = {} on the {}x{} grid", order, block,
                                      grid.shape().rows, grid.shape().cols));
    }
  }

  /// Runs `work` on the first ranks of the job, while the others sleep. Its error reaches them all.
  void on_grid(GridShape shape, const std::function<void(const Grid&)>& work) {
    const bool member = job_.rank() < ranks_of(shape);
    const Communicator ranks =
        job_.split(member ? 0 : 1, member ? grid_rank(input_.mapping, shape, job_.rank()) : 0);
    GridOptions options = context_.grid_options(0, 0);
    options.shape = shape;
    options.progress = [this](std::string_view, double fraction) { progress_->advance(fraction); };

    std::exception_ptr failure;
    try {
      if (member) work(Grid(ranks.handle(), options));
    } catch (const Error&) {
      if (!cli::all_ranks_failed(ranks.handle())) throw;
      failure = std::current_exception();
    }
    sleep_until_all_arrive(job_.handle());
    job_.on_root([&] {
      if (failure) std::rethrow_exception(failure);
    });
  }

  void run_tests(const Grid& grid) {
    const int idle = job_.size() - grid.size();
    context_.note(fmt::format("grid {}x{}, backend {}, threads per rank: {}{}", grid.shape().rows,
                              grid.shape().cols, grid.backend().name(), grid.threads(),
                              idle > 0 ? fmt::format(", idle ranks: {}", idle) : ""));
    for (const Index order : input_.orders) {
      for (const Index block : input_.blocks) {
        for (Index variant = 0; variant < input_.variants.count(); ++variant) {
          progress_->start_test({order, block}, grid.shape());
          const Result result = run_test(grid, {order, block, mixed_}, input_.is_checked());
          grid.all_or_none([&] {
            if (report_) report_->add(result, input_.variants.label(variant));
          });
        }
      }
    }
  }

  cli::Context& context_;
  Communicator job_;
  Input input_;
  bool mixed_;
  std::optional<Report> report_;
  std::optional<Progress> progress_;
};

}  // namespace

cli::ExitCode run_file(cli::Context& context, const std::string& path, bool mixed_precision) {
  return Run(context, path, mixed_precision).to_the_end();
}

}  // namespace meshla::hpl
