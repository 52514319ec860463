#pragma once

#include <algorithm>
#include <array>
#include <deque>

#include "dist/communicator.hpp"
#include "meshla/view.hpp"
#include "src/formats/reader.hpp"

namespace meshla::io {

/// Where the entries are in a file that each rank has open. Lines vary in length, so the ranks
/// survey text together, just ahead of the reading.
class Bookmarks {
 public:
  /// `reader` has read the header. There is a bookmark in every `stride` bytes.
  Bookmarks(const Communicator& comm, formats::Reader& reader, Index stride)
      : comm_(comm),
        reader_(reader),
        stride_(stride),
        marks_{reader.bookmark()},
        surveyed_(marks_.back().bytes) {}

  /// Prepares for `seek` within `entries`, and forgets what comes before. Collective.
  void cover(Range entries) {
    while (!ended_ && marks_.back().entries < entries.end) survey_more();
    marks_.erase(marks_.begin(), last_before(entries.begin));
  }

  /// Takes the reader to the end of the first `entries` entries.
  void seek(Index entries) { reader_.seek(*last_before(entries), entries); }

 private:
  using Marks = std::deque<formats::Bookmark>;

  Marks::iterator last_before(Index entries) {
    const auto before = [&](const formats::Bookmark& mark) { return mark.entries < entries; };
    return std::partition_point(marks_.begin() + 1, marks_.end(), before) - 1;
  }

  void survey_more() {
    struct Survey {
      std::array<formats::Bookmark, 32> marks;
      Index count;
    } own{};
    const Index share = std::ssize(own.marks) * stride_;
    comm_.all_or_none(
        [&] { own.count = reader_.survey(surveyed_ + comm_.rank() * share, stride_, own.marks); });
    surveyed_ += comm_.size() * share;

    for (const Survey& survey : comm_.all_gather(own)) {
      const formats::Bookmark origin = marks_.back();
      for (const formats::Bookmark& mark : std::span(survey.marks).first(survey.count)) {
        // Comments, however long, add no bookmarks.
        const Index entries = origin.entries + mark.entries;
        if (marks_.size() > 1 && marks_.back().entries == entries) marks_.pop_back();
        marks_.push_back({mark.bytes, entries, origin.lines + mark.lines});
      }
      ended_ = survey.count < std::ssize(survey.marks);
      if (ended_) return;
    }
  }

  const Communicator& comm_;
  formats::Reader& reader_;
  Index stride_;
  Marks marks_;
  /// In bytes.
  Index surveyed_;
  bool ended_ = false;
};

}  // namespace meshla::io
