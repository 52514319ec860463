#include "apps/cli/transpose.hpp"

#include "apps/cli/modelled.hpp"
#include "dist/io/generator.hpp"
#include "dist/io/read.hpp"
#include "meshla/transpose.hpp"

namespace meshla::cli {
namespace {

bool is_single(MPI_Comm comm, const std::string& source) {
  if (io::Generator::parse(source)) return false;
  const formats::BinaryType type = io::read_header(comm, source).binary;
  return (type.kind == 'f' && type.bytes == 4) || (type.kind == 'c' && type.bytes == 8);
}

class TransposeCommand final : public Command {
 public:
  std::string name() const override { return "transpose"; }
  std::string summary() const override {
    return "Transpose a matrix, with one copy of it in memory";
  }

  void declare(Flags& flags) override {
    flags.text("A", source_, "A .mtx, .mtx.gz or .npy file, or a generator: random:4096",
               Presence::required);
    flags.text("-o,--output", output_, "Write the result to this .mtx, .mtx.gz or .npy file",
               Presence::required);
    flags.toggle("--conjugate", conjugate_, "Conjugate the entries too");
    flags.choice("--precision", single_precision_, {{"double", false}, {"single", true}},
                 "Default: single for a NumPy file in that, and otherwise double");
  }

  ExitCode run(Context& context) override {
    const MatrixDescription a = describe_matrix(context.comm(), source_);
    check_writable(context.comm(), output_);
    const ScalarType type{a.is_complex,
                          single_precision_.value_or(is_single(context.comm(), source_))};
    const Grid grid = context.make_grid(1, 1);
    with_scalar_type(type, [&]<Scalar T>() { transpose<T>(context, grid, a); });

    const std::string shape = fmt::format("{}x{}", grid.shape().rows, grid.shape().cols);
    Record record;
    record.add("status", std::string("ok")).add("backend", grid.backend().name());
    record.add("rows", a.cols).add("cols", a.rows).add("seconds", seconds_);
    record.add("matrix", source_).add("output", output_).add("conjugated", conjugate_);
    record.add("type", type.name()).add("grid", shape).add("threads", Index{grid.threads()});
    add_modelled(record, modelled_);
    context.print(record);

    const auto line = [&](std::string_view label, std::string_view text) {
      context.print(fmt::format("{:<16}{}", label, text));
    };
    line("matrix", fmt::format("{}, {} x {}, {}", source_, a.rows, a.cols, type.name()));
    line("backend", fmt::format("{}, grid {}", grid.backend().name(), shape));
    line("seconds", fmt::format("{:.3g}", seconds_));
    if (modelled_) line("modelled", to_text(*modelled_));
    line(conjugate_ ? "adjoint" : "transpose", fmt::format("{}, {} x {}", output_, a.cols, a.rows));
    return ExitCode::ok;
  }

 private:
  template <Scalar T>
  void transpose(Context& context, const Grid& grid, const MatrixDescription& description) {
    context.show_progress("reading " + source_);
    const Index block = context.flags().block != 0
                            ? context.flags().block
                            : balanced_block(grid, description.rows, description.cols);
    Matrix<T> a = read_matrix<T>(grid, source_, {block, block});
    context.show_progress("transposing");
    grid.take_modelled();
    const double start = MPI_Wtime();
    a.transpose_in_place(conjugate_ ? Op::adjoint : Op::transpose);
    seconds_ = MPI_Wtime() - start;
    modelled_ = grid.take_modelled();
    context.show_progress("writing " + output_);
    write_matrix(a, output_);
  }

  std::string source_;
  std::string output_;
  bool conjugate_ = false;
  std::optional<bool> single_precision_;
  double seconds_ = 0;
  std::optional<Modelled> modelled_;
};

}  // namespace

std::unique_ptr<Command> make_transpose_command() { return std::make_unique<TransposeCommand>(); }

}  // namespace meshla::cli
