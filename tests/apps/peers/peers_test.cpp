// `meshla validate` and `meshla bench`, run as a user runs them.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"

namespace meshla::test {
namespace {

using Json = nlohmann::json;
using Names = std::set<std::string>;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

Outcome run(const std::string& command, const Launch& launch = {}) {
  std::vector<std::string> words;
  std::istringstream stream(command);
  for (std::string word; stream >> word;) words.push_back(word);
  return run_meshla(words, launch);
}

std::vector<Json> records_of(const Outcome& outcome, int exit_code = 0) {
  EXPECT_EQ(outcome.exit_code, exit_code) << outcome;
  std::vector<Json> records;
  std::istringstream stream(outcome.out);
  for (std::string line; std::getline(stream, line);) records.push_back(Json::parse(line));
  return records;
}

// The values of two keys, such as "lu: PA - LU", in the records that passed or did not.
Names pairs_of(const std::vector<Json>& records, const char* first, const char* second,
               bool passed) {
  Names pairs;
  for (const Json& record : records) {
    if (record.at("passed") != passed) continue;
    pairs.insert(record.value(first, "") + ": " + record.value(second, ""));
  }
  return pairs;
}

Launch preloading(const std::string& library, int ranks, const std::string& fault = {}) {
  return {ranks, {"LD_PRELOAD=" + library, "FAULT=" + fault}};
}

std::vector<Json> validate_with_fault(const std::string& fault, int ranks = 0) {
  return records_of(
      run("validate --json --type double --n 40 --nb 8", preloading(FAULTY_MESHLA, ranks, fault)),
      1);
}

Names failed_checks(const std::string& fault, int ranks = 0) {
  return pairs_of(validate_with_fault(fault, ranks), "op", "check", false);
}

void expect_refusal(const std::string& command, int exit_code, const std::string& text,
                    const Launch& launch = {}) {
  const Outcome outcome = run(command, launch);
  EXPECT_EQ(outcome.exit_code, exit_code) << command << outcome;
  EXPECT_THAT(outcome.err, HasSubstr(text)) << command;
}

TEST(Validate, PassesInEveryTypeAndSchedule) {
  const auto records = records_of(run("validate --json --n 23 --nb 4 --grid 2x2", {4}));
  EXPECT_EQ(pairs_of(records, "op", "type", true).size(), 6 * 4);
  EXPECT_EQ(pairs_of(records, "op", "schedule", true).size(), 6 * 2);
  EXPECT_EQ(pairs_of(records, "op", "matrix", true).size(), 5 * 3 + 1);
  EXPECT_THAT(pairs_of(records, "op", "variant", true),
              IsSupersetOf({"cholesky: lower", "cholesky: upper", "gemm: A^H B^T", "spmv: by rows",
                            "spmv: block-cyclic"}));
  for (const Json& record : records) {
    EXPECT_LE(record.at("residual"), record.at("bound")) << record;
    EXPECT_LT(record.at("reference_residual"), 1) << record;
  }
}

TEST(Validate, PrintsATable) {
  const Outcome outcome = run("validate --op qr --type float --n 90", {2});
  EXPECT_EQ(outcome.exit_code, 0) << outcome;
  EXPECT_THAT(outcome.out, testing::ContainsRegex("qr +tall 120x45 +A - QR .* 2/2 +ok"));
  EXPECT_THAT(outcome.out, HasSubstr("all 24 checks passed"));
}

TEST(Validate, PassesWhereRanksHoldNothing) {
  EXPECT_FALSE(
      records_of(run("validate --json --n 1 --grid 3x1 --type complex-float", {3})).empty());
}

TEST(Validate, FailsOnOneWrongEntryOrNaNOnOneRank) {
  for (const char* fault : {"entry", "nan"}) {
    EXPECT_THAT(failed_checks(fault, 2),
                IsSupersetOf({"lu: PA - LU", "cholesky: A - L L^H", "cholesky: A - U^H U",
                              "qr: A - QR", "lu: solve, meshla's factors",
                              "cholesky: solve, meshla's factors", "qr: solve, meshla's factors"}))
        << fault;
  }
}

TEST(Validate, FailsOnAWrongPivotTauOrBreakdown) {
  EXPECT_THAT(failed_checks("bookkeeping"),
              IsSupersetOf({"lu: PA - LU", "lu: unequal pivots", "qr: I - Q^H Q",
                            "cholesky: false breakdown"}));
  EXPECT_EQ(failed_checks("wild"),
            (Names{"lu: pivots out of range", "cholesky: other triangle changed"}));
  EXPECT_THAT(failed_checks("no_pivoting"), IsSupersetOf({"lu: multipliers too large"}));
}

TEST(Validate, BlamesOnlyTheFaultyRoutine) {
  EXPECT_EQ(failed_checks("solve"), Names{"lu: solve, ScaLAPACK's factors"});
  EXPECT_EQ(failed_checks("gemm"), Names{"gemm: C X - op(A) (op(B) X)"});
  for (const char* fault : {"spmv", "spmv_nan"}) {
    EXPECT_EQ(failed_checks(fault), (Names{"spmv: y - A x", "spmv: y - A x, ensemble"})) << fault;
  }
  EXPECT_EQ(failed_checks("transpose"), Names{"transpose: wrong entries, out of place"});
  EXPECT_EQ(pairs_of(validate_with_fault("distributed"), "op", "schedule", false),
            (Names{"lu: distributed", "cholesky: distributed", "qr: distributed"}));
}

TEST(Validate, SaysWhatDoesNotApplyToAGivenMatrix) {
  const TempDir dir;
  const std::string singular = dir.write(
      "a.mtx", "%%MatrixMarket matrix coordinate complex general\n3 3 2\n1 1 -1e60 0\n2 2 2 0\n");
  const Outcome outcome = run("validate --type all --nb 1 " + singular, {2});
  EXPECT_EQ(outcome.exit_code, 0) << outcome;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("float: the matrix is complex"),
                                 HasSubstr("range of single precision"), HasSubstr("U has a zero"),
                                 HasSubstr("R has a zero"), HasSubstr("not positive definite"),
                                 HasSubstr("PA - LU"), Not(HasSubstr("unequal pivots"))));
  expect_refusal("validate random:9 --op cholesky --json", 2, "not Hermitian");
}

TEST(Validate, FailsOnAGivenMatrixToo) {
  const Outcome outcome = run("validate spd:30", preloading(FAULTY_MESHLA, 0, "nan"));
  EXPECT_EQ(outcome.exit_code, 1) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("FAILED: cholesky, given 30x30, double, tuned, lower"));
}

TEST(Validate, PassesOnRealMatrices) {
  MESHLA_SKIP_WITHOUT_TEST_DATA();
  for (const char* name : {"bcsstk01", "fs_183_1", "lp_afiro", "Ragusa16"}) {
    const std::string path = test_data(fmt::format("matrices/{}.mtx", name));
    EXPECT_FALSE(records_of(run("validate --json --nb 8 " + path, {2})).empty()) << name;
  }
}

TEST(Validate, PassesOnRealSparseMatricesOnEachGridAndBackend) {
  MESHLA_SKIP_WITHOUT_TEST_DATA();
  for (const char* backend : {"host", "sunway"}) {
    for (const auto& [grid, name] :
         {std::pair("1x1", "fs_183_1"), {"4x1", "lp_afiro"}, {"2x2", "bcsstk01"}}) {
      const std::string path = test_data(fmt::format("matrices/{}.mtx", name));
      const auto records =
          records_of(run(fmt::format("validate {} --op spmv --json --nb 8 --grid {} --backend {}",
                                     path, grid, backend),
                         {grid[0] == '1' ? 0 : 4}));
      EXPECT_EQ(pairs_of(records, "variant", "check", true).size(), 2 * 2) << backend << grid;
    }
  }
}

TEST(Reference, IsNeverADropIn) {
  const std::string blame = "pdgemm_ comes from " MOCK_DROP_IN;
  expect_refusal("validate --op lu", 2, blame, preloading(MOCK_DROP_IN, 2));
  expect_refusal("bench lu --n 64 --scalapack default," MOCK_DROP_IN, 2, blame);
  expect_refusal("validate --scalapack libm.so.6", 2, "not a ScaLAPACK library");
  expect_refusal("validate --scalapack /no/such.so", 2, "/no/such.so");
}

TEST(Reference, IsNotLoadedUnlessNeeded) {
  const Outcome outcome = run("bench lu --n 8 --no-peer --rounds 1", {0, {"LD_DEBUG=files"}});
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("libmpi"), Not(HasSubstr("scalapack")), Not(HasSubstr("blas"))));
}

TEST(Reference, CanBeMklBesideTheDefault) {
  const char* const mkl = std::getenv("MESHLA_TEST_MKL");
  if (mkl == nullptr) GTEST_SKIP() << "MESHLA_TEST_MKL names no libmkl_scalapack_lp64.so";
  EXPECT_FALSE(
      records_of(run(fmt::format("validate --json --n 70 --scalapack {}", mkl), {2})).empty());
  const auto records = records_of(
      run(fmt::format("bench qr --json --n 70 --rounds 1 --peer-nb 32 --scalapack {},default", mkl),
          {2}));
  EXPECT_EQ(records.at(0).at("peer_settings"), 2 * 2);
}

TEST(Bench, PrintsOneRecordBesideTheBestSettingOfThePeer) {
  const auto records = records_of(run("bench lu --n 60 --json --rounds 2", {2}));
  ASSERT_EQ(records.size(), 1);
  const Json& record = records.front();
  const double seconds = record.at("seconds");
  EXPECT_EQ(record.at("op"), "lu");
  EXPECT_EQ(record.at("backend"), "host");
  EXPECT_EQ(record.at("m"), 60);
  EXPECT_EQ(record.at("passed"), true);
  EXPECT_NEAR(record.at("gflops").get<double>() * seconds * 1e9, 2.0 / 3 * 60 * 60 * 60, 1);
  EXPECT_THAT(record.at("peer").get<std::string>(), HasSubstr("ScaLAPACK"));
  EXPECT_EQ(record.at("peer_settings"), 2 * 7);
  EXPECT_DOUBLE_EQ(record.at("ratio"), record.at("peer_seconds").get<double>() / seconds);
  EXPECT_GT(record.at("peak_gflops"), 0);
}

TEST(Bench, SumsUpSeveralProblems) {
  const auto records = records_of(
      run("bench lu,cholesky,qr,solve,gemm,panel,transpose --m 40 --n 40 --type complex-float "
          "--uplo upper --json --rounds 1 --peer-nb 16",
          {2}));
  ASSERT_EQ(records.size(), 6 + 2 + 1);
  EXPECT_EQ(records[8].at("op"), "transpose");
  EXPECT_EQ(records[8].at("peer"), "p?tran");
  double product = 1;
  double worst = INFINITY;
  for (int i = 0; i < 6; ++i) {
    product *= records[i].at("ratio").get<double>();
    worst = std::min(worst, records[i].at("ratio").get<double>());
  }
  EXPECT_EQ(records[6].at("summary"), "lu,cholesky,qr");
  EXPECT_NEAR(records[7].at("geometric_mean").get<double>() / std::pow(product, 1.0 / 6), 1, 1e-12);
  EXPECT_EQ(records[7].at("worst_ratio"), worst);
}

TEST(Bench, TimesTallAndWideMatrices) {
  const Outcome outcome = run("bench lu,qr,gemm --m 50 --n 9,77 --rounds 1 --peer-nb 8", {2});
  EXPECT_EQ(outcome.exit_code, 0) << outcome;
  EXPECT_THAT(outcome.out,
              AllOf(testing::ContainsRegex("qr 50x77 .*x  ok"), HasSubstr("over 6 cases")));
}

TEST(Bench, ChecksATranspositionAndItsRivals) {
  const auto records = records_of(run("bench transpose --m 1009 --n 360 --rounds 1 --json"));
  ASSERT_EQ(records.size(), 1);
  const Json& record = records.front();
  EXPECT_NEAR(
      record.at("gbytes_per_second").get<double>() * record.at("seconds").get<double>() * 1e9,
      2 * 8 * 1009 * 360, 1);
  EXPECT_TRUE(record.contains("four_stage_seconds") && record.contains("copy_seconds")) << record;
  const Launch faulty = preloading(FAULTY_MESHLA, 2, "transpose");
  EXPECT_EQ(records_of(run("bench transpose --n 9 --no-peer --json", faulty), 1).size(), 1);
}

TEST(Bench, FailsOnAWrongResult) {
  const auto failed = [](const std::string& fault, const std::string& what) {
    const Launch launch = preloading(FAULTY_MESHLA, 0, fault);
    const auto records = records_of(
        run("bench --m 30 --n 30 --threads 1 --no-peer --rounds 1 --json " + what, launch), 1);
    return pairs_of(records, "op", "interface", false);
  };
  const std::string usual = "lu,cholesky,qr,solve,getrs,gemm,panel,spmv,ensemble";
  const Names factoring{"lu: api",    "cholesky: api", "qr: api",
                        "solve: api", "getrs: api",    "panel: api"};
  EXPECT_EQ(failed("entry", usual), factoring);
  EXPECT_EQ(failed("nan", usual), factoring);
  EXPECT_EQ(failed("gemm", usual), Names{"gemm: api"});
  EXPECT_THAT(failed("spmv", usual), IsSupersetOf({"spmv: api", "ensemble: api"}));
  EXPECT_EQ(failed("nan", "solve --interface all").size(), 5);
}

TEST(Bench, ChecksEveryKindOfResult) {
  const auto records = records_of(
      run("bench gels,trsm,getri,potri,trtri,ungqr,unmqr,syrk,gemr2d,tran --n 30 --threads 1 "
          "--no-peer --rounds 1 --json",
          preloading(FAULTY_MESHLA, 0, "result")),
      1);
  EXPECT_EQ(pairs_of(records, "op", "interface", true), Names{});
}

TEST(Bench, RanksEveryOperationThroughEveryInterface) {
  const auto records =
      records_of(run("bench all --n 12 --type complex-double --threads 1 --rounds 1 "
                     "--peer-nb 4,16 --grid 1x2 --json",
                     {2}));
  const Names timed = pairs_of(records, "op", "interface", true);
  EXPECT_THAT(timed, IsSupersetOf({"getri: api", "gemr2d: drop-in", "gels: solver", "tran: cli",
                                   "getrs: service", "spmv: api", "krylov: cli", "krylov: service",
                                   "ensemble: api"}));
  EXPECT_TRUE(pairs_of(records, "op", "precision", true).contains("posv: mixed"));

  const Json& more_work = records.at(records.size() - 2);
  const Json& same_work = records.back();
  for (const Json& summary : {more_work, same_work}) {
    const Json& ranking = summary.at("ratios");
    const auto is_worse = [](const Json& a, const Json& b) {
      return a.at("ratio") < b.at("ratio");
    };
    EXPECT_TRUE(std::is_sorted(ranking.begin(), ranking.end(), is_worse));
    EXPECT_EQ(ranking.at(0).at("case"), summary.at("worst_case"));
  }
  EXPECT_THAT(more_work.dump(), HasSubstr("solve 12x12 mixed complex-double, cli, 2 ranks"));
  EXPECT_THAT(same_work.dump(), AllOf(HasSubstr("in place"), Not(HasSubstr("service"))));
}

TEST(Bench, RepeatsAllWithThreadsInPlaceOfRanks) {
  const Outcome outcome =
      run("bench all --n 9 --type float --interface service --threads 1 --rounds 1 "
          "--no-peer --json",
          {2, {"OMPI_MCA_hwloc_base_binding_policy=none"}});
  if (outcome.err.find("may not use 2 cores") != std::string::npos) GTEST_SKIP() << outcome.err;
  std::set<std::pair<int, int>> cores;
  for (const Json& record : records_of(outcome)) {
    if (record.contains("op")) cores.emplace(record.at("ranks"), record.at("threads"));
  }
  EXPECT_EQ(cores, (std::set{std::pair(1, 2), {2, 1}}));
}

TEST(Bench, RacesLapackOnOneRankAndTracesACall) {
  const TempDir dir;
  const auto records =
      records_of(run("bench qr --n 40 --threads 1 --rounds 1 --peer-nb 1 --json --trace " +
                     dir.file("trace.json")));
  EXPECT_EQ(records.at(0).at("peer_settings"), 2);
  EXPECT_THAT(read_file(dir.file("trace.json")), HasSubstr(R"("name":"panel")"));
}

TEST(Bench, SeesMemoryThatIsHeldOnlyDuringTheCall) {
  const auto extra_bytes = [](const std::string& fault) {
    const Launch launch = preloading(FAULTY_MESHLA, 0, fault);
    const auto records = records_of(run("bench qr --n 300 --no-peer --rounds 1 --json", launch));
    return records.at(0).at("extra_memory_bytes").get<double>();
  };
  EXPECT_NEAR(extra_bytes("greedy") - extra_bytes("none"), 100e6, 20e6);
}

TEST(Bench, IgnoresAnInheritedOpenblasKernel) {
  const auto kernel = [](const std::string& flags, const Launch& launch) {
    const Outcome outcome = run("bench lu --n 8 --json --rounds 1 --peer-nb 8 " + flags, launch);
    return records_of(outcome).at(0).value("peer_kernel", "");
  };
  if (kernel("--peer-kernel Nehalem", {}) != "Nehalem") GTEST_SKIP() << "not OpenBLAS on x86-64";
  EXPECT_NE(kernel("", {0, {"OPENBLAS_CORETYPE=Nehalem"}}), "Nehalem");
}

TEST(Bench, TimesASparseProductBesideEachPeerThatIsThere) {
  const auto records = records_of(run("bench spmv blocks4:400 --json --rounds 1", {2}));
  ASSERT_EQ(records.size(), 1);
  const Json& record = records.front();
  const double seconds = record.at("seconds");
  const double rate = record.at("gbytes_per_second");
  EXPECT_EQ(record.at("n"), 400);
  EXPECT_NEAR(rate * seconds * 1e9, 8 * record.at("entries").get<double>() + 16 * 400, 1);
  EXPECT_DOUBLE_EQ(record.at("share_of_bandwidth"),
                   rate / record.at("read_gbytes_per_second").get<double>());
  EXPECT_DOUBLE_EQ(record.at("analysis_products"),
                   record.at("analysis_seconds").get<double>() / seconds);
  if (!record.contains("peers")) GTEST_SKIP() << "no sparse peer is installed";
  for (const Json& peer : record.at("peers")) {
    EXPECT_EQ(peer.at("passed"), true) << peer;
    EXPECT_GE(peer.at("seconds"), record.at("peer_seconds")) << peer;
  }
}

TEST(Bench, TimesAFileThatIsNotSquareAndLeavesARankNothing) {
  const TempDir dir;
  const std::string file = dir.write(
      "a.mtx", "%%MatrixMarket matrix coordinate real general\n3 5 3\n2 5 1\n2 1 2\n2 5 3\n");
  const auto records = records_of(run("bench spmv --json --rounds 1 " + file, {2}));
  EXPECT_EQ(records.at(0).at("entries"), 2);
  expect_refusal("bench krylov --no-peer " + file, 2, "square");
}

TEST(Bench, SolvesToTheResidualAskedFor) {
  const auto records =
      records_of(run("bench krylov,ensemble --n 1001 --tol 1e-6 --json --rounds 1", {2}));
  ASSERT_EQ(records.size(), 2);
  const Json& solve = records[0];
  EXPECT_EQ(solve.at("n"), 1001);
  EXPECT_EQ(solve.at("method"), "cg");
  EXPECT_LE(solve.at("relative_residual"), 1e-6);
  EXPECT_GT(solve.at("relative_residual"), 1e-8);
  const double iterations = solve.at("iterations");
  EXPECT_NEAR(solve.value("peer_iterations", iterations), iterations, 1);
  const Json& ensemble = records[1];
  EXPECT_DOUBLE_EQ(ensemble.at("gain"), ensemble.at("one_by_one_seconds").get<double>() /
                                            ensemble.at("solve_seconds").get<double>());
  EXPECT_NEAR(ensemble.at("inner_products_gbytes_per_second").get<double>() *
                  ensemble.at("inner_products_seconds").get<double>() * 1e9,
              8.0 * 1001 * 8 * (16 + 1), 1);
}

TEST(Bench, ModelsSparseOperationsOnTheMesh) {
  const auto records =
      records_of(run("bench spmv,krylov,ensemble stencil7:4 --samples 4 --tol 1e-2 --threads 1 "
                     "--backend sunway --json"));
  ASSERT_EQ(records.size(), 3);
  for (const Json& record : records) {
    EXPECT_GT(record.at("modelled_seconds"), 0) << record;
    EXPECT_FALSE(record.contains("read_gbytes_per_second")) << record;
  }
}

TEST(Bench, RefusesWhatMakesNoSense) {
  expect_refusal("bench svd", 2, "unknown operation 'svd'");
  expect_refusal("bench lu --n 64,1e3", 2, "'1e3' is not a whole number");
  expect_refusal("bench cholesky --m 8 --n 9", 2, "square");
  expect_refusal("bench lu --n 9 --k 3", 2, "--k applies only");
  expect_refusal("bench gels --m 8 --n 9", 2, "square or tall");
  expect_refusal("bench solve --precision mixed --type float", 2, "--precision mixed applies only");
  expect_refusal("bench getri --interface cli", 2, "names none that has getri");
  expect_refusal("bench lu --n 100000000", 3, "bytes");
  expect_refusal("bench lu poisson3d:4", 2, "applies only to spmv");
  expect_refusal("bench spmv --n 9 --peers abacus", 2, "unknown peer 'abacus'");
  expect_refusal("bench spmv --n 9 --peers mkl", 3, "libmkl_rt", {0, {"MKLROOT=/no/such"}});
  expect_refusal("bench ensemble --n 9 --samples 12", 2, "4, 8, 16 or 32");
  expect_refusal("bench spmv stencil27:30000 --no-peer", 3, "bytes");
}

}  // namespace
}  // namespace meshla::test
