#include "apps/cli/command.hpp"

#include "apps/hpl/run.hpp"
#include "apps/hpl/suggest.hpp"
#include "src/fail.hpp"

namespace meshla::hpl {
namespace {

class HplCommand : public cli::Command {
 public:
  std::string name() const override { return "meshla-hpl"; }
  std::string summary() const override {
    return "The Linpack benchmark, with HPL's input and output. Runs alone or under mpirun.\n"
           "--grid and --nb replace the lists of the input.";
  }

  void declare(cli::Flags& flags) override {
    constexpr Index most = 100'000'000;
    flags.text("FILE", path_, "The input (default: HPL.dat)");
    flags.choice("--precision", mixed_, {{"double", false}, {"mixed", true}},
                 "Mixed factors in single precision and refines, which is not an HPL result");
    flags.toggle("--suggest", suggest_, "Write an input, to FILE or else to standard output, for:");
    flags.number("--nodes", target_.nodes, 1, most, "  this many nodes (default: this job's)");
    flags.number("--ranks", target_.ranks, 1, most,
                 "  this many ranks in all (default: as many per node as now)");
    flags.text("--memory", target_.memory,
               "  this memory per node, such as 256G (default: available)");
    flags.text("--time", target_.time, "  about this time, such as 30m (default: no limit)");
    flags.number("--gflops", target_.gflops, 1, most, "  this speed per node (default: measured)");
  }

  cli::ExitCode run(cli::Context& context) override {
    if (suggest_) {
      suggest(context, target_, path_);
      return cli::ExitCode::ok;
    }
    require(target_ == Target{}, "--nodes, --ranks, --memory, --time and --gflops need --suggest");
    return run_file(context, path_.empty() ? "HPL.dat" : path_, mixed_);
  }

 private:
  std::string path_;
  bool mixed_ = false;
  bool suggest_ = false;
  Target target_;
};

}  // namespace
}  // namespace meshla::hpl

std::vector<std::unique_ptr<meshla::cli::Command>> meshla::cli::make_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(std::make_unique<hpl::HplCommand>());
  return commands;
}
