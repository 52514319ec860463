#include "dist/io/shared_reader.hpp"

#include <numeric>

#include "dist/io/rounds.hpp"
#include "meshla/error.hpp"

namespace meshla::io {
namespace {

std::unique_ptr<formats::Reader> open_if_same(const std::string& path,
                                              const formats::FileIdentity& identity) {
  try {
    formats::InputStream stream = formats::InputStream::open(path);
    return stream.identity() == identity ? formats::Reader::open(std::move(stream)) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

SharedReader::SharedReader(const GridState& grid, const std::function<formats::InputStream()>& open)
    : grid_(grid) {
  open_on_root(open);
}

SharedReader::SharedReader(const GridState& grid, const std::string& path) : grid_(grid) {
  std::optional<formats::FileIdentity> identity;
  open_on_root([&] {
    formats::InputStream stream = formats::InputStream::open(path);
    identity = stream.identity();
    return stream;
  });
  if (comm_.size() == 1 || header_.entries <= piece_entries(grid_) / 4) return;
  comm_.broadcast(std::span(&identity, 1), 0);
  if (!identity) return;
  grid_.all_or_none([&] {
    if (!reader_) reader_ = open_if_same(path, *identity);
  });
  if (comm_.all_reduced<Index>(Reduce::min, reader_ ? 1 : 0) == 1) {
    bookmarks_.emplace(comm_, *reader_, piece_entries(grid_));
  } else if (comm_.rank() != 0) {
    reader_.reset();
  }
}

void SharedReader::open_on_root(const std::function<formats::InputStream()>& open) {
  comm_.on_root([&] {
    reader_ = formats::Reader::open(open());
    header_ = reader_->header();
  });
  comm_.broadcast(std::span(&header_, 1), 0);
}

int SharedReader::workers() const {
  return bookmarks_ ? comm_.size() : relayed_workers(grid_, header_.format);
}

void SharedReader::deal(std::span<const Index> counts,
                        const std::function<void(const formats::Piece&)>& decode) {
  bookmarks_ ? read_directly(counts, decode) : relay(counts, decode);
}

void SharedReader::read_directly(std::span<const Index> counts,
                                 const std::function<void(const formats::Piece&)>& decode) {
  const Range round{entries_dealt_, std::accumulate(counts.begin(), counts.end(), entries_dealt_)};
  entries_dealt_ = round.end;
  bookmarks_->cover(round);
  grid_.all_or_none([&] {
    if (comm_.rank() >= std::ssize(counts)) return;
    const auto own = counts.begin() + comm_.rank();
    formats::Piece& piece = pieces_.front();
    bookmarks_->seek(std::accumulate(counts.begin(), own, round.begin));
    reader_->take(*own, piece);
    decode(piece);
    if (piece.fault) std::rethrow_exception(piece.fault);
  });
}

void SharedReader::relay(std::span<const Index> counts,
                         const std::function<void(const formats::Piece&)>& decode) {
  std::vector<Label> labels(counts.size());
  std::exception_ptr fault;
  grid_.all_or_none([&] {
    if (reader_) fault = cut(counts, labels);
  });
  if (labels.size() > 1) {
    comm_.broadcast(std::span(labels), 0);
    send_pieces(labels);
  }
  grid_.all_or_none([&] {
    if (comm_.rank() < std::ssize(labels)) decode(pieces_.front());
  });
  grid_.all_or_none([&] {
    if (fault) std::rethrow_exception(fault);
  });
}

std::exception_ptr SharedReader::cut(std::span<const Index> counts, std::span<Label> labels) {
  pieces_.resize(counts.size());
  for (std::size_t k = 0; k < counts.size(); ++k) {
    formats::Piece& piece = pieces_[k];
    reader_->take(counts[k], piece);
    labels[k] = {piece.bytes.size(), piece.entries, piece.origin};
    if (piece.fault) return piece.fault;
  }
  return nullptr;
}

void SharedReader::send_pieces(std::span<const Label> labels) {
  const auto rank = static_cast<std::size_t>(comm_.rank());
  const bool receives = rank > 0 && rank < labels.size();
  formats::Piece& own = pieces_.front();
  grid_.all_or_none([&] {
    if (!receives) return;
    own.bytes.resize(labels[rank].bytes);
    own.entries = labels[rank].entries;
    own.origin = labels[rank].origin;
  });
  Requests requests;
  if (receives) comm_.start_receive(std::as_writable_bytes(std::span(own.bytes)), 0, requests);
  for (std::size_t k = 1; k < pieces_.size(); ++k) {
    comm_.start_send(std::as_bytes(std::span(pieces_[k].bytes.data(), labels[k].bytes)),
                     static_cast<int>(k), requests);
  }
  requests.wait();
}

void SharedReader::finish() {
  comm_.on_root([&] {
    if (bookmarks_) bookmarks_->seek(entries_dealt_);
    reader_->finish();
  });
}

}  // namespace meshla::io
