#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "src/formats/input_stream.hpp"

// Regular files. What the machine lacks, such as disk space, is a resource error; the rest are
// input errors.
namespace meshla::formats {

struct InputFile {
  ByteSource source;
  std::function<void(Index)> seek;
  FileIdentity identity;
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

  /// A name under which other processes may find the file before it is committed.
  std::string working_name() const;
  FileIdentity identity() const;

 private:
  std::filesystem::path target_;
  std::filesystem::path partial_;
  int descriptor_ = -1;
};

/// One process's way into an OutputFile that several write, each its own ranges.
class OutputShare {
 public:
  /// Null unless `name` leads this process to that very file, and ranges of it can be locked.
  static std::unique_ptr<OutputShare> open(const std::string& name, const FileIdentity& identity);

  explicit OutputShare(int descriptor) : descriptor_(descriptor) {}
  OutputShare(const OutputShare&) = delete;
  OutputShare& operator=(const OutputShare&) = delete;
  ~OutputShare();

  void write_at(Index position, std::string_view bytes) const;
  /// Must succeed in each process before the file is committed.
  void flush() const;

 private:
  int descriptor_;
};

}  // namespace meshla::formats
