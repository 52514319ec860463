#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "src/formats/input_stream.hpp"

// Regular files. What the machine lacks, such as disk space, is a resource error; the rest are
// input errors.
namespace meshla::formats {

struct InputFile {
  ByteSource source;
  double size = 0;
};

InputFile open_input(const std::string& path);

/// Writes under another name in the same folder, so that `path` is never seen incomplete.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Leaves nothing behind unless `commit` has succeeded.
  ~OutputFile();

  void write(std::string_view bytes) const;
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path partial_;
  int descriptor_ = -1;
};

}  // namespace meshla::formats
