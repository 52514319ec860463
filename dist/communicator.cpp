#include "dist/communicator.hpp"

#include <optional>
#include <utility>

#include "dist/traffic.hpp"
#include "meshla/view.hpp"
#include "src/fail.hpp"

namespace meshla {
namespace {

/// MPI counts are ints, so long messages go in parts. Calls send(first, count) for each.
template <class T, class Send>
void for_each_part(std::span<T> data, Send send) {
  constexpr Index most = (Index{1} << 30) / sizeof(T);
  for_each_piece({0, std::ssize(data)}, most, [&](Range part) {
    send(data.data() + part.begin, static_cast<int>(part.size()));
  });
}

template <class T>
MPI_Datatype datatype() {
  if constexpr (std::same_as<T, Index>) return MPI_INT64_T;
  if constexpr (std::same_as<T, float>) return MPI_FLOAT;
  if constexpr (std::same_as<T, double>) return MPI_DOUBLE;
  if constexpr (std::same_as<T, std::complex<float>>) return MPI_C_FLOAT_COMPLEX;
  return MPI_C_DOUBLE_COMPLEX;
}

}  // namespace

bool Requests::test() {
  int done = 1;
  if (!empty()) {
    MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE);
  }
  if (done != 0) requests_.clear();
  return done != 0;
}

void Requests::wait() {
  if (empty()) return;
  MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
  requests_.clear();
}

Communicator::Communicator(MPI_Comm owned) : comm_(owned) {
  // A handler that the caller set would be inherited, and let a failed message pass unnoticed.
  MPI_Comm_set_errhandler(comm_, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_size(comm_, &size_);
  MPI_Comm_rank(comm_, &rank_);
}

Communicator::Communicator(Communicator&& other) noexcept
    : comm_(std::exchange(other.comm_, MPI_COMM_NULL)), size_(other.size_), rank_(other.rank_) {}

Communicator::~Communicator() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (comm_ != MPI_COMM_NULL && finalized == 0) MPI_Comm_free(&comm_);
}

Communicator Communicator::duplicate(MPI_Comm comm) {
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &made);
  return Communicator(made);
}

Communicator Communicator::split(int color, int key) const {
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm_split(comm_, color, key, &made);
  return Communicator(made);
}

Communicator Communicator::split_by_node() const {
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &made);
  return Communicator(made);
}

void Communicator::start_send(std::span<const std::byte> data, int to, Requests& requests) const {
  for_each_part(data, [&](const std::byte* first, int count) {
    traffic::count_sent(count);
    MPI_Isend(first, count, MPI_BYTE, to, 0, comm_, &requests.requests_.emplace_back());
  });
}

void Communicator::start_receive(std::span<std::byte> data, int from, Requests& requests) const {
  for_each_part(data, [&](std::byte* first, int count) {
    traffic::count_received(count);
    MPI_Irecv(first, count, MPI_BYTE, from, 0, comm_, &requests.requests_.emplace_back());
  });
}

void Communicator::start_broadcast(std::span<std::byte> data, int root, Requests& requests) const {
  if (size_ == 1) return;
  // A collective takes longer to set up than a short message takes to arrive. The tag keeps a
  // broadcast's order apart from that of other messages.
  constexpr int broadcast_tag = 1;
  for_each_part(data, [&](std::byte* first, int count) {
    (rank_ == root ? traffic::count_sent : traffic::count_received)(count);
    MPI_Request* const request = &requests.requests_.emplace_back();
    if (size_ > 2) {
      MPI_Ibcast(first, count, MPI_BYTE, root, comm_, request);
    } else if (rank_ == root) {
      MPI_Isend(first, count, MPI_BYTE, 1 - root, broadcast_tag, comm_, request);
    } else {
      MPI_Irecv(first, count, MPI_BYTE, root, broadcast_tag, comm_, request);
    }
  });
}

void Communicator::barrier() const {
  if (size_ == 1) return;
  traffic::count_sent(0);
  traffic::count_received(0);
  MPI_Barrier(comm_);
}

void Communicator::all_gather(const void* own, int bytes, void* all) const {
  if (size_ > 1) {
    traffic::count_sent(bytes);
    traffic::count_received(std::size_t{1} * bytes * (size_ - 1));
  }
  MPI_Allgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, comm_);
}

void Communicator::all_to_all(std::span<Index> values) const {
  if (size_ == 1) return;
  traffic::count_sent(values.size_bytes() - sizeof(Index));
  traffic::count_received(values.size_bytes() - sizeof(Index));
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, values.data(), 1, datatype<Index>(), comm_);
}

void Communicator::all_or_none(const std::function<void()>& step) const {
  std::optional<Error> error;
  try {
    step();
  } catch (const Error& thrown) {
    error = thrown;
  } catch (const std::bad_alloc&) {
    error.emplace(Error::Kind::resource, fmt::format("rank {} ran out of memory", rank_));
  } catch (const std::exception& thrown) {
    error.emplace(Error::Kind::input, thrown.what());
  }
  const auto first = static_cast<int>(all_reduced<Index>(Reduce::min, error ? rank_ : size_));
  if (first == size_) return;

  Error::Kind kind = error ? error->kind() : Error::Kind::input;
  std::string message = error ? error->what() : "";
  broadcast(std::span(&kind, 1), first);
  broadcast(message, first);
  throw Error(kind, message);
}

void Communicator::on_root(const std::function<void()>& step) const {
  all_or_none([&] {
    if (rank_ == 0) step();
  });
}

void Communicator::broadcast(std::string& text, int root) const {
  std::size_t length = text.size();
  broadcast(std::span(&length, 1), root);
  text.resize(length);
  broadcast(std::span<char>(text), root);
}

template <class T>
void Communicator::all_reduce(Reduce how, std::span<T> data) const {
  if (size_ == 1) return;
  MPI_Op op = how == Reduce::sum ? MPI_SUM : how == Reduce::max ? MPI_MAX : MPI_MIN;
  for_each_part(data, [&](T* first, int count) {
    traffic::count_sent(count * sizeof(T));
    traffic::count_received(count * sizeof(T));
    MPI_Allreduce(MPI_IN_PLACE, first, count, datatype<T>(), op, comm_);
  });
}

#define MESHLA_INSTANTIATE(T) template void Communicator::all_reduce(Reduce, std::span<T>) const;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)
MESHLA_INSTANTIATE(Index)

}  // namespace meshla
