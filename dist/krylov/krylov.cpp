#include "meshla/krylov.hpp"

#include <map>
#include <variant>

#include "dist/krylov/attempt.hpp"
#include "dist/krylov/one_by_one.hpp"
#include "dist/solver/largest.hpp"
#include "dist/solver/report.hpp"
#include "dist/sparse/limits.hpp"
#include "src/log.hpp"

namespace meshla {
namespace {

struct Choice {
  Method method;
  Preconditioner preconditioner;

  friend bool operator==(Choice, Choice) = default;
};

/// What decides a choice's NearInverse: its kind, and whether it must be definite.
using InverseKey = std::pair<Preconditioner, bool>;
InverseKey key_of(Choice choice) { return {choice.preconditioner, choice.method == Method::cg}; }

void require_valid(const SolverOptions& options) {
  require(options.method == Method::automatic || is_iterative(options.method),
          "{} is not a Krylov method", to_string(options.method));
  require(!options.tolerance || (*options.tolerance > 0 && *options.tolerance < 1),
          "the tolerance must be above 0 and below 1, not {}", options.tolerance.value_or(0));
  require(options.max_iterations >= 0, "the most iterations cannot be {}", options.max_iterations);
  require(options.restart >= 1, "GMRES cannot restart after {} iterations", options.restart);
}

/// What to try, in turn. Jacobi comes first where it is likely to do: it is parallel, and does not
/// depend on the grid.
std::vector<Choice> make_plan(const SolverOptions& options, bool seems_definite, bool dominant) {
  std::vector<Choice> plan;
  const auto add = [&](Method method, Preconditioner usual) {
    const bool open = options.preconditioner == Preconditioner::automatic;
    const Choice choice{method, open ? usual : options.preconditioner};
    if (std::find(plan.begin(), plan.end(), choice) == plan.end()) plan.push_back(choice);
  };
  if (options.method != Method::automatic) {
    const bool simple = options.method == Method::cg || dominant;
    add(options.method, simple ? Preconditioner::jacobi : Preconditioner::ilu);
    return plan;
  }
  const Method short_recurrence = seems_definite ? Method::cg : Method::bicgstab;
  if (seems_definite || dominant) add(short_recurrence, Preconditioner::jacobi);
  add(short_recurrence, Preconditioner::ilu);
  add(Method::gmres, Preconditioner::ilu);
  return plan;
}

/// Runs the plan on all samples at once, of which there may be just one.
template <Scalar T>
class Together {
 public:
  Together(SparseMatrix<T> a, const SolverOptions& options)
      : a_(std::move(a)),
        options_(options),
        space_(a_.grid(), {a_.state().placement().own_rows().size(), a_.state().width()},
               a_.rows()) {
    study();
  }

  std::vector<Report> solve(const Vector<T>& b, Vector<T>& x, double spare_bytes) {
    const double start = MPI_Wtime();
    require_fit(a_, x, b);
    if (version_ != a_.state().version()) study();
    T* const solution = x.local().data();
    require(std::isfinite(largest(space_.norm(LineNorm::max, solution))),
            "the first guess has an entry that is NaN or overflows");
    std::optional<Vector<T>> guess;
    if (first_choice_ + 1 < plan_.size()) {
      space_.sweep({space_.copy(solution, guess.emplace(a_.make_x()).local().data())});
    }

    const double held_before = bytes_held();
    std::vector<Report> reports(a_.samples());
    Each<Report*> open =
        space_.each([&](Index s) { return s < a_.samples() ? &reports[s] : nullptr; });
    for (std::size_t k = first_choice_;; ++k) {
      attempt(plan_[k], b.local().data(), solution, open);
      const auto ok = [](const Report& report) { return report.ok(); };
      if (std::all_of(reports.begin(), reports.end(), ok)) {
        // Later solves need not fail in the same way first.
        if (a_.samples() == 1) first_choice_ = k;
        break;
      }
      if (k + 1 == plan_.size()) break;
      if (!has_room(plan_[k + 1], held_before, spare_bytes, reports)) break;
      give_up(open, guess->local().data(), solution);
    }
    a_.grid().backend().queue().finish();
    const double seconds = seconds_since(start, a_.grid());
    for (Report& report : reports) report.seconds = seconds;
    return reports;
  }

  double bytes_held() const {
    double total = a_.bytes_held() + space_.bytes();
    if (survey_) total += bytes_of(survey_->diagonal);
    for (const auto& entry : inverses_) total += entry.second.bytes();
    return total;
  }

 private:
  void study() {
    inverses_.clear();
    survey_.emplace(a_.state(), space_);
    const auto none = [&](const Each<Index>& counts) {
      return counts == Each<Index>(counts.size());
    };
    const bool may_be_definite =
        options_.method == Method::automatic && none(survey_->other_than_positive);
    bool seems_definite = false;
    if (may_be_definite || options_.method == Method::cg) {
      const Each<bool> hermitian = seems_hermitian(a_.state(), space_);
      const Index other = std::find(hermitian.begin(), hermitian.end(), false) - hermitian.begin();
      seems_definite = other == space_.width();
      require(seems_definite || may_be_definite,
              "cg needs a symmetric (Hermitian) matrix, and {} is not",
              name_of_sample(other, a_.samples()));
    }
    plan_ = make_plan(options_, seems_definite, none(survey_->not_dominant));
    first_choice_ = 0;
    inverse_for(plan_.front());
    version_ = a_.state().version();
  }

  NearInverse<T>& inverse_for(Choice choice) {
    const auto [kind, definite] = key_of(choice);
    return inverses_.try_emplace({kind, definite}, a_.state(), *survey_, kind, definite)
        .first->second;
  }

  void attempt(Choice choice, const T* b, T* x, const Each<Report*>& open) {
    logger().debug("trying {} with {}", to_string(choice.method), to_string(choice.preconditioner));
    Attempt<T>{a_.state(), *survey_, space_, inverse_for(choice), choice.method, options_}.run(
        b, x, open);
  }

  /// Whether the solver would grow by at most `spare_bytes`, from what it held before this solve.
  /// If not, the reports of the samples that failed say so.
  bool has_room(Choice next, double held_before, double spare_bytes,
                std::vector<Report>& reports) const {
    if (spare_bytes == no_limit) return true;
    const Index vectors = vectors_for<T>(next.method, options_, a_.rows());
    double growth = bytes_held() - held_before;
    growth += std::max(0.0, space_.bytes_for(vectors) - space_.bytes());
    if (!inverses_.contains(key_of(next))) {
      growth += NearInverse<T>::bytes_for(a_.state(), next.preconditioner);
    }
    growth = a_.grid().state().all().all_reduced(Reduce::sum, growth);
    if (growth <= std::max(spare_bytes, 0.0)) return true;
    for (Report& report : reports) {
      if (!report.ok()) report.message += no_room_for(to_string(next.method), growth, spare_bytes);
    }
    return false;
  }

  /// Closes the samples that are solved, and takes the others back to the first guess.
  void give_up(Each<Report*>& open, const T* guess, T* x) {
    for (Report*& report : open) {
      if (report != nullptr && report->ok()) report = nullptr;
      if (report != nullptr) report->fallbacks = fallbacks_after(*report);
    }
    const auto where = [&](bool is_open) {
      return space_.each([&](Index s) { return (open[s] != nullptr) == is_open ? T{1} : T{0}; });
    };
    space_.sweep({{where(true), guess, where(false), x}});
  }

  SparseMatrix<T> a_;
  SolverOptions options_;
  Space<T> space_;
  Index version_ = -1;
  std::optional<Survey<T>> survey_;
  std::vector<Choice> plan_;
  std::size_t first_choice_ = 0;
  std::map<InverseKey, NearInverse<T>> inverses_;
};

template <Scalar T>
using Strategy = std::variant<Together<T>, OneByOne<T>>;

template <Scalar T>
Strategy<T> choose_strategy(SparseMatrix<T> a, const SolverOptions& options) {
  require_valid(options);
  require(a.rows() == a.cols(), "a Krylov method needs a square matrix, not {} x {}", a.rows(),
          a.cols());
  if (is_faster_one_by_one(a, options)) {
    return Strategy<T>(std::in_place_type<OneByOne<T>>, std::move(a), options);
  }
  return Strategy<T>(std::in_place_type<Together<T>>, std::move(a), options);
}

}  // namespace

template <Scalar T>
class KrylovSolver<T>::State {
 public:
  State(SparseMatrix<T> a, const SolverOptions& options)
      : strategy(choose_strategy(std::move(a), options)) {}

  Strategy<T> strategy;
};

template <Scalar T>
KrylovSolver<T>::KrylovSolver(SparseMatrix<T> a, const SolverOptions& options)
    : state_(std::make_unique<State>(std::move(a), options)) {}

template <Scalar T>
KrylovSolver<T>::KrylovSolver(KrylovSolver&&) noexcept = default;
template <Scalar T>
KrylovSolver<T>& KrylovSolver<T>::operator=(KrylovSolver&&) noexcept = default;
template <Scalar T>
KrylovSolver<T>::~KrylovSolver() = default;

template <Scalar T>
std::vector<Report> KrylovSolver<T>::solve(const Vector<T>& b, Vector<T>& x, double spare_bytes) {
  return std::visit([&](auto& how) { return how.solve(b, x, spare_bytes); }, state_->strategy);
}

template <Scalar T>
double KrylovSolver<T>::bytes_held() const {
  return std::visit([](const auto& how) { return how.bytes_held(); }, state_->strategy);
}

bool calls_for_sparse(const MatrixDescription& a, Method method) {
  // Up to here a dense solve takes a second or two, and gives all the digits and a condition
  // number.
  constexpr Index quick_dense_order = 5000;
  if (method != Method::automatic) return is_iterative(method);
  return a.rows == a.cols && a.rows > quick_dense_order && a.sparse_entries &&
         *a.sparse_entries / a.rows < a.rows / 10;
}

#define MESHLA_INSTANTIATE(T) template class KrylovSolver<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla
