#pragma once

#include <dlfcn.h>
#include <mpi.h>

#include <array>
#include <functional>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "meshla/scalar.hpp"

extern "C" {
int Csys2blacs_handle(MPI_Comm comm);
void Cfree_blacs_system_handle(int handle);
void Cblacs_gridinit(int* context, const char* order, int rows, int cols);
void Cblacs_gridmap(int* context, const int* ranks, int ld, int rows, int cols);
void Cblacs_gridinfo(int context, int* rows, int* cols, int* row, int* col);
void Cblacs_gridexit(int context);
}

// The same call to the real ScaLAPACK, which the program links, and to the drop-in, which it loads
// aside so that ScaLAPACK never calls into it.
namespace meshla::test {

enum class Library { real, drop_in };

inline void* find_symbol(Library library, const std::string& name) {
  static void* const drop_in = dlopen(MESHLA_DROP_IN, RTLD_NOW | RTLD_LOCAL);
  if (drop_in == nullptr) throw std::runtime_error(dlerror());
  void* const symbol = dlsym(library == Library::real ? RTLD_DEFAULT : drop_in, name.c_str());
  if (symbol == nullptr) throw std::runtime_error("no symbol " + name);
  return symbol;
}

struct BlacsGrid {
  int context = -1;
  int rows = 0;
  int cols = 0;
  int row = -1;
  int col = -1;

  /// `ranks` of `comm`, column by column. The other ranks are outside.
  BlacsGrid(MPI_Comm comm, int grid_rows, int grid_cols, const std::vector<int>& ranks) {
    const int system = context = Csys2blacs_handle(comm);
    Cblacs_gridmap(&context, ranks.data(), grid_rows, grid_rows, grid_cols);
    Cfree_blacs_system_handle(system);
    Cblacs_gridinfo(context, &rows, &cols, &row, &col);
    rows = grid_rows;
    cols = grid_cols;
  }
  BlacsGrid(const BlacsGrid&) = delete;
  BlacsGrid& operator=(const BlacsGrid&) = delete;
  ~BlacsGrid() {
    if (inside()) Cblacs_gridexit(context);
  }

  bool inside() const { return row >= 0; }
};

/// One direction of an array: the submatrix has `size` indices from `first`, counting from 0.
struct Span {
  int size = 0;
  int block = 1;
  int first = 0;
  int source = 0;
  int after = 0;

  int total() const { return first + size + after; }
  /// The indices, counted from the submatrix, that a process holds.
  std::vector<int> held_by(int process, int processes) const {
    std::vector<int> held;
    for (int i = 0; i < total(); ++i) {
      if ((source + i / block) % processes == process) held.push_back(i - first);
    }
    return held;
  }
};

template <Scalar T>
struct Array {
  std::vector<T> data{T(0)};
  int i = 1;
  int j = 1;
  std::array<int, 9> descriptor{};
  std::vector<int> rows;
  std::vector<int> cols;

  Array() = default;
  Array(const BlacsGrid& grid, Span row_span, Span col_span, int gap,
        const std::function<T(int, int)>& entry)
      : i(row_span.first + 1),
        j(col_span.first + 1),
        rows(row_span.held_by(grid.row, grid.rows)),
        cols(col_span.held_by(grid.col, grid.cols)) {
    const int ld = std::max(1, static_cast<int>(rows.size()) + gap);
    descriptor = {1,
                  grid.inside() ? grid.context : -1,
                  row_span.total(),
                  col_span.total(),
                  row_span.block,
                  col_span.block,
                  row_span.source,
                  col_span.source,
                  ld};
    data.assign(ld * cols.size() + 1, T(-7));
    for (std::size_t c = 0; c < cols.size(); ++c) {
      for (std::size_t r = 0; r < rows.size(); ++r) data[r + c * ld] = entry(rows[r], cols[c]);
    }
  }
};

/// A pseudo-random entry of size 1 or less, from its position.
template <Scalar T>
T entry_at(int i, int j, int seed) {
  const auto part = [&](std::uint64_t salt) {
    auto x = static_cast<std::uint64_t>((Index{i} * 100003 + j) * 8191 + seed) * 2 + salt;
    for (int round = 0; round < 3; ++round) x = (x ^ (x >> 29)) * 0xBF58476D1CE4E5B9;
    return static_cast<Real<T>>(static_cast<double>(x >> 11) * 0x1p-53 - 0.5);
  };
  if constexpr (Complex<T>) {
    return {part(0), part(1)};
  } else {
    return part(0);
  }
}

/// Hermitian, and well conditioned in either triangle too, even with a unit diagonal.
template <Scalar T>
T definite_entry_at(int i, int j, int order) {
  if (i == j) return 2;
  const T entry = entry_at<T>(std::max(i, j), std::min(i, j), 0) / static_cast<Real<T>>(order + 1);
  return i > j ? entry : conjugate(entry);
}

inline const std::map<std::string, std::string> signatures{
    {"getrf", "m n A ipiv info"},
    {"getrs", "trans n k A ipiv B info"},
    {"gesv", "n k A ipiv B info"},
    {"getri", "n A ipiv work iwork info"},
    {"potrf", "uplo n A info"},
    {"potrs", "uplo n k A B info"},
    {"posv", "uplo n k A B info"},
    {"potri", "uplo n A info"},
    {"trtri", "uplo diag n A info"},
    {"trtrs", "uplo trans diag n k A B info"},
    {"geqrf", "m n A tau work info"},
    {"ungqr", "m n k A tau work info"},
    {"unmqr", "side trans m n k A tau B work info"},
    {"gels", "trans m n k A B work info"},
    {"gemm", "trans transb m n k alpha A C beta B"},
    {"trsm", "side uplo trans diag m n alpha A B"},
    {"syrk", "uplo trans n k alpha A beta B"},
    {"herk", "uplo trans n k alpha A beta B"},
    {"tranc", "m n alpha A beta B"},
    {"tranu", "m n alpha A beta B"},
    {"gemr2d", "m n A B context"}};

/// The arguments of any routine. B is the second array that it may write, and C one that it reads.
template <Scalar T>
struct Call {
  std::string routine;
  std::map<std::string, int> numbers{};
  std::map<std::string, char> letters{
      {"side", 'L'}, {"uplo", 'L'}, {"trans", 'N'}, {"transb", 'N'}, {"diag", 'N'}};
  std::map<std::string, Array<T>> arrays{};
  T alpha = 1;
  T beta = 1;
  std::vector<int> ipiv{};
  std::vector<T> tau{};
  std::vector<T> work{T(0)};
  std::vector<int> iwork{0};
  int lwork = -1;
  int liwork = -1;

  std::string symbol() const {
    const std::string name = !Complex<T> && routine.starts_with("un")     ? "or" + routine.substr(2)
                             : !Complex<T> && routine.starts_with("tran") ? "tran"
                             : !Complex<T> && routine == "herk"           ? "syrk"
                                                                          : routine;
    return std::string("p") + "sdcz"[(Complex<T> ? 2 : 0) + (sizeof(Real<T>) == 8 ? 1 : 0)] + name +
           "_";
  }

  /// A function that makes the call, for as long as the arguments stay where they are.
  std::function<void()> bind(Library library) {
    std::vector<void*> all;
    std::istringstream names(signatures.at(routine));
    for (std::string name; names >> name;) {
      const std::vector<void*> some = addresses_of(name);
      all.insert(all.end(), some.begin(), some.end());
    }
    // What is left over passes for the lengths of the character arguments.
    std::array<std::uintptr_t, 20> arguments;
    arguments.fill(1);
    for (std::size_t a = 0; a < all.size(); ++a)
      arguments[a] = reinterpret_cast<std::uintptr_t>(all[a]);
    return [arguments, address = find_symbol(library, symbol())] {
      std::apply(
          [&](auto... each) { reinterpret_cast<void (*)(decltype(each)...)>(address)(each...); },
          arguments);
    };
  }

  /// Asks for the workspace, if the routine takes any, and provides exactly that before a guard.
  void provide_workspace(Library library) {
    if (signatures.at(routine).find("work") == std::string::npos) return;
    lwork = liwork = -1;
    bind(library)();
    lwork = static_cast<int>(std::real(work[0]));
    liwork = iwork[0];
    work.assign(lwork + guard, T(-7));
    iwork.assign(liwork + guard, -7);
  }

  static constexpr int guard = 4096;

 private:
  std::vector<void*> addresses_of(const std::string& name) {
    if (name == "A" || name == "B" || name == "C") {
      Array<T>& array = arrays.at(name);
      return {array.data.data(), &array.i, &array.j, array.descriptor.data()};
    }
    if (name == "work") return {work.data(), &lwork};
    if (name == "iwork") return {iwork.data(), &liwork};
    if (name == "ipiv") return {ipiv.data()};
    if (name == "tau") return {tau.data()};
    if (name == "alpha" || name == "beta") return {name == "alpha" ? &alpha : &beta};
    if (letters.contains(name)) return {&letters.at(name)};
    return {&numbers[name]};
  }
};

/// The size of each array of a call whose m, n, k and letters are set.
template <Scalar T>
std::map<std::string, std::pair<int, int>> array_sizes(const Call<T>& call) {
  const int m = call.numbers.at("m");
  const int n = call.numbers.at("n");
  const int k = call.numbers.at("k");
  const int order = call.letters.at("side") == 'L' ? m : n;
  const auto stored = [&](const char* letter, int rows, int cols) {
    return call.letters.at(letter) == 'N' ? std::pair(rows, cols) : std::pair(cols, rows);
  };
  const std::string& name = call.routine;
  if (name == "gemm")
    return {{"A", stored("trans", m, k)}, {"C", stored("transb", k, n)}, {"B", {m, n}}};
  if (name == "syrk" || name == "herk") return {{"A", stored("trans", n, k)}, {"B", {n, n}}};
  if (name.starts_with("tran")) return {{"A", {n, m}}, {"B", {m, n}}};
  if (name == "trsm") return {{"A", {order, order}}, {"B", {m, n}}};
  if (name == "unmqr") return {{"A", {order, k}}, {"B", {m, n}}};
  if (name == "gels") return {{"A", {m, n}}, {"B", {std::max(m, n), k}}};
  if (name == "getrf" || name == "geqrf" || name == "ungqr" || name == "gemr2d")
    return {{"A", {m, n}}, {"B", {m, n}}};
  return {{"A", {n, n}}, {"B", {n, k}}};
}

/// Fills the arrays of a call, with factors from `factoring` where it expects them.
template <Scalar T>
void set_up(Call<T>& call, const BlacsGrid& grid, Library factoring, int gap,
            const std::function<std::pair<Span, Span>(const std::string&, int, int)>& place) {
  const std::string& name = call.routine;
  const bool definite = name.starts_with("po") || name.starts_with("tr");
  const auto sizes = array_sizes(call);
  for (const auto& size : sizes) {
    const std::pair<Span, Span> spans = place(size.first, size.second.first, size.second.second);
    call.arrays[size.first] = Array<T>(grid, spans.first, spans.second, gap, [&](int i, int j) {
      if (definite && size.first == "A") return definite_entry_at<T>(i, j, size.second.first);
      // Large entries off the diagonal make it pivot, and keep it well conditioned.
      const int order = std::min(size.second.first, size.second.second);
      const bool large = size.first == "A" && i >= 0 && i < order && j == (i + order / 2) % order;
      return entry_at<T>(i, j, size.first[0]) +
             T(large ? 2 * std::sqrt(static_cast<Real<T>>(order)) : 0);
    });
  }
  const Array<T>& a = call.arrays.at("A");
  call.ipiv.assign(a.rows.size() + a.descriptor[4] + 1, 0);
  call.tau.assign(a.cols.size() + 1, T(0));

  const std::map<std::string, std::string> factored_by{{"getrs", "getrf"}, {"getri", "getrf"},
                                                       {"potrs", "potrf"}, {"potri", "potrf"},
                                                       {"ungqr", "geqrf"}, {"unmqr", "geqrf"}};
  if (!factored_by.contains(name)) return;
  Call<T> first = call;
  first.routine = factored_by.at(name);
  first.numbers["m"] = sizes.at("A").first;
  first.numbers["n"] = first.routine == "geqrf" ? call.numbers.at("k") : sizes.at("A").second;
  first.provide_workspace(factoring);
  first.bind(factoring)();
  call.arrays = first.arrays;
  call.ipiv = first.ipiv;
  call.tau = first.tau;
}

}  // namespace meshla::test
