#include "apps/bench/bandwidth.hpp"

#include <fmt/format.h>

#include "dist/sparse/buffer.hpp"

namespace meshla::bench {
namespace {

/// Processors differ in how many streams at once they read fastest.
template <int Streams>
void read_in_streams(const std::uint64_t* words, Index count, int threads) {
  const Index length = count / threads / Streams;
  std::uint64_t all = 0;
#pragma omp parallel for num_threads(threads) reduction(^ : all)
  for (int thread = 0; thread < threads; ++thread) {
    const std::uint64_t* const first = words + thread * Streams * length;
#pragma GCC unroll 4
    for (Index i = 0; i < length; ++i) {
      for (int stream = 0; stream < Streams; ++stream) all ^= first[stream * length + i];
    }
  }
  [[maybe_unused]] const volatile std::uint64_t kept = all;
}

}  // namespace

Bandwidth::Bandwidth(const Grid& grid, double bytes, bool measured) {
  if (!measured) return;
  const int threads = grid.threads();
  const Index count =
      round_up(static_cast<Index>(bytes / 8) / grid.size() + 1, 64 * Index{threads});
  bytes_ = 8.0 * count * grid.size();
  grid.require_memory(8.0 * count, "measuring the bandwidth");
  std::shared_ptr<Buffer<double>> buffer;
  grid.all_or_none([&] { buffer = std::make_shared<Buffer<double>>(grid.backend(), count + 1); });
  Queue& queue = grid.backend().queue();
  queue.kernels<double>().fill(1, buffer->view(), {});
  queue.finish();

  const auto take_inner_product = [&queue, buffer, count] {
    const Dot<double> dot{buffer->data(), buffer->data()};
    queue.sparse_kernels<double>().sweep({count}, {}, {&dot, 1}, buffer->data() + count);
    queue.finish();
  };
  readers_.push_back({"reading", "the backend's inner product", take_inner_product});
  if (!grid.backend().host_accessible()) return;
  const auto* const words = reinterpret_cast<const std::uint64_t*>(buffer->data());
  int streams = 1;
  for (const auto read :
       {read_in_streams<1>, read_in_streams<2>, read_in_streams<4>, read_in_streams<8>}) {
    readers_.push_back(
        {"reading", fmt::format("{} streams", streams), [=] { read(words, count, threads); }});
    streams *= 2;
  }
}

void Bandwidth::add_to(cli::Record& record) const {
  if (!readers_.empty()) record.add("read_gbytes_per_second", gbytes_per_second());
}

std::string Bandwidth::add_rate(cli::Record& record, const std::string& prefix, double bytes,
                                double seconds) const {
  const double rate = bytes / seconds / 1e9;
  record.add(prefix + "gbytes_per_second", rate);
  if (readers_.empty()) return fmt::format("{:.3g} GB/s", rate);
  const double share = rate / gbytes_per_second();
  record.add(prefix + "share_of_bandwidth", share);
  return fmt::format("{:.1f} GB/s, {:.0f}% of the {:.1f} of reading", rate, 100 * share,
                     gbytes_per_second());
}

}  // namespace meshla::bench
