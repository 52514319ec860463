#include "apps/bench/bandwidth.hpp"
#include "apps/bench/sparse_problems.hpp"
#include "dist/grid_state.hpp"
#include "src/fail.hpp"

namespace meshla::bench {

KnownSystem::KnownSystem(const SparseMatrix<double>& matrix, Index first_sample)
    : a(matrix), b(a.make_y()), x(a.make_x()) {
  multiply<double>(1, a, make_known_x(a, first_sample), 0, b);
}

void KnownSystem::solve(const SolverOptions& how) {
  const View<double> guess = x.local();
  a.grid().backend().queue().kernels<double>().fill(0, {guess.data(), guess.ld() * guess.cols(), 1},
                                                    {});
  reports = KrylovSolver<double>(a, how).solve(b, x);
}

SolverOptions KnownSystem::settled(SolverOptions how) {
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

double KnownSystem::residual() const {
  const std::vector<double> wanted = b.own();
  Vector<double> product = a.make_y();
  multiply<double>(1, a, x, 0, product);
  const std::vector<double> reached = product.own();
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

SparseOutcome bench_krylov(const SparseRace& race, const SparseInput& input,
                           const SolverOptions& asked) {
  KnownSystem system(race.assemble(input.cols, input.view()));
  const SolverOptions how = system.settled(asked);
  double residual = 0;
  Runner meshla{.library = "meshla",
                .variant = "",
                .call = [&] { system.solve(how); },
                .check = [&] { return is_solved(residual = system.residual(), how); }};

  const std::vector<double> b = system.b.own();
  Array<double> result(b.size());
  const auto rivals = race.enter_peers(
      input, {.own_cols = system.x.own_rows(), .b = b.data(), .result = result.data()},
      [&](SparsePeer& peer, const PeerSystem& theirs) { return peer.solves(theirs, how); });
  for (Runner& runner : rivals->runners) {
    runner.check = [&] {
      system.x.set_own(result);
      std::fill(result.begin(), result.end(), NAN);
      return is_solved(system.residual(), how);
    };
  }

  // With Jacobi, an iteration of CG reads x, r, p, A p and the diagonal at least once more, and
  // writes the first three.
  const double bytes = product_bytes(input) + 64.0 * input.rows;
  const bool bound_by_memory = how.method == Method::cg && !race.emulated();
  Bandwidth bandwidth(race.grid(), product_bytes(input) + 24.0 * input.rows, bound_by_memory);
  race.run("krylov " + input.name, {{&meshla, 1}, bandwidth.readers(), rivals->runners});

  const Report& report = system.reports.front();
  const Index iterations = report.iterations.value_or(0);
  const double each = meshla.score.seconds / std::max<Index>(iterations, 1);
  cli::Record record = race.start_record("krylov", input);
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
  return race.finish(record, meshla.score, rivals->runners);
}

}  // namespace meshla::bench
