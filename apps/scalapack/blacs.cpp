#include "apps/scalapack/blacs.hpp"

#include "dist/grid_state.hpp"

extern "C" {
void blacs_gridinfo_(const int* context, int* rows, int* cols, int* row, int* col);
void blacs_get_(const int* context, const int* what, int* value);
}

namespace meshla::scalapack {
namespace {

int delete_grid(MPI_Comm /*comm*/, int /*key*/, void* grid, void* /*extra*/) {
  delete static_cast<Grid*>(grid);
  return MPI_SUCCESS;
}

}  // namespace

std::optional<Place> place_in(int context) {
  Place place{{Over::grid_rows}, {Over::grid_cols}};
  blacs_gridinfo_(&context, &place.row.processes, &place.col.processes, &place.row.self,
                  &place.col.self);
  return place.row.processes > 0 ? std::optional(place) : std::nullopt;
}

// Context numbers differ between ranks and are reused, so the grid hangs on the communicator of the
// context, whose ranks are in row-major order however the grid was mapped.
const Grid& grid_of(int context, const Place& place) {
  static const int key = [] {
    int made = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_grid, &made, nullptr);
    return made;
  }();
  constexpr int communicator_query = 10;
  int handle = 0;
  blacs_get_(&context, &communicator_query, &handle);
  MPI_Comm comm = MPI_Comm_f2c(handle);

  Grid* grid = nullptr;
  int found = 0;
  MPI_Comm_get_attr(comm, key, &grid, &found);
  if (found == 0) {
    grid = new Grid(comm, {.shape = GridShape{place.row.processes, place.col.processes}});
    // Now, while all ranks are here: a later call may be served on only some of them.
    grid->state().reserve(0);
    MPI_Comm_set_attr(comm, key, grid);
  }
  return *grid;
}

}  // namespace meshla::scalapack
