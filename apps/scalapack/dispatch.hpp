#pragma once

#include <cstddef>
#include <functional>
#include <type_traits>

namespace meshla::scalapack {

/// Runs `serve`, and if that declines, `forward` with the real ScaLAPACK's `symbol`. Counts the
/// call under `routine`. Calls that ScaLAPACK makes meanwhile go straight back to it.
void dispatch(const char* routine, const char* symbol, const std::function<bool()>& serve,
              const std::function<void(void*)>& forward);

template <class Parameter>
Parameter from_address(void* address) {
  if constexpr (std::is_pointer_v<Parameter>) {
    return static_cast<Parameter>(address);
  } else {
    return *static_cast<std::remove_reference_t<Parameter>*>(address);
  }
}

template <class... Parameters, class... Addresses>
void dispatch_fortran(const char* routine, const char* symbol, bool (*serve)(Parameters...),
                      Addresses... addresses) {
  // Fortran expects the length of each character argument at the end. No routine has more than
  // three.
  using Real = void (*)(Addresses..., std::size_t, std::size_t, std::size_t);
  const auto natively = [&] { return serve(from_address<Parameters>(addresses)...); };
  const auto forward = [&](void* real) { reinterpret_cast<Real>(real)(addresses..., 1, 1, 1); };
  dispatch(routine, symbol, std::cref(natively), std::cref(forward));
}

}  // namespace meshla::scalapack
