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

template <Scalar T>
void bind_routines(const Symbols& symbols, Routines<T>& routines) {
  constexpr bool single = std::same_as<Real<T>, float>;
  constexpr char letter = Complex<T> ? (single ? 'c' : 'z') : (single ? 's' : 'd');
  const auto bind = [&](auto*& function, std::string_view stem) {
    symbols.bind_own(function, fmt::format("p{}{}_", letter, stem));
  };
  bind(routines.gemm, "gemm");
  bind(routines.geadd, "geadd");
  bind(routines.tranu, Complex<T> ? "tranu" : "tran");
  bind(routines.tranc, Complex<T> ? "tranc" : "tran");
  bind(routines.trsm, "trsm");
  bind(routines.lapiv, "lapiv");
  bind(routines.getrf, "getrf");
  bind(routines.getrs, "getrs");
  bind(routines.potrf, "potrf");
  bind(routines.potrs, "potrs");
  bind(routines.geqrf, "geqrf");
  bind(routines.ungqr, Complex<T> ? "ungqr" : "orgqr");
  bind(routines.unmqr, Complex<T> ? "unmqr" : "ormqr");

  void (*called_by_potrf)() = nullptr;
  bind(called_by_potrf, Complex<T> ? "herk" : "syrk");
}

void describe_blas(const Symbols& symbols, Library& library) {
  if (void* const get_version = symbols.find<void>("MKL_Get_Version")) {
    const MklDescription mkl = describe_mkl(get_version);
    library.name = "ScaLAPACK on " + mkl.name;
    library.kernel = mkl.kernel;
    library.threads = symbols.find<int()>("MKL_Get_Max_Threads")();
  } else if (const auto get_config = symbols.find<const char*()>("openblas_get_config")) {
    std::string product;
    std::string version;
    std::istringstream(get_config()) >> product >> version;
    library.name = fmt::format("ScaLAPACK on {} {}", product, version);
    library.kernel = symbols.find<const char*()>("openblas_get_corename")();
    library.threads = symbols.find<int()>("openblas_get_num_threads")();
  } else {
    library.name = "ScaLAPACK";
  }
}

bool is_mkl(const std::filesystem::path& path) {
  return path.filename().string().starts_with("libmkl_scalapack");
}

// MKL's ScaLAPACK names none of the libraries that it needs, and they need each other in a circle.
void open_rest_of_mkl(const std::filesystem::path& scalapack, int threads) {
  require(scalapack.filename().string().starts_with("libmkl_scalapack_lp64"),
          "{} has 64-bit integers; use libmkl_scalapack_lp64.so", scalapack.string());
  for (const char* part :
       {"core", threads == 1 ? "sequential" : "gnu_thread", "intel_lp64", "blacs_openmpi_lp64"}) {
    open_library(scalapack.parent_path() / fmt::format("libmkl_{}.so", part),
                 RTLD_LAZY | RTLD_GLOBAL);
  }
}

Library load_library(const std::string& request, int threads) {
  const bool is_default = request == default_library;
  const std::string path = is_default ? MESHLA_SCALAPACK_LIBRARY : request;
  if (is_mkl(path)) open_rest_of_mkl(path, threads);
  // Bound at once and kept out of the global scope, so that libraries cannot serve each other.
  void* const handle = open_library(path, RTLD_NOW | RTLD_LOCAL,
                                    is_default ? Error::Kind::resource : Error::Kind::input);
  const Symbols symbols(handle, path);

  Library library;
  library.path = symbols.home();
  std::apply([&](auto&... routines) { (bind_routines(symbols, routines), ...); }, library.routines);
  symbols.bind(library.blacs.system_handle, "Csys2blacs_handle");
  symbols.bind(library.blacs.free_system_handle, "Cfree_blacs_system_handle");
  symbols.bind(library.blacs.grid_init, "Cblacs_gridinit");
  symbols.bind(library.blacs.grid_exit, "Cblacs_gridexit");
  describe_blas(symbols, library);
  return library;
}

}  // namespace

std::string Library::description() const {
  return fmt::format("{}{}{} ({})", name, kernel.empty() ? "" : ", kernel ", kernel, path);
}

MklDescription describe_mkl(void* get_version) {
  struct {
    int major, minor, update, patch;
    const char *status, *build, *processor, *platform;
  } version{};
  reinterpret_cast<void (*)(void*)>(get_version)(&version);
  return {fmt::format("MKL {}.{}", version.major, version.update), version.processor};
}

void set_blas_threads(int threads) {
  for (const char* variable : {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"}) {
    setenv(variable, std::to_string(threads).c_str(), /*overwrite=*/1);
  }
}

std::vector<Library> load_libraries(const Grid& grid, std::span<const std::string> paths) {
  set_blas_threads(grid.threads());
  // MKL goes last, since its BLAS and BLACS would serve every library loaded after it.
  std::vector<std::string> in_order(paths.begin(), paths.end());
  std::stable_partition(in_order.begin(), in_order.end(),
                        [](const std::string& path) { return !is_mkl(path); });

  std::vector<Library> libraries;
  grid.all_or_none([&] {
    for (const std::string& path : in_order) {
      libraries.push_back(load_library(path, grid.threads()));
      libraries.back().number = static_cast<int>(libraries.size());
    }
  });
  return libraries;
}

}  // namespace meshla::reference
