// `meshla serve` as its clients see it.
#include <gmock/gmock.h>

#include <list>
#include <random>

#include "tests/apps/service/running_service.hpp"

namespace meshla::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::StartsWith;
using Words = std::vector<std::string>;
using Numbers = std::vector<double>;

auto near(const Numbers& expected, double tolerance = 1e-11) {
  return testing::Pointwise(testing::DoubleNear(tolerance), expected);
}

Numbers random_numbers(int count, int seed) {
  std::mt19937 engine(seed);
  Numbers numbers(count);
  for (double& number : numbers) number = std::uniform_real_distribution(-1.0, 1.0)(engine);
  return numbers;
}

/// A well-conditioned matrix, and systems with known solutions.
struct System {
  explicit System(int order, int seed = 0) : n(order), a(random_numbers(n * n, 1000 + seed)) {
    for (int i = 0; i < n; ++i) a[i * n + i] += n;
  }

  std::string file() const { return to_npy(a, fmt::format("{0}, {0}", n)); }
  Numbers x(int seed) const { return random_numbers(n, seed); }
  std::string b(int seed) const {
    const Numbers solution = x(seed);
    Numbers product(n);
    for (int k = 0; k < n * n; ++k) product[k % n] += a[k] * solution[k / n];
    return to_npy(product, fmt::format("{},", n));
  }

  int n;
  Numbers a;
};

/// `text` is the rest of the banner, the size line and the entries.
std::string mtx(std::string text) {
  std::replace(text.begin(), text.end(), ';', '\n');
  return "%%MatrixMarket matrix " + text + '\n';
}

const std::string two = mtx("array real general;1 1;2");

/// Returns the body, which must be JSON with a message unless all is well.
json expect_json(const Reply& reply, int code, const std::string& part_of_message = "") {
  EXPECT_EQ(reply.code, code) << reply.body;
  EXPECT_EQ(reply.header("Content-Type"), "application/json");
  json body = json::parse(reply.body);
  EXPECT_EQ(body.at("status") == "ok", code == 200) << body;
  if (code != 200) {
    EXPECT_THAT(body.at("message").get<std::string>(), HasSubstr(part_of_message));
  }
  return body;
}

Outcome run_serve(Words flags) {
  flags.insert(flags.begin(), "serve");
  return run_meshla(flags, quick_launch());
}

class Service : public testing::Test {
 protected:
  RunningService& start(Words flags = {}, int ranks = 0) {
    flags.insert(flags.end(), {"--socket", socket, "--threads", "1"});
    return service_.emplace(flags, ranks);
  }

  Reply put(const std::string& name, std::string_view body) const {
    return service_->request("PUT /matrices/" + name, body);
  }
  Reply solve(const std::string& name, std::string_view body) const {
    return service_->request("POST /matrices/" + name + "/solve", body);
  }

  std::string curl(Words words, const std::string& path) const {
    words.insert(words.begin(), {"curl", "-sS", "--noproxy", "*", "--unix-socket", socket});
    words.push_back("http://localhost" + path);
    const Outcome outcome = run_program(words);
    EXPECT_EQ(outcome.exit_code, 0) << outcome;
    return outcome.out;
  }

  /// Sends all of a request but its last byte.
  Client begin(const std::string& line, std::string_view body) const {
    Client client(socket);
    client.send(Client::head(line, body.size()).append(body.substr(0, body.size() - 1)));
    return client;
  }
  static Reply complete(Client& client, std::string_view body) {
    client.send(body.substr(body.size() - 1));
    return client.receive();
  }

  void serves_curl() const;
  void serves_many_clients_at_once() const;
  void serves_every_kind_of_system() const;
  void survives_bad_uploads() const;
  void serves_the_numpy_client() const;

  const TempDir dir;
  const std::string socket = dir.file("socket");
  const System system{70};

 private:
  std::optional<RunningService> service_;
};

void Service::serves_curl() const {
  // Over 1 MB, with curl's default content type, and then in chunks.
  const System large(400);
  const std::string a = dir.write("a.npy", large.file());
  const std::string b = dir.write("b.npy", large.b(1));
  const json report = json::parse(curl({"-X", "PUT", "--data-binary", "@" + a}, "/matrices/big"));
  EXPECT_EQ(report.at("method"), "lu");
  EXPECT_EQ(report.at("rows"), 400);
  EXPECT_GT(report.at("bytes"), 2 * 8 * 400 * 400 - 1);
  EXPECT_THAT(from_npy(curl({"--data-binary", "@" + b}, "/matrices/big/solve")), near(large.x(1)));

  curl({"-T", a, "-H", "Transfer-Encoding: chunked"}, "/matrices/big?method=qr");
  EXPECT_EQ(json::parse(curl({}, "/matrices")).at("matrices").at(0).at("method"), "qr");
  EXPECT_THAT(curl({"-F", "b=@" + b}, "/matrices/big/solve"), HasSubstr("--data-binary"));

  const std::string zipped = dir.write("b.npy.gz", run_program({"gzip", "-c", b}).out);
  const std::string x = dir.file("x.gz");
  curl({"--data-binary", "@" + zipped, "-o", x}, "/matrices/big/solve");
  EXPECT_THAT(from_npy(run_program({"gzip", "-dc", x}).out), near(large.x(1)));

  EXPECT_EQ(json::parse(curl({"-X", "DELETE"}, "/matrices/big")).at("status"), "ok");
  expect_json(service_->request("GET /matrices/big"), 404, "big");
  EXPECT_EQ(service_->metric("memory_bytes"), 0);
}

void Service::serves_many_clients_at_once() const {
  const std::array systems{system, System(33, 1)};
  expect_json(put("m0", systems[0].file()), 200);
  expect_json(put("m1", systems[1].file()), 200);
  const auto client = [&](int id) {
    const System& own = systems[id % 2];
    const std::string line = fmt::format("POST /matrices/m{}/solve", id % 2);
    Client connection(socket);
    for (int turn = 0; turn < 4; ++turn) {
      const int seed = 10 * id + turn;
      EXPECT_THAT(from_npy(connection.request(line, own.b(seed)).body), near(own.x(seed)));
      const int mistake = (id + turn) % 6;
      if (mistake == 0) expect_json(connection.request(line, two), 400, "1 x 1");
      if (mistake == 1) expect_json(connection.request(line, "junk"), 400, "line 1");
      if (mistake == 2) expect_json(solve("absent", two), 404, "absent");
      if (mistake == 3) expect_json(put("m0", mtx("array real general;1 1;0")), 422);
      if (mistake == 4) begin(line, own.b(seed));
    }
  };
  std::vector<std::future<void>> clients(16);
  for (int id = 0; id < 16; ++id) clients[id] = std::async(std::launch::async, client, id);
  for (auto& each : clients) each.get();
}

void Service::serves_every_kind_of_system() const {
  expect_json(put("real", mtx("array real general;2 2;2;1;0;4")), 200);
  EXPECT_EQ(solve("real", mtx("coordinate real general;2 2 2;1 1 2;2 2 8")).body,
            mtx("array real general;2 2;1;-0.25;0;2"));
  const Reply parts = solve("real", to_npy({2, 4, 5, 2, 0, 0, 0, 8}, "2, 2", "<c16"));
  EXPECT_THAT(from_npy(parts.body), near({1, 2, 1, 0, 0, 0, 0, 2}));
  EXPECT_EQ(json::parse(parts.header("Meshla-Report")).at("rhs_count"), 2);

  expect_json(put("complex?precision=single", mtx("array complex general;1 1;0 2")), 200);
  EXPECT_EQ(solve("complex", two).body, mtx("array complex general;1 1;0 -1"));

  expect_json(put("tall", to_npy(Numbers(100, 1), "100, 1")), 200);
  EXPECT_THAT(from_npy(solve("tall", to_npy(Numbers(100, 3), "100,")).body), near({3}));

  std::string chain = "coordinate real symmetric;200 200 399;1 1 4";
  for (int i = 2; i <= 200; ++i) chain += fmt::format(";{0} {0} 4;{0} {1} -1", i, i - 1);
  Numbers b(200, 2);
  b.front() = b.back() = 3;
  expect_json(put("sparse?method=cg&tol=1e-12&preconditioner=jacobi", mtx(chain)), 200);
  const Reply iterated = solve("sparse", to_npy(b, "200,"));
  EXPECT_THAT(from_npy(iterated.body), near(Numbers(200, 1), 1e-10));
  const json report = json::parse(iterated.header("Meshla-Report"));
  EXPECT_EQ(report.at("preconditioner"), "jacobi");
  EXPECT_LE(report.at("relative_residual").get<double>(), 1e-12);

  expect_json(put("sparse?method=cg&max_iterations=1&preconditioner=none", mtx(chain)), 200);
  EXPECT_EQ(expect_json(solve("sparse", to_npy(b, "200,")), 422).at("status"), "not_converged");
}

void Service::survives_bad_uploads() const {
  expect_json(put("kept", system.file()), 200);
  EXPECT_EQ(expect_json(put("kept", mtx("array real general;2 2;1;2;2;4")), 422).at("status"),
            "singular");
  expect_json(put("kept", mtx("array real general;2 1;1;1,5")), 400, "line 4");
  expect_json(put("kept", system.file().substr(0, 999)), 400, "too few entries");
  expect_json(put("kept", ""), 400, "empty");
  expect_json(put("kept", "random:4"), 400, "line 1");
  expect_json(put("kept?method=cholesky", system.file()), 400, "Hermitian");
  expect_json(put("kept?method=svd", two), 400, "svd");
  expect_json(put("kept?output=x.mtx", two), 400, "'output' is not one of");
  expect_json(put("kept", mtx("coordinate real general;1000000000000 1000000000000 1;1 1 1")), 507);
  service_->wait_for_queue(0);
  {
    // It hangs up before its last newline, without which this would still be a matrix.
    const Client leaving = begin("PUT /matrices/kept", two);
    service_->wait_for_queue(1);
  }
  service_->wait_for_queue(0);
  EXPECT_THAT(from_npy(solve("kept", system.b(3)).body), near(system.x(3)));
}

void Service::serves_the_numpy_client() const {
  for (const std::string python : {"python3", "/usr/bin/python3"}) {
    if (run_program({python, "-c", "import numpy"}).exit_code != 0) continue;
    const Outcome outcome = run_program({python, EXAMPLE_CLIENT, socket});
    EXPECT_EQ(outcome.exit_code, 0) << outcome;
    EXPECT_THAT(outcome.out, testing::ContainsRegex("largest error [0-9.]+e-1[1-9]"));
    return;
  }
  GTEST_SKIP() << "no Python has NumPy";
}

class OnRanks : public Service, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(Service, OnRanks, testing::Values(1, 4));

TEST_P(OnRanks, ServesAndFinishesTheQueueOnRequest) {
  const RunningService& service = start({"--nb", "8", "--spool", "256K"}, GetParam());
  EXPECT_EQ(expect_json(service.request("GET /health"), 200).at("ranks"), GetParam());
  serves_curl();
  serves_many_clients_at_once();
  serves_every_kind_of_system();
  survives_bad_uploads();

  const Client idle(socket);
  Client last = begin("POST /matrices/kept/solve", system.b(4));
  service.wait_for_queue(1);
  service.signal(SIGUSR1);
  wait_until([&] { return json::parse(service.request("GET /health").body).at("stopping"); });
  expect_json(solve("kept", system.b(5)), 503, "stopping");
  EXPECT_THAT(from_npy(complete(last, system.b(4)).body), near(system.x(4)));
  EXPECT_EQ(service.wait().exit_code, 0) << service.wait();
  EXPECT_FALSE(std::filesystem::exists(socket));
}

TEST_F(Service, WakesRanksWithoutSharedMemoryAndCleansUpUnderMpirun) {
  const RunningService& service = start({"--poll"}, 3);
  serves_the_numpy_client();
  service.signal(SIGTERM);
  service.wait();
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
}

TEST_F(Service, BatchesWaitingSolvesAndKeepsTheirFailuresApart) {
  const RunningService& service = start({"--spool", "1K", "--timeout", "60"});
  expect_json(put("small", mtx("array real general;1 1;0.5")), 200);
  // An upload that is longer than the spool has the ranks, until it is complete.
  const std::string large = System(400).file();
  const auto while_busy = [&](const std::vector<Numbers>& right_hand_sides) {
    Client upload = begin("PUT /matrices/large", large);
    std::list<Client> clients;
    for (const Numbers& b : right_hand_sides) {
      const std::string body = to_npy(b, fmt::format("1, {}", b.size()));
      clients.emplace_back(socket).send(Client::head("POST /matrices/small/solve", body.size()) +
                                        body);
    }
    wait_until([&] { return service.metric("jobs_waiting") == std::ssize(clients); });
    expect_json(service.request("GET /health"), 200);
    expect_json(complete(upload, large), 200);
    std::vector<Reply> replies;
    for (Client& client : clients) replies.push_back(client.receive());
    return replies;
  };

  const std::vector<Reply> good = while_busy({{1}, {NAN}, {2, 3}, {4}});
  EXPECT_THAT(from_npy(good[0].body), near({2}));
  expect_json(good[1], 400, "finite");
  EXPECT_THAT(from_npy(good[2].body), near({4, 6}));
  EXPECT_EQ(json::parse(good[3].header("Meshla-Report")).at("batch"), 3);
  EXPECT_EQ(service.metric("solve_batches_total"), 1);

  const std::vector<Reply> mixed = while_busy({{5}, {1.7e308}, {6}});
  EXPECT_THAT(from_npy(mixed[0].body), near({10}));
  expect_json(mixed[1], 422, "overflows");
  EXPECT_THAT(from_npy(mixed[2].body), near({12}));
}

TEST_F(Service, SlowClientsCostOnlyThemselves) {
  const RunningService& service = start({"--timeout", "60"});
  expect_json(put("a", system.file()), 200);
  std::list<Client> idle;
  for (int k = 0; k < 250; ++k) idle.emplace_back(socket).send(k % 2 == 0 ? "" : "GET /hea");
  expect_json(service.request("GET /health"), 200);

  // Its end goes through a temporary file, and so does that of the answer.
  constexpr int columns = 600'000;
  const std::string wide = to_npy(Numbers(columns, 3), fmt::format("1, {}", columns));
  expect_json(put("two?method=lu", two), 200);
  Client spooled = begin("POST /matrices/two/solve", wide);
  EXPECT_THAT(from_npy(solve("a", system.b(1)).body), near(system.x(1)));
  EXPECT_TRUE(from_npy(complete(spooled, wide).body) == Numbers(columns, 1.5));
}

TEST_F(Service, DropsClientsThatStall) {
  start({"--spool", "1K", "--timeout", "1"});
  expect_json(put("a", system.file()), 200);
  Client stalled = begin("PUT /matrices/a", two);
  Client stalled_with_the_ranks = begin("PUT /matrices/a", System(400).file());
  EXPECT_THAT(from_npy(solve("a", system.b(2)).body), near(system.x(2)));
  expect_json(stalled.receive(), 408, "stalled");
  expect_json(stalled_with_the_ranks.receive(), 408, "stalled");
}

TEST_F(Service, RefusesPastItsLimitsWithoutWaitingForTheBody) {
  const RunningService& service =
      start({"--max-body", "1M", "--max-queue", "2", "--max-memory", "1M", "--timeout", "60"});
  Client too_long(socket);
  too_long.send(Client::head("PUT /matrices/a", 1'000'000'000'000, "Expect: 100-continue\r\n"));
  expect_json(too_long.receive(), 413, "--max-body");
  Client chunks(socket);
  chunks.send("PUT /matrices/a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n200000\r\n" +
              std::string(2 << 20, '%'));
  expect_json(chunks.receive(), 413, "--max-body");

  expect_json(begin("PUT /matrices/a", System(300).file()).receive(), 507, "--max-memory");
  const std::string most = System(200).file();
  expect_json(put("a", most), 200);
  expect_json(put("b", most), 507, "DELETE");
  expect_json(solve("a", mtx("coordinate real general;200 1000000 0")), 507, "this solve");
  expect_json(service.request("DELETE /matrices/a"), 200);
  expect_json(put("b", most), 200);

  std::array waiting{begin("PUT /matrices/c", two), begin("PUT /matrices/d", two)};
  service.wait_for_queue(2);
  expect_json(put("e", two), 429, "--max-queue");
  for (Client& client : waiting) expect_json(complete(client, two), 200);
  EXPECT_EQ(service.metric(R"(requests_total{route="load",code="429"})"), 1);
}

TEST_F(Service, FallsBackOnlyWithinItsMemoryLimit) {
  const RunningService& service = start({"--max-memory", "4M"});
  constexpr int n = 5001;
  // No Krylov method gains anything on a cyclic shift.
  std::string shift = fmt::format("coordinate real general;{0} {0} {0}", n);
  for (int i = 1; i <= n; ++i) shift += fmt::format(";{} {} 4", i % n + 1, i);
  const std::string b = mtx("coordinate real general;5001 1 1;1 1 2");
  expect_json(put("a?preconditioner=none&restart=1000", mtx(shift)), 200);
  expect_json(solve("a", b), 422, "gmres would need");
  expect_json(put("a?preconditioner=none", mtx(shift)), 200);
  expect_json(solve("a", b), 422, "a dense solve would need");
  expect_json(put("b", two), 200);
  EXPECT_LT(service.metric("memory_bytes"), 4 << 20);
}

TEST_F(Service, AnswersMistakesInJson) {
  const RunningService& service = start();
  for (const std::string& name :
       Words{"", "a.mtx", "..%2Fb", "a/b", "-a", "a%0Ab", "%FF", "a%00", std::string(65, 'a')}) {
    expect_json(put(name, two), 400, "is not a name");
  }
  expect_json(service.request("GET /solve"), 404, "/matrices");
  expect_json(service.request("POST /matrices/a", two), 405, "PUT");
  expect_json(service.request("POST /matrices/a/solve?tol=0.1", two), 400, "PUT");
  for (const std::string& text :
       Words{"hello\r\n\r\n", "GET /health HTTP/1.1\r\nA: " + std::string(100'000, 'a'),
             "PUT /matrices/a HTTP/1.1\r\nContent-Length: -1\r\n\r\n"}) {
    Client client(socket);
    client.send(text);
    expect_json(client.receive(), 400);
  }

  Client client(socket);
  expect_json(client.request("POST /matrices/a/solve", Client::head("GET /health", 0)), 404);
  EXPECT_EQ(client.receive().code, 0) << "an unread body was taken for a request";
}

TEST_F(Service, OwnsItsSocket) {
  const auto refusal = [](const std::string& path) {
    const Outcome outcome = run_serve({"--socket", path});
    EXPECT_EQ(outcome.exit_code, 2);
    return outcome.err;
  };
  using std::filesystem::perms;
  const RunningService& killed = start();
  EXPECT_EQ(std::filesystem::status(socket).permissions(), perms::owner_read | perms::owner_write);
  EXPECT_THAT(refusal(socket), HasSubstr("another service"));
  std::filesystem::remove(socket + ".meshla-lock");
  EXPECT_THAT(refusal(socket), HasSubstr("another service"));
  expect_json(killed.request("GET /health"), 200);
  killed.signal(SIGKILL);
  killed.wait();
  ASSERT_TRUE(std::filesystem::is_socket(socket));

  const RunningService& restarted = start();
  const Client unfinished = begin("PUT /matrices/a", two);
  restarted.wait_for_queue(1);
  restarted.signal(SIGTERM);
  EXPECT_EQ(restarted.wait().exit_code, 128 + SIGTERM);
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));

  const std::string file = dir.write("file", "precious");
  EXPECT_THAT(refusal(file), HasSubstr("not a socket"));
  EXPECT_EQ(read_file(file), "precious");
}

TEST_F(Service, NeedsATokenOverTcp) {
  EXPECT_THAT(run_serve({"--listen", "127.0.0.1:0"}).err, HasSubstr("--token-file"));
  const std::string blank = dir.write("blank", "\n");
  EXPECT_EQ(run_serve({"--listen", "127.0.0.1:0", "--token-file", blank}).exit_code, 2);

  const std::string token = dir.write("token", "0123456789abcdef\r\n");
  const RunningService service({"--listen", "127.0.0.1:0", "--token-file", token});
  EXPECT_THAT(service.address(), StartsWith("127.0.0.1:"));
  const auto bearing = [](const std::string& text) {
    return "Authorization: Bearer " + text + "\r\n";
  };
  for (const std::string& header :
       Words{"", bearing(""), bearing("0123456789abcde"), bearing("0123456789abcdeF"),
             bearing("0123456789abcdef0123456789abcdef")}) {
    expect_json(service.request("PUT /matrices/a", two, header), 401, "Bearer");
  }
  const std::string right = bearing("0123456789abcdef");
  expect_json(service.request("GET /matrices/a", "", right), 404);
  expect_json(service.request("PUT /matrices/a", two, right), 200);
  EXPECT_THAT(run_serve({"--listen", service.address(), "--token-file", token}).err,
              HasSubstr("already in use"));
}

}  // namespace
}  // namespace meshla::test
