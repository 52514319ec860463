#pragma once

#include "node_kernels/sunway/kernels/mailboxes.hpp"

// What the kernels on ensembles share.
namespace meshla::sunway {

/// The coefficient `Value` in every sample.
template <Scalar T, int Value>
PerSample<T> constant(Index samples) {
  static constexpr auto all = [] {
    std::array<T, ensemble_widths.back()> values{};
    values.fill(T(Value));
    return values;
  }();
  return std::span(all).first(samples);
}

template <class T>
View<T> stretch_of(T* vector, Range entries) {
  return {vector + entries.begin, entries.size(), 1};
}

/// Adds up a column that each of the first `members` CPEs has: along the mesh rows, and then down
/// the first mesh column. Every CPE of the mesh makes the same calls.
template <Scalar T>
class MeshSum {
 public:
  /// Longer columns go in parts of `part_bytes`. It takes 32 times that much LDM.
  MeshSum(Cpe& cpe, Index members, Index part_bytes)
      : cpe_(cpe),
        mail_(cpe, 2 * mesh_side * part_bytes),
        members_(static_cast<int>(std::clamp<Index>(members, 1, mesh_size))),
        part_length_(part_bytes / bytes_of<T>) {}

  /// Only CPE 0 gets the sums.
  void to_first(const Local<T>& terms) {
    for_each_piece({0, terms.rows()}, part_length_, [&](Range part) {
      const int first_in_row = cpe_.row() * mesh_side;
      const int in_row = std::clamp(members_ - first_in_row, 0, mesh_side);
      const auto rows = static_cast<int>(ceil_div(members_, mesh_side));
      add_up(terms.row_block(part), first_in_row, cpe_.col(), in_row);
      add_up(terms.row_block(part), 0, cpe_.row(), cpe_.col() == 0 ? rows : 0);
    });
    mail_.close();
  }

  void to_all(const Local<T>& terms) {
    to_first(terms);
    for_each_piece({0, terms.rows()}, part_length_ * mesh_side, [&](Range part) {
      const Mailbox<T> box = mail_.open<T>(part.size());
      if (cpe_.id() == 0) Tiles<T>(cpe_).copy(Op::none, terms.row_block(part), box.space);
      mail_.broadcast(Scope::mesh, cpe_.id() == 0, box, box.space);
      Tiles<T>(cpe_).copy(Op::none, box.space, terms.row_block(part));
    });
    mail_.close();
  }

 private:
  /// This CPE is at `place` in a line of `count`, of which `root` is the first.
  void add_up(const Local<T>& terms, int root, int place, int count) {
    const Mailbox<T> box = mail_.open<T>(mesh_side * terms.rows());
    if (place >= count || count == 1) return;
    const Local<T> all = box.space.shaped(terms.rows(), count);
    Tiles<T> tiles(cpe_);
    tiles.copy(Op::none, terms, all.column(place));
    mail_.gather(root, count, box, all.column(place));
    if (place == 0) tiles.sum_columns(all, terms);
  }

  Cpe& cpe_;
  Mailboxes mail_;
  int members_;
  Index part_length_;
};

}  // namespace meshla::sunway
