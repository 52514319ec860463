#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dist/grid_state.hpp"
#include "dist/io/bookmarks.hpp"

namespace meshla::io {

/// A file that several ranks decode. Each call is collective.
class SharedReader {
 public:
  /// Only rank 0 calls `open`.
  SharedReader(const GridState& grid, const std::function<formats::InputStream()>& open);
  /// Each rank reads its own pieces, if all see the file of rank 0 and that is not compressed.
  SharedReader(const GridState& grid, const std::string& path);

  /// The most pieces in a round.
  int workers() const;
  const formats::Header& header() const { return header_; }

  /// One round: for each k in turn, rank k gets the next `counts[k]` entries to `decode`, which
  /// must not communicate.
  void deal(std::span<const Index> counts,
            const std::function<void(const formats::Piece&)>& decode);

  /// After the last entry: throws unless the file ends there, intact.
  void finish();

 private:
  /// What a worker must know of its piece before the bytes come.
  struct Label {
    std::size_t bytes = 0;
    Index entries = 0;
    Index origin = 0;
  };

  void open_on_root(const std::function<formats::InputStream()>& open);
  void read_directly(std::span<const Index> counts,
                     const std::function<void(const formats::Piece&)>& decode);
  void relay(std::span<const Index> counts,
             const std::function<void(const formats::Piece&)>& decode);
  /// Returns the fault that stopped the cutting, if any.
  std::exception_ptr cut(std::span<const Index> counts, std::span<Label> labels);
  void send_pieces(std::span<const Label> labels);

  const GridState& grid_;
  const Communicator& comm_ = grid_.all();
  formats::Header header_;
  /// On each rank if there are bookmarks, and otherwise on rank 0 alone.
  std::unique_ptr<formats::Reader> reader_;
  std::optional<Bookmarks> bookmarks_;
  Index entries_dealt_ = 0;
  /// This rank's piece, and on rank 0 those of the others.
  std::vector<formats::Piece> pieces_ = std::vector<formats::Piece>(1);
};

}  // namespace meshla::io
