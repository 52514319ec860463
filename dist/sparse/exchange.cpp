#include "dist/sparse/exchange.hpp"

#include "dist/all_to_all.hpp"

namespace meshla {

template <Scalar T>
Exchange<T>::Exchange(Grid grid, const Partition& partition, std::span<const Index> wanted,
                      Index width)
    : grid_(std::move(grid)), width_(width) {
  std::vector<Index> starts{0};
  for (int rank = 0; rank < grid_.size(); ++rank) {
    const Index end = std::lower_bound(wanted.begin(), wanted.end(), partition.rows_of(rank).end) -
                      wanted.begin();
    if (end > starts.back()) sources_.push_back({rank, {starts.back(), end}});
    starts.push_back(end);
  }
  const ByRank<Index> asked = deal_out(grid_.state(), wanted.data(), starts);
  for (int rank = 0; rank < grid_.size(); ++rank) {
    if (!asked.of(rank).empty()) clients_.push_back({rank, asked.of(rank)});
  }

  grid_.all_or_none([&] {
    Backend& backend = grid_.backend();
    const Index count = std::ssize(asked.items);
    const Index first = partition.rows_of(grid_.rank()).begin;
    Array<LocalIndex> offered(count);
    for (Index k = 0; k < count; ++k) offered[k] = static_cast<LocalIndex>(asked.items[k] - first);
    offered_ = {backend, count};
    backend.queue().upload({offered.data(), count, 1}, offered_.view());
    copy_ = {backend, std::ssize(wanted) * width};
    transit_ = {backend, count * width};
    probed_ = {backend, count * width};
    if (grid_.state().lane().mpi_accessible || grid_.size() == 1) return;
    const auto bytes = static_cast<std::size_t>(copy_.bytes() + transit_.bytes()) +
                       256 * (sources_.size() + clients_.size() + 1);
    staging_ = Arena(backend.allocate_staging(bytes), bytes);
  });
}

template <Scalar T>
void Exchange<T>::start(const Buffer<T>& from, const std::vector<Peer>& to, const Buffer<T>& into,
                        const std::vector<Peer>& senders) {
  Lane& lane = grid_.state().lane();
  staging_.clear();
  messages_.emplace(lane, grid_.state().all(), staging_);
  View<T> kept;
  for (const Peer& peer : senders) {
    if (peer.rank == grid_.rank()) {
      kept = into.items(peer.rows, width_);
    } else {
      messages_->receive(into.items(peer.rows, width_), peer.rank);
    }
  }
  for (const Peer& peer : to) {
    if (peer.rank == grid_.rank()) {
      lane.kernels<T>().copy(Op::none, from.items(peer.rows, width_), kept, {});
    } else {
      messages_->send(from.items(peer.rows, width_), std::span(&peer.rank, 1));
    }
  }
}

template <Scalar T>
void Exchange<T>::start_fetch(const T* own) {
  if (!clients_.empty()) {
    grid_.backend().queue().template sparse_kernels<T>().gather(
        {offered_.view().rows(), width_}, offered_.data(), own, transit_.data());
  }
  start(transit_, clients_, copy_, sources_);
}

template <Scalar T>
void Exchange<T>::add_back(T* own, Probe<T> probe) {
  start(copy_, sources_, transit_, clients_);
  messages_->wait();
  SparseKernels<T>& kernels = grid_.backend().queue().template sparse_kernels<T>();
  for (const Peer& peer : clients_) {
    kernels.scatter_add({peer.rows.size(), width_}, offered_.data() + peer.rows.begin,
                        transit_.items(peer.rows, width_).data(), own);
  }
  if (probe.sums == nullptr || clients_.empty()) return;
  const VectorShape shape{offered_.view().rows(), width_};
  kernels.gather(shape, offered_.data(), probe.with, probed_.data());
  const Dot<T> dot{probed_.data(), transit_.data()};
  kernels.sweep(shape, {}, std::span(&dot, 1), probe.sums);
}

#define MESHLA_INSTANTIATE(T) template class Exchange<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla
