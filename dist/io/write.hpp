#pragma once

#include <functional>
#include <string_view>

#include "meshla/io.hpp"
#include "src/formats/encoding.hpp"

namespace meshla::io {

using ByteSink = std::function<void(std::string_view)>;

/// Gives the bytes of a file, a bounded piece at a time, to rank 0's `sink`. Collective.
template <Scalar T>
void write_stream(const ConstMatrixRef<T>& a, const formats::Encoding& encoding,
                  const WriteOptions& options, const ByteSink& sink);

}  // namespace meshla::io
