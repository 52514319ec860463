#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "apps/reference/routines.hpp"
#include "meshla/grid.hpp"

namespace meshla::reference {

/// In place of a path: the ScaLAPACK that was found when meshla was built.
inline constexpr std::string_view default_library = "default";

/// A real ScaLAPACK, which stays loaded for the life of the process.
struct Library {
  /// The name, the kernel and the path, for people to read.
  std::string description() const;
  /// Changes the threads of its BLAS, if that has a way to.
  void use_threads(int count);

  /// From 1, in the order of loading.
  int number = 0;
  /// Such as "ScaLAPACK on OpenBLAS 0.3.21".
  std::string name;
  std::string path;
  /// Such as "OpenBLAS 0.3.21", or empty if it has no way to say.
  std::string blas{};
  /// The kernels that its BLAS picked for this processor, and the threads that it runs them on.
  /// Empty and 0 if the BLAS has no way to say.
  std::string kernel{};
  int threads = 0;
  void (*set_threads)(int count) = nullptr;

  Blacs blacs{};
  std::tuple<Routines<float>, Routines<double>, Routines<std::complex<float>>,
             Routines<std::complex<double>>>
      routines{};
};

struct MklDescription {
  /// Such as "MKL 2026.1".
  std::string name;
  std::string kernel;
};
/// Takes the address of MKL_Get_Version.
MklDescription describe_mkl(void* get_version);

/// For any BLAS that is loaded from now on: it starts with `threads`, and can later be given
/// `most`.
void set_blas_threads(int threads, int most);

struct Libraries {
  std::vector<Library> references;
  /// meshla's own routines, on the BLACS of the default library.
  std::optional<Library> drop_in;
};

/// Loads the libraries on every rank of `grid`. Call it once, after set_blas_threads. Throws an
/// input error if another library, such as meshla's drop-in, would serve a routine of a reference.
Libraries load_libraries(const Grid& grid, std::span<const std::string> paths,
                         bool with_drop_in = false);

}  // namespace meshla::reference
