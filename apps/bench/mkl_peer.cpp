#include <dlfcn.h>

#include <cstdlib>

#include "apps/bench/sparse_peer.hpp"
#include "apps/reference/library.hpp"
#include "src/fail.hpp"

namespace meshla::bench {
namespace {

// From mkl_spblas.h, so that the build needs no MKL.
using Handle = void*;
struct Description {
  int type = 20;  // General.
  int mode = 0;
  int diagonal = 0;
};
constexpr int no_transpose = 10;
constexpr int aggressive_memory = 81;
constexpr int row_major = 101;

class MklPeer final : public SparsePeer {
 public:
  MklPeer(void* library, int threads)
      : library_(library), name_(reference::describe_mkl(find<void>("MKL_Get_Version")).name) {
    find<void(int)>("MKL_Set_Num_Threads")(threads);
  }

  std::vector<Runner> products(const PeerSystem& system) override {
    std::vector<Runner> runners;
    const auto add = [&](const std::string& format, const std::shared_ptr<void>& a) {
      for (const PeerSystem::WholeX& x : system.xs) {
        runners.push_back({name_, format + x.name, [this, a, &system, &x] {
                             multiply_(no_transpose, 1, a.get(), {}, x.entries, 0, system.result);
                           }});
      }
    };
    add("CSR", csr(system));
    add("optimized CSR", optimized(csr(system)));
    if (system.in_blocks) add("optimized BSR", optimized(in_blocks(csr(system))));
    return runners;
  }

 private:
  template <class Function>
  Function* find(const char* name) const {
    void* const symbol = dlsym(library_, name);
    if (symbol == nullptr) fail(Error::Kind::resource, "libmkl_rt has no routine {}", name);
    return reinterpret_cast<Function*>(symbol);
  }

  /// A failure is on one rank alone, so it is no Error, and ends the job.
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const int status = find<int(Arguments...)>(name)(arguments...);
    if (status != 0) throw std::runtime_error(fmt::format("{} returned {}", name, status));
  }

  std::shared_ptr<void> owned(Handle a) const {
    return {a, find<int(Handle)>("mkl_sparse_destroy")};
  }

  std::shared_ptr<void> csr(const PeerSystem& system) const {
    Handle a = nullptr;
    call("mkl_sparse_d_create_csr", &a, /*first index*/ 0, system.rows(),
         static_cast<int>(system.cols), system.starts.data(), system.starts.data() + 1,
         system.columns.data(), system.values.data());
    return owned(a);
  }

  std::shared_ptr<void> in_blocks(const std::shared_ptr<void>& csr) const {
    Handle a = nullptr;
    call("mkl_sparse_convert_bsr", csr.get(), PeerSystem::block, row_major, no_transpose, &a);
    return owned(a);
  }

  std::shared_ptr<void> optimized(std::shared_ptr<void> a) const {
    constexpr int expected_products = 1'000'000;
    call("mkl_sparse_set_mv_hint", a.get(), no_transpose, Description{}, expected_products);
    call("mkl_sparse_set_memory_hint", a.get(), aggressive_memory);
    call("mkl_sparse_optimize", a.get());
    return a;
  }

  using Multiply = int(int op, double alpha, Handle a, Description, const double* x, double beta,
                       double* y);
  void* library_;
  std::string name_;
  Multiply* multiply_ = find<Multiply>("mkl_sparse_d_mv");
};

}  // namespace

std::unique_ptr<SparsePeer> open_mkl(int threads) {
  setenv("MKL_INTERFACE_LAYER", "LP64", /*overwrite=*/1);
  const char* const root = std::getenv("MKLROOT");
  const std::string folder = root != nullptr ? root + std::string("/lib/") : "";
  void* const library = dlopen((folder + "libmkl_rt.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(Error::Kind::resource, "{}; is MKLROOT set?", dlerror());
  return std::make_unique<MklPeer>(library, threads);
}

}  // namespace meshla::bench
