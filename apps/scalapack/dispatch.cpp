#include "apps/scalapack/dispatch.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <mpi.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "src/formats/file.hpp"

namespace meshla::scalapack {
namespace {

/// Counts calls, if MESHLA_STATS names a file. Rank 0 writes it at exit.
class Statistics {
 public:
  Statistics() {
    const char* const path = std::getenv("MESHLA_STATS");
    int rank = 0;
    if (path != nullptr) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (path != nullptr && rank == 0) path_ = path;
  }

  void count(const char* routine, bool native) {
    if (path_.empty()) return;
    const std::lock_guard lock(mutex_);
    Counts& counts = counts_[routine];
    ++(native ? counts.native : counts.forwarded);
  }

  ~Statistics() {
    if (path_.empty()) return;
    try {
      formats::OutputFile file(path_);
      file.write("{");
      for (const char* separator = ""; const auto& [routine, counts] : counts_) {
        file.write(fmt::format(R"({}"{}": {{"native": {}, "forwarded": {}}})",
                               std::exchange(separator, ",\n "), routine, counts.native,
                               counts.forwarded));
      }
      file.write("}\n");
      file.commit();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "meshla: the file that MESHLA_STATS names: %s\n", error.what());
    }
  }

 private:
  struct Counts {
    long native = 0;
    long forwarded = 0;
  };

  std::string path_;
  std::mutex mutex_;
  std::map<std::string, Counts> counts_;
};

/// ScaLAPACK's interface has no way to report this, and the caller's arrays may be half done.
[[noreturn]] void abort_job(const char* routine, const char* cause) {
  fmt::print(stderr, "meshla: {}: {}\n", routine, cause);
  MPI_Abort(MPI_COMM_WORLD, 3);
  std::abort();
}

}  // namespace

void dispatch(const char* routine, const char* symbol, const std::function<bool()>& serve,
              const std::function<void(void*)>& forward) {
  thread_local int forwarding = 0;
  if (forwarding == 0) {
    try {
      const bool native = serve();
      static Statistics statistics;
      statistics.count(routine, native);
      if (native) return;
    } catch (const std::exception& error) {
      abort_job(routine, error.what());
    }
  }
  void* const real = dlsym(RTLD_NEXT, symbol);
  if (real == nullptr)
    abort_job(routine, "this call needs the real ScaLAPACK, which is not loaded");
  ++forwarding;
  forward(real);
  --forwarding;
}

}  // namespace meshla::scalapack
