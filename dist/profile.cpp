#include "meshla/profile.hpp"

#include <sys/resource.h>

#include <array>
#include <atomic>

#include "dist/grid_state.hpp"
#include "dist/io/naming.hpp"
#include "dist/traffic.hpp"
#include "src/formats/file.hpp"

namespace meshla {
namespace {

struct Tally {
  std::atomic<Index> messages;
  std::atomic<Index> bytes;

  void add(std::size_t size) {
    messages.fetch_add(1, std::memory_order_relaxed);
    bytes.fetch_add(static_cast<Index>(size), std::memory_order_relaxed);
  }
};

Tally sent;
Tally received;

std::string encode(int rank, std::span<const Timeline::Event> events) {
  constexpr std::array names{"panel", "broadcast", "wait", "look-ahead", "update", "swap"};
  std::string text = fmt::format(
      R"({0}{{"ph":"M","name":"thread_name","pid":0,"tid":{1},"args":{{"name":"rank {1}"}}}})",
      rank == 0 ? "" : ",\n", rank);
  for (const Timeline::Event& event : events) {
    text += fmt::format(
        ",\n"
        R"({{"ph":"X","name":"{}","pid":0,"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{"column":{}}}}})",
        names.at(static_cast<std::size_t>(event.task)), rank, 1e6 * event.start,
        1e6 * (event.end - event.start), event.column + 1);
  }
  return text;
}

}  // namespace

void traffic::count_sent(std::size_t bytes) { sent.add(bytes); }
void traffic::count_received(std::size_t bytes) { received.add(bytes); }

std::vector<Usage> usage_by_rank(MPI_Comm comm) {
  rusage resources{};
  getrusage(RUSAGE_SELF, &resources);
  const Usage own{sent.messages, sent.bytes, received.messages, received.bytes,
                  Index{resources.ru_maxrss} * 1024};
  return Communicator::duplicate(comm).all_gather(own);
}

void write_trace(const Grid& grid) {
  const Timeline& timeline = grid.state().timeline();
  if (timeline.path().empty()) return;
  const Communicator& all = grid.state().all();
  std::optional<formats::OutputFile> file;
  const auto on_root = [&](const std::function<void()>& step) {
    all.on_root([&] { io::naming(timeline.path(), step); });
  };
  on_root([&] { file.emplace(timeline.path()).write("{\"traceEvents\":[\n"); });
  const std::vector<std::size_t> counts = all.all_gather(timeline.events().size());
  std::vector<Timeline::Event> events = timeline.events();
  for (int rank = 0; rank < all.size(); ++rank) {
    on_root([&] { events.resize(counts[rank]); });
    Requests requests;
    if (rank != 0 && all.rank() == rank)
      all.start_send(std::as_bytes(std::span(events)), 0, requests);
    if (rank != 0 && all.rank() == 0)
      all.start_receive(std::as_writable_bytes(std::span(events)), rank, requests);
    requests.wait();
    on_root([&] { file->write(encode(rank, events)); });
  }
  on_root([&] {
    file->write("\n]}\n");
    file->commit();
  });
}

}  // namespace meshla
