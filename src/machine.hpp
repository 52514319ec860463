#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

// What the operating system grants this process.
namespace meshla::machine {

/// The CPUs that the calling thread may run on, in ascending order.
std::vector<int> allowed_cpus();

/// How many physical cores these CPUs stand for: the threads of one core count once.
int count_cores(const std::vector<int>& cpus);

/// The cores' worth of time that control groups allow, rounded up, if they set a limit.
std::optional<int> cpu_quota();

/// The bytes that can still be used without swapping, within the limits of control groups.
std::size_t available_memory();

/// Such as "1.50 GiB (1610612736 bytes)". Takes a double, since a need may be past any integer.
std::string describe_bytes(double bytes);

}  // namespace meshla::machine
