#include "apps/reference/library.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "src/fail.hpp"

namespace meshla::reference {
namespace {

void* open_library(const std::string& path, int mode, Error::Kind blame = Error::Kind::input) {
  void* const handle = dlopen(path.c_str(), mode);
  if (handle == nullptr) fail(blame, "cannot load ScaLAPACK: {}", dlerror());
  return handle;
}

Dl_info origin_of(const void* symbol) {
  Dl_info origin{};
  dladdr(symbol, &origin);
  return origin;
}

// Finds a library's symbols where its own calls will: in the program and whatever was preloaded
// first, and only then in the library and its dependencies.
class Symbols {
 public:
  Symbols(void* handle, const std::string& path) : handle_(handle), path_(path) {
    // No drop-in has a reason to replace this routine, so the real ScaLAPACK is the file with it.
    const void* const landmark = dlsym(handle, "pdlaprnt_");
    require(landmark != nullptr, "{} is not a ScaLAPACK library", path);
    home_ = origin_of(landmark);
  }

  std::string home() const { return home_.dli_fname; }

  template <class Function>
  Function* find(const std::string& name) const {
    void* const global = dlsym(RTLD_DEFAULT, name.c_str());
    return reinterpret_cast<Function*>(global != nullptr ? global : dlsym(handle_, name.c_str()));
  }

  template <class Function>
  void bind(Function*& function, const std::string& name) const {
    function = find<Function>(name);
    require(function != nullptr, "{} has no routine {}", path_, name);
  }

  template <class Function>
  void bind_own(Function*& function, const std::string& name) const {
    bind(function, name);
    const Dl_info origin = origin_of(reinterpret_cast<void*>(function));
    require(origin.dli_fbase == home_.dli_fbase,
            "the reference must be ScaLAPACK alone, but {} comes from {} and not from {}; take "
            "that library out of LD_PRELOAD or --scalapack",
            name, origin.dli_fname, home_.dli_fname);
  }

 private:
  void* handle_;
  std::string path_;
  Dl_info home_{};
};

/// `bind_routine` takes a function of ScaLAPACK and its name.
template <Scalar T, class Bind>
void bind_routines(const Symbols& symbols, const Bind& bind_routine, Routines<T>& routines) {
  constexpr bool single = std::same_as<Real<T>, float>;
  constexpr char letter = Complex<T> ? (single ? 'c' : 'z') : (single ? 's' : 'd');
  const auto bind = [&](auto*& function, std::string_view stem) {
    bind_routine(function, fmt::format("p{}{}_", letter, stem));
  };
  bind(routines.gemm, "gemm");
  bind(routines.geadd, "geadd");
  bind(routines.tranu, Complex<T> ? "tranu" : "tran");
  bind(routines.tranc, Complex<T> ? "tranc" : "tran");
  bind(routines.trsm, "trsm");
  bind(routines.herk, Complex<T> ? "herk" : "syrk");
  bind(routines.gemr2d, "gemr2d");
  bind(routines.lapiv, "lapiv");
  bind(routines.getrf, "getrf");
  bind(routines.getrs, "getrs");
  bind(routines.gesv, "gesv");
  bind(routines.getri, "getri");
  bind(routines.potrf, "potrf");
  bind(routines.potrs, "potrs");
  bind(routines.posv, "posv");
  bind(routines.potri, "potri");
  bind(routines.trtrs, "trtrs");
  bind(routines.trtri, "trtri");
  bind(routines.gels, "gels");
  bind(routines.geqrf, "geqrf");
  bind(routines.ungqr, Complex<T> ? "ungqr" : "orgqr");
  bind(routines.unmqr, Complex<T> ? "unmqr" : "ormqr");

  symbols.bind(routines.lapack.getrf, fmt::format("{}getrf_", letter));
  symbols.bind(routines.lapack.potrf, fmt::format("{}potrf_", letter));
  symbols.bind(routines.lapack.geqrf, fmt::format("{}geqrf_", letter));
}

template <class Bind>
void bind_library(const Symbols& symbols, const Bind& bind_routine, Library& library) {
  std::apply([&](auto&... routines) { (bind_routines(symbols, bind_routine, routines), ...); },
             library.routines);
  symbols.bind(library.blacs.system_handle, "Csys2blacs_handle");
  symbols.bind(library.blacs.free_system_handle, "Cfree_blacs_system_handle");
  symbols.bind(library.blacs.grid_init, "Cblacs_gridinit");
  symbols.bind(library.blacs.grid_exit, "Cblacs_gridexit");
}

void describe_blas(const Symbols& symbols, Library& library) {
  if (void* const get_version = symbols.find<void>("MKL_Get_Version")) {
    const MklDescription mkl = describe_mkl(get_version);
    library.blas = mkl.name;
    library.kernel = mkl.kernel;
    library.threads = symbols.find<int()>("MKL_Get_Max_Threads")();
    symbols.bind(library.set_threads, "MKL_Set_Num_Threads");
  } else if (const auto get_config = symbols.find<const char*()>("openblas_get_config")) {
    std::string product;
    std::string version;
    std::istringstream(get_config()) >> product >> version;
    library.blas = fmt::format("{} {}", product, version);
    library.kernel = symbols.find<const char*()>("openblas_get_corename")();
    library.threads = symbols.find<int()>("openblas_get_num_threads")();
    symbols.bind(library.set_threads, "openblas_set_num_threads");
  }
  library.name = library.blas.empty() ? "ScaLAPACK" : "ScaLAPACK on " + library.blas;
}

bool is_mkl(const std::filesystem::path& path) {
  return path.filename().string().starts_with("libmkl_scalapack");
}

// MKL's ScaLAPACK names none of the libraries that it needs, and they need each other in a circle.
void open_rest_of_mkl(const std::filesystem::path& scalapack) {
  require(scalapack.filename().string().starts_with("libmkl_scalapack_lp64"),
          "{} has 64-bit integers; use libmkl_scalapack_lp64.so", scalapack.string());
  const char* const layer = std::getenv("MKL_THREADING_LAYER");
  const bool threaded = layer != nullptr && layer == std::string_view("GNU");
  for (const char* part :
       {"core", threaded ? "gnu_thread" : "sequential", "intel_lp64", "blacs_openmpi_lp64"}) {
    open_library(scalapack.parent_path() / fmt::format("libmkl_{}.so", part),
                 RTLD_LAZY | RTLD_GLOBAL);
  }
}

Library load_library(const std::string& request) {
  const bool is_default = request == default_library;
  const std::string path = is_default ? MESHLA_SCALAPACK_LIBRARY : request;
  if (is_mkl(path)) open_rest_of_mkl(path);
  // Bound at once and kept out of the global scope, so that libraries cannot serve each other.
  void* const handle = open_library(path, RTLD_NOW | RTLD_LOCAL,
                                    is_default ? Error::Kind::resource : Error::Kind::input);
  const Symbols symbols(handle, path);

  Library library;
  library.path = symbols.home();
  bind_library(
      symbols, [&](auto*& function, const std::string& name) { symbols.bind_own(function, name); },
      library);
  describe_blas(symbols, library);
  return library;
}

Library load_drop_in() {
  Library library;
  library.path = "libmeshla_scalapack.so";
  const Symbols symbols(open_library(library.path, RTLD_NOW | RTLD_LOCAL, Error::Kind::resource),
                        library.path);
  bind_library(
      symbols, [&](auto*& function, const std::string& name) { symbols.bind(function, name); },
      library);
  return library;
}

}  // namespace

std::string Library::description() const {
  return fmt::format("{}{}{} ({})", name, kernel.empty() ? "" : ", kernel ", kernel, path);
}

void Library::use_threads(int count) {
  if (set_threads == nullptr) return;
  set_threads(count);
  threads = count;
}

MklDescription describe_mkl(void* get_version) {
  struct {
    int major, minor, update, patch;
    const char *status, *build, *processor, *platform;
  } version{};
  reinterpret_cast<void (*)(void*)>(get_version)(&version);
  return {fmt::format("MKL {}.{}", version.major, version.update), version.processor};
}

void set_blas_threads(int threads, int most) {
  for (const char* variable : {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"}) {
    setenv(variable, std::to_string(threads).c_str(), /*overwrite=*/1);
  }
  setenv("MKL_THREADING_LAYER", most == 1 ? "SEQUENTIAL" : "GNU", /*overwrite=*/1);
}

Libraries load_libraries(const Grid& grid, std::span<const std::string> paths, bool with_drop_in) {
  Libraries libraries;
  const auto load_references = [&](bool mkl) {
    for (const std::string& path : paths) {
      if (is_mkl(path) != mkl) continue;
      libraries.references.push_back(load_library(path));
      libraries.references.back().number = static_cast<int>(libraries.references.size());
    }
  };
  // The drop-in would serve a ScaLAPACK that was loaded with it, and MKL's BLAS and BLACS every
  // library loaded after them.
  grid.all_or_none([&] {
    load_references(/*mkl=*/false);
    if (with_drop_in) libraries.drop_in = load_drop_in();
    load_references(/*mkl=*/true);
  });
  return libraries;
}

}  // namespace meshla::reference
