#include "tests/support/files.hpp"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

namespace meshla::test {
namespace {

namespace fs = std::filesystem;

std::string name_pattern() { return fs::temp_directory_path() / "meshla-test-XXXXXX"; }

std::string make_directory() {
  std::string name = name_pattern();
  if (mkdtemp(name.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), name);
  return name;
}

fs::path test_data_directory() {
  const char* directory = std::getenv("MESHLA_TEST_DATA");
  return directory == nullptr ? "" : directory;
}

}  // namespace

TempDir::TempDir() : path_(make_directory()) {}

TempDir::TempDir(MPI_Comm comm) : comm_(comm) {
  MPI_Comm_rank(comm, &rank_);
  std::string name = rank_ == 0 ? make_directory() : name_pattern();
  MPI_Bcast(name.data(), static_cast<int>(name.size()), MPI_CHAR, 0, comm);
  path_ = name;
}

TempDir::~TempDir() {
  wait_for_all();
  std::error_code ignored;
  if (rank_ == 0) fs::remove_all(path_, ignored);
}

std::string TempDir::write(std::string_view name, std::string_view contents) const {
  const fs::path target = path_ / name;
  wait_for_all();  // Another rank may still be reading an earlier file of this name.
  if (rank_ == 0) {
    fs::create_directories(target.parent_path());
    std::ofstream out(target, std::ios::binary);
    EXPECT_TRUE(out << contents << std::flush) << "cannot write " << target;
  }
  wait_for_all();
  return target;
}

void TempDir::wait_for_all() const {
  if (comm_ != MPI_COMM_NULL) MPI_Barrier(comm_);
}

std::string read_file(const fs::path& path) {
  const std::ifstream in(path, std::ios::binary);
  EXPECT_TRUE(in.is_open()) << "cannot read " << path;
  std::ostringstream contents;
  contents << in.rdbuf();
  return contents.str();
}

bool has_test_data() { return fs::is_directory(test_data_directory()); }

std::string test_data(std::string_view name) { return test_data_directory() / name; }

}  // namespace meshla::test
