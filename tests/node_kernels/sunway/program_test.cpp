#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"

namespace meshla::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

std::vector<json> on_sunway(std::vector<std::string> arguments, int ranks = 0,
                            const char* threads = "1") {
  arguments.insert(arguments.end(), {"--backend", "sunway", "--threads", threads, "--json"});
  const Outcome outcome = run_meshla(arguments, {.ranks = ranks});
  EXPECT_EQ(outcome.exit_code, 0) << outcome;
  std::vector<json> records;
  std::istringstream lines(outcome.out);
  for (std::string line; std::getline(lines, line);) records.push_back(json::parse(line));
  return records;
}

TEST(SunwayProgram, ValidatesInAllTypesOnFourRanks) {
  std::set<std::string> types;
  for (const json& record : on_sunway({"validate", "--n", "70"}, 4)) {
    EXPECT_EQ(record.at("passed"), true) << record;
    if (record.at("modelled_seconds") > 0) types.insert(record.at("type").get<std::string>());
  }
  EXPECT_EQ(types.size(), 4);
}

TEST(SunwayProgram, SolvesARealMatrix) {
  MESHLA_SKIP_WITHOUT_TEST_DATA();
  const json record = on_sunway({"solve", test_data("matrices/west0067.mtx")}, 2).at(0);
  EXPECT_EQ(record.at("status"), "ok");
  EXPECT_LT(record.at("forward_error"), 1e-12);
}

TEST(SunwayProgram, ASolveDoesNotDependOnTheWorkers) {
  const json one = on_sunway({"solve", "random:200"}).at(0);
  const json two = on_sunway({"solve", "random:200"}, 0, "2").at(0);
  for (const char* key : {"modelled_seconds", "forward_error"}) EXPECT_EQ(one.at(key), two.at(key));
}

TEST(SunwayProgram, TracesEveryCpeAndTakesTheModelFromTheConfig) {
  const TempDir folder;
  const json usual = on_sunway({"solve", "random:40", "--trace", folder.file("trace.json")}).at(0);
  const std::string config =
      folder.write("slow.toml", "[sunway_model]\nlaunch_microseconds = 15\n");
  const json slow = on_sunway({"solve", "random:40", "--config", config}).at(0);
  EXPECT_NEAR(slow.value("modelled_seconds", 0.0) - usual.value("modelled_seconds", 0.0),
              10e-6 * usual.value("launches", -1), 1e-9);
  for (const char* key : {"ldm_peak_bytes", "dma_bytes", "rma_bytes"}) EXPECT_GT(usual.at(key), 0);

  std::map<std::string, std::set<int>> tracks;
  const json trace = json::parse(read_file(folder.file("trace.json")));
  for (const json& event : trace.at("traceEvents"))
    tracks[event.at("name")].insert(event.value("tid", 0));
  for (const char* name : {"compute", "wait", "barrier", "rma"})
    EXPECT_GE(tracks[name].size(), 8) << name;
  EXPECT_EQ(tracks["wait"].size(), 64);
  EXPECT_EQ(tracks["LU panel"].size(), 1);

  const Outcome nowhere =
      run_meshla({"solve", "random:4", "--backend", "sunway", "--trace", folder.file("a/b.json")});
  EXPECT_THAT(nowhere.err, HasSubstr("b.json\": cannot write"));
}

TEST(SunwayProgram, BenchReportsTheSpeedupOverACheckedBaseline) {
  const auto records = on_sunway(
      {"bench", "lu,cholesky,qr,panel", "--m", "128", "--n", "128", "--no-peer", "--rounds", "1"});
  ASSERT_EQ(records.size(), 4);
  for (const json& record : records) {
    EXPECT_EQ(record.at("passed"), true);
    const double speedup = record.at("modelled_speedup");
    EXPECT_GT(speedup, 15) << record;
    EXPECT_NEAR(
        record.value("baseline_modelled_seconds", 0.0) / record.value("modelled_seconds", 0.0),
        speedup, 1e-9);
    EXPECT_LT(record.at("modelled_speedup_least"), speedup);
    EXPECT_GT(record.at("modelled_speedup_most"), speedup);
    EXPECT_EQ(record.at("by_partition").size(), 4);
  }
}

// Its code is the example's, and its output is what the example prints.
TEST(SunwayTutorial, ShowsWhatTheExampleIsAndDoes) {
  const Outcome outcome = run_program({TUTORIAL_PROGRAM});
  ASSERT_EQ(outcome.exit_code, 0) << outcome;
  const std::string page = read_file(SOURCE_DIR "/docs/sunway-tutorial.md");
  const std::string source = read_file(SOURCE_DIR "/examples/sunway/tutorial.cpp");
  for (const auto& [fence, original] :
       {std::pair("```cpp\n", source), {"```text\n", outcome.out}}) {
    int blocks = 0;
    for (std::size_t at = page.find(fence); at != page.npos; at = page.find(fence, at), ++blocks) {
      at += std::string_view(fence).size();
      EXPECT_THAT(original, HasSubstr(page.substr(at, page.find("```", at) - at)));
    }
    EXPECT_GE(blocks, 5);
  }
}

}  // namespace
}  // namespace meshla::test
