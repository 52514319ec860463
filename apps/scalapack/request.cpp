#include "apps/scalapack/request.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "dist/grid_state.hpp"

namespace meshla::scalapack {
namespace {

constexpr int plain_type = 1;
constexpr int first_block_type = 2;

/// A first block that is short is a whole one whose start is cut off.
Axis whole_axis(const Descriptor::Direction& direction, Index size, Axis::Seat seat) {
  const Index cut = direction.block - direction.first_block;
  return Axis(cut + size, direction.block, direction.source, seat).sub({cut, cut + size});
}

bool is_regular(const Descriptor::Direction& direction, Axis::Seat seat) {
  return direction.size >= 0 && 1 <= direction.first_block &&
         direction.first_block <= direction.block && 0 <= direction.source &&
         direction.source < seat.processes;
}

Extent extent(const Descriptor::Direction& direction, Axis::Seat seat, Index first, Index size) {
  const Axis whole = whole_axis(direction, first + size, seat);
  return {whole.sub({first, first + size}), first, whole.local_range({0, first}).end,
          first % direction.block};
}

}  // namespace

Descriptor::Descriptor(const int* e) : type(e[0]), context(e[1]) {
  if (type == first_block_type) {
    rows = {e[2], e[4], e[6], e[8]};
    cols = {e[3], e[5], e[7], e[9]};
    ld = e[10];
  } else if (type == plain_type) {
    rows = {e[2], e[4], e[4], e[6]};
    cols = {e[3], e[5], e[5], e[7]};
    ld = e[8];
  }
}

Index Extent::padded_local_size() const {
  return axis.local_size() + (axis.owner(0) == axis.self() ? offset : 0);
}

Request::Request(int context, Family family) : context_(context), family_(family) {
  if (const std::optional<Place> place = place_in(context)) {
    place_ = *place;
    in_grid_ = true;
  }
}

char Request::letter(char given, std::string_view choices) {
  const auto upper = static_cast<char>(std::toupper(static_cast<unsigned char>(given)));
  require(choices.find(upper) != std::string_view::npos);
  note(upper);
  return upper;
}

Op Request::op(char given, std::string_view choices) {
  const char choice = letter(given, choices);
  return choice == 'N' ? Op::none : choice == 'T' ? Op::transpose : Op::adjoint;
}

Submatrix Request::locate(int m, int n, int i, int j, const Descriptor& descriptor,
                          const Place& place) {
  const Descriptor::Direction& rows = descriptor.rows;
  const Descriptor::Direction& cols = descriptor.cols;
  const bool regular = (descriptor.type == plain_type || family_ == Family::pblas) && m >= 0 &&
                       n >= 0 && i >= 1 && j >= 1 && is_regular(rows, place.row) &&
                       is_regular(cols, place.col);
  require(regular && descriptor.ld >= 1);
  if (!regular) {
    on_one_process_ = false;
    return {};
  }
  require(m == 0 || n == 0 || (i - 1 <= rows.size - m && j - 1 <= cols.size - n));
  require(descriptor.ld >= whole_axis(rows, rows.size, place.row).local_size() ||
          whole_axis(cols, cols.size, place.col).local_size() == 0);
  return {extent(rows, place.row, i - 1, m), extent(cols, place.col, j - 1, n), descriptor.ld};
}

Submatrix Request::submatrix(int m, int n, int i, int j, const int* descriptor) {
  const Descriptor parsed(descriptor);
  require(parsed.context == context_);
  for (const int value : {m, n, i, j}) note(value);
  for (const Descriptor::Direction& direction : {parsed.rows, parsed.cols}) {
    for (const int value :
         {direction.size, direction.first_block, direction.block, direction.source})
      note(value);
  }
  const Submatrix sub = locate(m, n, i, j, parsed, place_);
  on_one_process_ =
      on_one_process_ && sub.rows.axis.has_one_owner() && sub.cols.axis.has_one_owner();
  if (on_one_process_) {
    const std::pair holder(sub.rows.axis.owner(0), sub.cols.axis.owner(0));
    on_one_process_ = holder == holder_.value_or(holder);
    holder_ = holder;
  }
  return sub;
}

std::optional<Submatrix> Request::foreign_submatrix(int m, int n, int i, int j,
                                                    const int* descriptor) {
  // Outside a grid, only the context of its descriptor has to be set.
  const std::optional<Place> place = place_in(descriptor[1]);
  if (!place) return std::nullopt;
  return locate(m, n, i, j, Descriptor(descriptor), *place);
}

bool Request::workspace(std::initializer_list<Workspace> arrays) {
  const bool query =
      std::any_of(arrays.begin(), arrays.end(), [](Workspace array) { return array.given == -1; });
  for (const Workspace& array : arrays) require(query || array.given >= array.needed);
  note(query ? 1 : 0);
  return query;
}

bool Request::accepted() {
  if (!in_grid_) return false;
  grid_ = &grid_of(context_, place_);
  // The PBLAS send no message then, so no rank depends on what another does with the call.
  if (family_ == Family::pblas && on_one_process_) return acceptable_;
  // The least and the greatest fingerprint are equal only if all are.
  const auto fingerprint = static_cast<Index>(fingerprint_ >> 1);
  std::array<Index, 4> least{acceptable_ ? 1 : 0, fingerprint, -fingerprint, first_zero_};
  grid_->state().all().all_reduce<Index>(Reduce::min, least);
  first_zero_ = least[3];
  return least[0] == 1 && least[1] == -least[2];
}

}  // namespace meshla::scalapack
