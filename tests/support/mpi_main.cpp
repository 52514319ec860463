// The main of tests with RANKS. Rank 0 prints, and takes on the failures of the others.
#include <gtest/gtest.h>
#include <mpi.h>

#include <cstdlib>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

/// How long a rank that has failed waits for the others before it takes them for stranded.
std::chrono::seconds patience_after_failure() {
  const char* seconds = std::getenv("MESHLA_TEST_PATIENCE");
  return std::chrono::seconds(seconds == nullptr ? 20 : std::stoi(seconds));
}

std::string describe_failures(const testing::TestResult& result) {
  std::ostringstream text;
  for (int i = 0; i < result.total_part_count(); ++i) {
    if (result.GetTestPartResult(i).failed()) text << result.GetTestPartResult(i);
  }
  return text.str();
}

class FailureCollector : public testing::EmptyTestEventListener {
 public:
  /// `comm` is for this alone, so that a test's unfinished messages cannot be mistaken for its own.
  explicit FailureCollector(MPI_Comm comm) : comm_(comm) {}

  void OnTestEnd(const testing::TestInfo& test) override {
    const std::string failures = describe_failures(*test.result());
    if (failures.empty()) {
      sleep_until_all_arrive(comm_);
    } else if (!sleep_until_all_arrive(comm_, patience_after_failure())) {
      std::cerr << "Rank " << world_rank() << " failed " << test.test_suite_name() << '.'
                << test.name() << ", and the others did not finish it:\n"
                << failures;
      MPI_Abort(MPI_COMM_WORLD, 1);
    }

    if (world_rank() == 0) {
      report_others(failures);
    } else {
      MPI_Send(failures.data(), static_cast<int>(failures.size()), MPI_CHAR, 0, 0, comm_);
    }
  }

 private:
  void report_others(std::string previous) const {
    for (int rank = 1; rank < world_size(); ++rank) {
      const std::string failures = receive_from(rank);
      if (failures.empty() || failures == previous) continue;
      ADD_FAILURE() << "On rank " << rank << ":\n" << failures;
      previous = failures;
    }
  }

  std::string receive_from(int rank) const {
    MPI_Status status;
    MPI_Probe(rank, 0, comm_, &status);
    int length = 0;
    MPI_Get_count(&status, MPI_CHAR, &length);
    std::string text(static_cast<std::size_t>(length), '\0');
    MPI_Recv(text.data(), length, MPI_CHAR, rank, 0, comm_, MPI_STATUS_IGNORE);
    return text;
  }

  MPI_Comm comm_;
};

}  // namespace
}  // namespace meshla::test

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  testing::InitGoogleTest(&argc, argv);

  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (meshla::test::world_rank() != 0) {
    delete listeners.Release(listeners.default_result_printer());
    delete listeners.Release(listeners.default_xml_generator());
  }
  MPI_Comm reports = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &reports);
  listeners.Append(new meshla::test::FailureCollector(reports));

  const int status = RUN_ALL_TESTS();
  MPI_Comm_free(&reports);
  MPI_Finalize();
  return status;
}
