#include "dist/io/shared_reader.hpp"

namespace meshla::io {

SharedReader::SharedReader(const GridState& grid, const std::function<formats::InputStream()>& open)
    : grid_(grid) {
  grid_.all_or_none([&] {
    if (comm_.rank() != 0) return;
    reader_ = formats::Reader::open(open());
    header_ = reader_->header();
  });
  comm_.broadcast(std::span(&header_, 1), 0);
}

void SharedReader::deal(std::span<const Index> counts,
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
  grid_.all_or_none([&] {
    if (reader_) reader_->finish();
  });
}

}  // namespace meshla::io
