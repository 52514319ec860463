// The module meshla_petsc, which only `meshla bench` loads. An error in PETSc ends the job.
#include <petscksp.h>

#include "apps/bench/sparse_peer.hpp"

namespace meshla::bench {
namespace {

template <class Object>
std::shared_ptr<Object> owned(Object* object, PetscErrorCode (*destroy)(Object**)) {
  return {object, [destroy](Object* doomed) { destroy(&doomed); }};
}

using Matrix = std::shared_ptr<_p_Mat>;

Mat make_sized(const PeerSystem& system) {
  Mat a = nullptr;
  MatCreate(PETSC_COMM_WORLD, &a);
  MatSetSizes(a, system.rows(), static_cast<int>(system.own_cols.size()), PETSC_DETERMINE,
              PETSC_DETERMINE);
  if (system.in_blocks) MatSetBlockSize(a, PeerSystem::block);
  return a;
}

Matrix make_aij(const PeerSystem& system) {
  Mat a = make_sized(system);
  MatSetType(a, MATAIJ);
  // The one for this number of ranks takes effect.
  for (const auto set : {MatSeqAIJSetPreallocationCSR, MatMPIAIJSetPreallocationCSR}) {
    set(a, system.starts.data(), system.columns.data(), system.values.data());
  }
  return owned(a, MatDestroy);
}

/// PETSc's own conversion to BAIJ takes minutes for a million rows.
Matrix make_baij(const PeerSystem& system) {
  constexpr int side = PeerSystem::block;
  std::vector<int> own(system.rows() / side);
  std::vector<int> others(own.size());
  for (int i = 0; i < system.rows(); i += side) {
    for (int k = system.starts[i]; k < system.starts[i + 1]; k += side) {
      const int column = system.columns[k];
      const bool is_own = system.own_cols.begin <= column && column < system.own_cols.end;
      ++(is_own ? own : others)[i / side];
    }
  }
  Mat a = make_sized(system);
  MatSetType(a, MATBAIJ);
  MatXAIJSetPreallocation(a, side, own.data(), others.data(), nullptr, nullptr);
  int row = 0;
  MatGetOwnershipRange(a, &row, nullptr);
  for (int i = 0; i < system.rows(); ++i, ++row) {
    const int first = system.starts[i];
    MatSetValues(a, 1, &row, system.starts[i + 1] - first, system.columns.data() + first,
                 system.values.data() + first, INSERT_VALUES);
  }
  MatAssemblyBegin(a, MAT_FINAL_ASSEMBLY);
  MatAssemblyEnd(a, MAT_FINAL_ASSEMBLY);
  return owned(a, MatDestroy);
}

std::vector<std::pair<std::string, Matrix>> make_formats(const PeerSystem& system) {
  const Matrix aij = make_aij(system);
  if (system.in_blocks) return {{"AIJ", aij}, {"BAIJ", make_baij(system)}};
  Mat sliced = nullptr;
  MatConvert(aij.get(), MATSELL, MAT_INITIAL_MATRIX, &sliced);
  return {{"AIJ", aij}, {"SELL", owned(sliced, MatDestroy)}};
}

std::shared_ptr<_p_Vec> wrap(const double* entries, Index count) {
  Vec vector = nullptr;
  int ranks = 0;
  MPI_Comm_size(PETSC_COMM_WORLD, &ranks);
  if (ranks == 1) {
    VecCreateSeqWithArray(PETSC_COMM_WORLD, 1, static_cast<int>(count), entries, &vector);
  } else {
    VecCreateMPIWithArray(PETSC_COMM_WORLD, 1, static_cast<int>(count), PETSC_DECIDE, entries,
                          &vector);
  }
  return owned(vector, VecDestroy);
}

/// Returns the iterations. Preconditioning on the right, where the method has it, and stopping on
/// the unpreconditioned norm make the goal the true residual.
Index solve(Mat a, Vec b, Vec x, const SolverOptions& how) {
  KSP solver = nullptr;
  PC preconditioner = nullptr;
  KSPCreate(PETSC_COMM_WORLD, &solver);
  KSPSetOperators(solver, a, a);
  KSPSetType(solver, how.method == Method::cg      ? KSPCG
                     : how.method == Method::gmres ? KSPGMRES
                                                   : KSPBCGS);
  KSPGMRESSetRestart(solver, static_cast<int>(how.restart));
  KSPGetPC(solver, &preconditioner);
  PCSetType(preconditioner, PCJACOBI);
  KSPSetNormType(solver, KSP_NORM_UNPRECONDITIONED);
  KSPSetTolerances(solver, how.tolerance.value(), 0, PETSC_DEFAULT,
                   static_cast<int>(how.max_iterations));
  KSPSolve(solver, b, x);
  int iterations = 0;
  KSPGetIterationNumber(solver, &iterations);
  KSPDestroy(&solver);
  return iterations;
}

class PetscPeer final : public SparsePeer {
 public:
  explicit PetscPeer(MPI_Comm comm) {
    PETSC_COMM_WORLD = comm;
    PetscOptionsSetValue(nullptr, "-no_signal_handler", "true");
    PetscInitializeNoArguments();
    PetscPushErrorHandler(PetscMPIAbortErrorHandler, nullptr);
  }
  PetscPeer(const PetscPeer&) = delete;
  PetscPeer& operator=(const PetscPeer&) = delete;
  ~PetscPeer() override { PetscFinalize(); }

  std::vector<Runner> products(const PeerSystem& system) override {
    const auto x = wrap(system.xs.front().entries + system.own_cols.begin, system.own_cols.size());
    const auto y = wrap(system.result, system.rows());
    std::vector<Runner> runners;
    for (const auto& format : make_formats(system)) {
      runners.push_back(
          {name_, format.first, [a = format.second, x, y] { MatMult(a.get(), x.get(), y.get()); }});
    }
    return runners;
  }

  std::vector<Runner> solves(const PeerSystem& system, const SolverOptions& how) override {
    const auto b = wrap(system.b, system.rows());
    const auto x = wrap(system.result, system.rows());
    std::vector<Runner> runners;
    for (const auto& format : make_formats(system)) {
      const auto count = std::make_shared<Index>();
      runners.push_back(
          {.library = name_,
           .variant = format.first,
           .call = [=, a = format.second] { *count = solve(a.get(), b.get(), x.get(), how); },
           .iterations = [count] { return *count; }});
    }
    return runners;
  }

 private:
  std::string name_ =
      "PETSc " + std::to_string(PETSC_VERSION_MAJOR) + "." + std::to_string(PETSC_VERSION_MINOR);
};

}  // namespace

SparsePeer* meshla_petsc_open(MPI_Comm comm) { return new PetscPeer(comm); }

}  // namespace meshla::bench
