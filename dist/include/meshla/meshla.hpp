#pragma once

// The whole public API; docs/api.md is its manual.
#include "meshla/blas.hpp"
#include "meshla/condition.hpp"
#include "meshla/error.hpp"
#include "meshla/factor.hpp"
#include "meshla/factorizations.hpp"
#include "meshla/generators.hpp"
#include "meshla/grid.hpp"
#include "meshla/io.hpp"
#include "meshla/krylov.hpp"
#include "meshla/matrix.hpp"
#include "meshla/norms.hpp"
#include "meshla/profile.hpp"
#include "meshla/solver.hpp"
#include "meshla/sparse.hpp"
#include "meshla/transpose.hpp"
#include "meshla/vector.hpp"
