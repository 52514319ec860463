#include <fstream>

#include "apps/bench/bandwidth.hpp"
#include "apps/bench/front_ends.hpp"
#include "apps/bench/sparse_problems.hpp"
#include "dist/grid_state.hpp"
#include "meshla/io.hpp"
#include "src/fail.hpp"

namespace meshla::bench {

template <Scalar T>
KnownSystem<T>::KnownSystem(const SparseMatrix<T>& matrix, Index first_sample)
    : a(matrix), b(a.make_y()), x(a.make_x()) {
  multiply<T>(1, a, make_known_x(a, first_sample), 0, b);
}

template <Scalar T>
void KnownSystem<T>::solve(const SolverOptions& how) {
  const View<T> guess = x.local();
  a.grid().backend().queue().template kernels<T>().fill(
      0, {guess.data(), guess.ld() * guess.cols(), 1}, {});
  reports = KrylovSolver<T>(a, how).solve(b, x);
}

template <Scalar T>
SolverOptions KnownSystem<T>::settled(SolverOptions how) {
  if (how.method != Method::automatic) return how;
  SolverOptions no_steps = how;
  no_steps.max_iterations = 0;
  no_steps.method = Method::cg;
  try {
    solve(no_steps);
    how.method = Method::cg;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::input) throw;
    how.method = Method::bicgstab;
  }
  return how;
}

template <Scalar T>
double KnownSystem<T>::residual() const {
  const std::vector<T> wanted = b.own();
  Vector<T> product = a.make_y();
  multiply<T>(1, a, x, 0, product);
  const std::vector<T> reached = product.own();
  const Index samples = a.samples();
  std::vector<double> squares(2 * samples);
  for (Index k = 0; k < std::ssize(wanted); ++k) {
    squares[k % samples] += std::norm(wanted[k] - reached[k]);
    squares[samples + k % samples] += std::norm(wanted[k]);
  }
  a.grid().state().all().all_reduce(Reduce::sum, std::span(squares));
  double worst = 0;
  for (Index s = 0; s < samples && !std::isnan(worst); ++s) {
    const double square = squares[s] / squares[samples + s];
    if (!(square <= worst)) worst = square;
  }
  return std::sqrt(worst);
}

#define INSTANTIATE(T) template class KnownSystem<T>;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

namespace {

template <Scalar T>
void write_coordinates(const Communicator& ranks, const SparseInput& input, const Array<T>& values,
                       const std::string& path) {
  std::string own;
  for (Index i = 0, k = 0; i < input.own.rows(); ++i) {
    for (; k < input.own.starts[i + 1]; ++k) {
      fmt::format_to(std::back_inserter(own),
                     fmt::runtime(Complex<T> ? "{} {} {} {}\n" : "{} {} {}\n"),
                     input.first_row + i + 1, input.own.columns[k] + 1, std::real(values[k]),
                     std::imag(values[k]));
    }
  }
  std::ofstream file;
  if (ranks.rank() == 0) file.open(path);
  file << fmt::format("%%MatrixMarket matrix coordinate {} general\n{} {} {}\n",
                      Complex<T> ? "complex" : "real", input.rows, input.cols, input.entries);
  for (int rank = 0; rank < ranks.size(); ++rank) {
    std::string lines = rank == ranks.rank() ? own : "";
    ranks.broadcast(lines, rank);
    file << lines;
  }
  ranks.on_root([&] {
    if (!file.flush()) fail(Error::Kind::resource, "cannot write {:?}", path);
  });
}

/// A comes as a Matrix Market file.
template <Scalar T>
Errand make_errand(const SparseRace& race, const SparseInput& input, const Array<T>& values,
                   KnownSystem<T>& system, const SolverOptions& how) {
  Errand errand{.options = {{"precision", std::same_as<Real<T>, float> ? "single" : "double"},
                            {"method", std::string(to_string(how.method))},
                            {"preconditioner", std::string(to_string(how.preconditioner))},
                            {"tol", fmt::to_string(how.tolerance.value())}},
                .matrix_file = "a.mtx"};
  errand.write = [&](const std::string& a, const std::string& b) {
    write_coordinates(race.ranks(), input, values, a);
    const Matrix<T> column(race.grid(), input.rows, 1);
    redistribute(system.b, column);
    write_matrix(column, b);
  };
  errand.check = [&](const std::string& x) {
    redistribute(read_matrix<T>(race.grid(), x), system.x);
    return is_solved(system.residual(), how) ? 0.0 : INFINITY;
  };
  return errand;
}

/// No outside library has such an interface, so the peer is meshla's own API.
Standing time_front_end(const SparseRace& race, const SparseInput& input, cli::ScalarType type,
                        Interface interface, const Errand& errand, const Score& api) {
  const auto front_end =
      make_front_end(interface, errand, race.grid(), race.context().flags().block);
  Score score;
  for (Index round = 0; round < race.rounds_for(api.seconds); ++round) {
    front_end->take_turn(race.ranks(), race.pace(), score);
  }
  const std::string suffix = fmt::format(", {}", name_of(interface));
  cli::Record record = race.start_record("krylov", input, type, suffix, interface);
  race.print_line(name_of(interface), score, "from the files of A and b to that of x");
  const Runner peer{.library = "meshla's API", .variant = "in memory", .call = {}, .score = api};
  Standing standing = race.finish(record, score, {&peer, 1});
  standing.label = suffix;
  standing.does_more = true;
  return standing;
}

template <Scalar T>
std::vector<Standing> time_solve(const SparseRace& race, const SparseInput& input,
                                 cli::ScalarType type, const SolverOptions& asked,
                                 std::span<const Interface> interfaces) {
  const Array<T> values = input.convert<T>(input.own.values);
  KnownSystem<T> system(race.assemble(input.cols, input.with(values)));
  const SolverOptions how = system.settled(asked);
  double residual = 0;
  Runner meshla{.library = "meshla",
                .variant = "",
                .call = [&] { system.solve(how); },
                .check = [&] { return is_solved(residual = system.residual(), how); }};

  const std::vector<T> b = system.b.own();
  Array<T> result(b.size());
  const auto rivals = race.enter_peers<T>(
      input,
      {.own_cols = system.x.own_rows(), .values = values, .b = b.data(), .result = result.data()},
      &how);
  for (Runner& runner : rivals->runners) {
    runner.check = [&] {
      system.x.set_own(result);
      std::fill(result.begin(), result.end(), NAN);
      return is_solved(system.residual(), how);
    };
  }

  // With Jacobi, an iteration of CG reads x, r, p, A p and the diagonal at least once more, and
  // writes the first three.
  const double bytes = product_bytes<T>(input) + 8.0 * sizeof(T) * input.rows;
  const bool bound_by_memory = how.method == Method::cg && !race.emulated();
  Bandwidth bandwidth(race.grid(), product_bytes<T>(input) + 3.0 * sizeof(T) * input.rows,
                      bound_by_memory);
  race.run("krylov " + input.name, {{&meshla, 1}, bandwidth.readers(), rivals->runners});

  const Report& report = system.reports.front();
  const Index iterations = report.iterations.value_or(0);
  const double each = meshla.score.seconds / std::max<Index>(iterations, 1);
  cli::Record record = race.start_record("krylov", input, type);
  record.add("method", std::string(to_string(how.method)));
  record.add("preconditioner",
             std::string(to_string(report.preconditioner.value_or(how.preconditioner))));
  record.add("tolerance", *how.tolerance).add("status", std::string(to_string(report.status)));
  record.add("iterations", iterations).add("relative_residual", residual);
  race.print_line("meshla", meshla.score,
                  fmt::format("{}, {} iterations to {:.2g}{}{}", to_string(how.method), iterations,
                              residual, report.ok() ? "" : ": ", report.message));
  race.print_line("an iteration", {each}, bandwidth.add_rate(record, "", bytes, each));
  bandwidth.add_to(record);
  race.print_modelled(record, meshla.modelled);
  std::vector standings{race.finish(record, meshla.score, rivals->runners)};

  for (const Interface interface : interfaces) {
    if (interface != Interface::cli && interface != Interface::service) continue;
    standings.push_back(time_front_end(
        race, input, type, interface, make_errand(race, input, values, system, how), meshla.score));
  }
  return standings;
}

}  // namespace

std::vector<Standing> bench_krylov(const SparseRace& race, const SparseInput& input,
                                   cli::ScalarType type, const SolverOptions& asked,
                                   std::span<const Interface> interfaces) {
  return cli::with_scalar_type(
      type, [&]<Scalar T>() { return time_solve<T>(race, input, type, asked, interfaces); });
}

}  // namespace meshla::bench
