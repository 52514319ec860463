#pragma once

#include <gtest/gtest.h>
#include <mpi.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace meshla::test {

/// A new directory, removed with all that it holds when this ends.
class TempDir {
 public:
  TempDir();
  /// One directory for all ranks of `comm`. Making it, `write` and its end are collective.
  explicit TempDir(MPI_Comm comm);
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  /// The path of `name` in this directory.
  std::string file(std::string_view name) const { return path_ / name; }
  /// Makes the file `name`, and any directories in that name. Returns its path.
  std::string write(std::string_view name, std::string_view contents) const;

 private:
  void wait_for_all() const;

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);

/// Whether MESHLA_TEST_DATA names a directory.
bool has_test_data();
/// The path of a file there, such as "matrices/west0067.mtx".
std::string test_data(std::string_view name);

}  // namespace meshla::test

#define MESHLA_SKIP_WITHOUT_TEST_DATA() \
  if (!::meshla::test::has_test_data()) GTEST_SKIP() << "MESHLA_TEST_DATA names no directory"
