#include "tests/node_kernels/conformance.hpp"

#include <cstdlib>

#include "meshla/error.hpp"
#include "node_kernels/backends.hpp"
#include "node_kernels/host/host_backend.hpp"
#include "tests/node_kernels/cuda/stand_in.hpp"
#include "tests/support/late_backend.hpp"

namespace meshla::test {
namespace {

std::vector<std::string> backends_under_test() {
  std::vector<std::string> names = backend_names();
  names.emplace_back("late");
  names.emplace_back("cuda_on_cpu");
  return names;
}

IndexMap any_share(Random& random) {
  const auto block = random.pick<Index>({1, 2, 3, 8, 13, 32});
  return {random.between(0, 2 * block), block, random.between(0, block - 1),
          block * random.between(0, 2)};
}

}  // namespace

void Conformance::SetUp() {
  if (GetParam() == "host") {
    int several = 2;
    for (const std::string& target : host::simd_targets()) {
      several = several == 2 ? 3 : 2;
      for (const int threads : {1, several}) {
        variants_.emplace_back(target + ", threads: " + std::to_string(threads),
                               host::make_backend({.threads = threads}, target));
      }
    }
  } else if (GetParam() == "late") {
    variants_.emplace_back("late", make_late_backend());
  } else if (GetParam() == "cuda_on_cpu") {
    variants_.emplace_back("cuda_on_cpu", make_cuda_stand_in());
    if (std::getenv("MESHLA_TEST_ALL_CASES") == nullptr) sampling_ = 13;
  } else {
    try {
      variants_.emplace_back(GetParam(), make_backend(GetParam(), {}));
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::resource) throw;
      GTEST_SKIP() << error.what();
    }
  }
  ASSERT_FALSE(variants_.empty());
}

void Conformance::on_each_variant(const std::function<void(Backend&)>& check) const {
  for (const auto& [name, backend] : variants_) {
    if (HasFailure()) return;
    SCOPED_TRACE(name);
    check(*backend);
  }
}

Index awkward_size(Random& random) {
  return random.one_in(2) ? random.size(70) : 8 * random.between(1, 8) + random.between(-1, 1);
}

std::vector<Shape> shapes(Random& random, int count, std::vector<Shape> large) {
  std::vector<Shape> all{{0, 0}, {0, 5}, {5, 0}, {1, 1}};
  while (std::ssize(all) < count) all.push_back({awkward_size(random), awkward_size(random)});
  all.insert(all.end(), large.begin(), large.end());
  return all;
}

Mask any_mask(Random& random) {
  Mask mask = random.band();
  if (random.one_in(2)) {
    mask.rows = any_share(random);
    mask.cols = any_share(random);
  }
  return mask;
}

INSTANTIATE_TEST_SUITE_P(Backends, Conformance, testing::ValuesIn(backends_under_test()),
                         [](const auto& backend) { return backend.param; });

}  // namespace meshla::test
