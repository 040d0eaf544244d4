#include "platform/machine.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <malloc.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"

namespace infersweep {
namespace {

/// The text of a /proc or /sys file, or "" where this kernel has none.
std::string kernel_file(const fs::path& path) {
  try {
    return read_file(path, 16 * mebibyte);
  } catch (const Error&) {
    return "";
  }
}

/// What follows `label` on the first line that starts with it, less any colon.
std::string_view labelled_value(std::string_view text, std::string_view label) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(label)) {
      const std::string_view rest = trim(line.substr(label.size()));
      return trim(rest.starts_with(':') ? rest.substr(1) : rest);
    }
  }
  return {};
}

/// The number in the given space-separated position.
std::optional<std::int64_t> number_in(std::string_view text, std::size_t position = 0) {
  const auto words = split(trim(text), ' ');
  return position < words.size() ? parse_integer(words[position]) : std::nullopt;
}

/// This process's cgroup and its ancestors, any of which may carry the limit. Covers the unified
/// hierarchy and the older one of `controller`.
std::vector<fs::path> cgroup_folders(std::string_view controller) {
  std::vector<fs::path> folders;
  const std::string membership = kernel_file("/proc/self/cgroup");
  for (const std::string_view line : split(membership, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) {
      continue;
    }
    const auto controllers = split(fields[1], ',');
    if (!fields[1].empty() && std::ranges::find(controllers, controller) == controllers.end()) {
      continue;
    }
    folders.push_back(fs::path("/sys/fs/cgroup") / fields[1]);
    for (const fs::path& part : fs::path(fields[2]).relative_path()) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

std::optional<std::int64_t> cgroup_cpu_limit(const fs::path& folder) {
  const std::string unified = kernel_file(folder / "cpu.max");
  const bool is_unified = !unified.empty();
  const auto quota = number_in(is_unified ? unified : kernel_file(folder / "cpu.cfs_quota_us"));
  const auto period =
      is_unified ? number_in(unified, 1) : number_in(kernel_file(folder / "cpu.cfs_period_us"));
  if (!quota || !period || *quota <= 0 || *period <= 0) {
    return std::nullopt;
  }
  // Rounded down: threads that spin past the quota get the whole group throttled.
  return *quota / *period;
}

std::optional<std::int64_t> cgroup_free_memory(const fs::path& folder) {
  const bool is_unified = is_file(folder / "memory.max");
  const auto limit =
      number_in(kernel_file(folder / (is_unified ? "memory.max" : "memory.limit_in_bytes")));
  if (!limit) {
    return std::nullopt;
  }
  // Cached file pages give way to us, so only anonymous memory counts as taken.
  const std::string statistics = kernel_file(folder / "memory.stat");
  const auto taken = number_in(labelled_value(statistics, is_unified ? "anon " : "total_rss "));
  return std::max<std::int64_t>(*limit - taken.value_or(0), 0);
}

/// `states` are the numbers of columns in /proc/stat.
double seconds_in_states(const std::vector<int>& cpus, std::initializer_list<std::size_t> states) {
  const std::string statistics = kernel_file("/proc/stat");
  std::int64_t ticks = 0;
  for (const int cpu : cpus) {
    const std::string_view times = labelled_value(statistics, fmt::format("cpu{} ", cpu));
    for (const std::size_t state : states) {
      ticks += number_in(times, state).value_or(0);
    }
  }
  return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

}  // namespace

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') {
    return std::nullopt;
  }
  return value;
}

void unset_variable(const std::string& name) {
  unsetenv(name.c_str());
}

std::vector<int> allowed_cpus() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const int end = known ? CPU_SETSIZE : static_cast<int>(std::thread::hardware_concurrency());
  std::vector<int> cpus;
  for (int cpu = 0; cpu < end; ++cpu) {
    if (!known || CPU_ISSET(cpu, &allowed)) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

std::map<std::string, std::string> environment_variables() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const std::size_t sign = text.find('='); sign != std::string_view::npos) {
      variables.emplace(text.substr(0, sign), text.substr(sign + 1));
    }
  }
  return variables;
}

int usable_cpus() {
  std::int64_t count = std::ssize(allowed_cpus());
  for (const fs::path& folder : cgroup_folders("cpu")) {
    count = std::min(count, cgroup_cpu_limit(folder).value_or(count));
  }
  return std::max(static_cast<int>(count), 1);
}

double busy_seconds(const std::vector<int>& cpus) {
  return seconds_in_states(cpus, {0, 1, 2});  // User, nice and system.
}

double stolen_seconds(const std::vector<int>& cpus) {
  return seconds_in_states(cpus, {7});
}

double throttled_seconds() {
  double seconds = 0;
  for (const fs::path& folder : cgroup_folders("cpu")) {
    const std::string statistics = kernel_file(folder / "cpu.stat");
    const auto unified = number_in(labelled_value(statistics, "throttled_usec "));
    const auto older = number_in(labelled_value(statistics, "throttled_time "));
    seconds += static_cast<double>(unified.value_or(0)) / 1e6 +
               static_cast<double>(older.value_or(0)) / 1e9;
  }
  return seconds;
}

std::int64_t memory_kills() {
  return number_in(labelled_value(kernel_file("/proc/vmstat"), "oom_kill ")).value_or(0);
}

fs::path sysfs_folder() {
  return environment_variable("INFERSWEEP_SYSFS").value_or("/sys");
}

std::uint64_t available_memory() {
  std::int64_t bytes = std::numeric_limits<std::int64_t>::max();
  if (const auto kib = number_in(labelled_value(kernel_file("/proc/meminfo"), "MemAvailable"))) {
    bytes = *kib * 1024;
  }
  for (const fs::path& folder : cgroup_folders("memory")) {
    bytes = std::min(bytes, cgroup_free_memory(folder).value_or(bytes));
  }
  return bytes;
}

std::uint64_t peak_resident_memory() {
  // getrusage would also count whatever the parent had resident when it forked.
  return number_in(labelled_value(kernel_file("/proc/self/status"), "VmHWM")).value_or(0) * 1024;
}

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

std::uint64_t raise_open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

void reserve_open_files(int count) {
  const Descriptor any(open("/", O_RDONLY | O_CLOEXEC));
  const Descriptor highest(fcntl(*any, F_DUPFD_CLOEXEC, count - 1));
}

std::string cpu_name() {
  const std::string name(labelled_value(kernel_file("/proc/cpuinfo"), "model name"));
  return name.empty() ? system_names().machine : name;
}

std::string host_name() {
  return system_names().nodename;
}

std::string operating_system() {
  const utsname names = system_names();
  return fmt::format("{} {} {}", names.sysname, names.release, names.machine);
}

std::string gpu_driver() {
  std::vector<std::string> drivers;
  for (const char* module : {"nvidia", "amdgpu"}) {
    if (const std::string version = kernel_file(fs::path("/sys/module") / module / "version");
        !version.empty()) {
      drivers.push_back(fmt::format("{} {}", module, last_line(version)));
    }
  }
  return join(drivers, ", ");
}

fs::path program_folder() {
  return fs::read_symlink("/proc/self/exe").parent_path();
}

/// /proc/self/exe holds even if the program's file is replaced meanwhile. But a bundle may run us
/// through a loader of its own, which that path then names, beside a script that does it again.
std::string own_program() {
  const bool was_run_through_loader = getauxval(AT_BASE) == 0;
  return was_run_through_loader ? program_folder() / "infersweep" : "/proc/self/exe";
}

fs::path data_folder() {
  return program_folder().parent_path() / "share/infersweep";
}

fs::path user_cache_folder() {
  const fs::path home = environment_variable("HOME").value_or(".");
  return fs::path(environment_variable("XDG_CACHE_HOME").value_or(home / ".cache")) / "infersweep";
}

fs::path gpu_cache_folder() {
  return environment_variable(gpu_cache_variable).value_or(user_cache_folder() / "gpu-kernels");
}

std::string boot_id() {
  return read_head("/proc/sys/kernel/random/boot_id", kibibyte);
}

int online_cpus() {
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

int own_process_id() {
  return getpid();
}

int own_user_id() {
  return static_cast<int>(geteuid());
}

bool may_raise_hard_limits() {
  return prctl(PR_CAPBSET_READ, CAP_SYS_RESOURCE) == 1;
}

std::optional<std::uint64_t> hard_limit_on(Resource resource) {
  rlimit limit{};
  getrlimit(resource == Resource::stack ? RLIMIT_STACK : RLIMIT_MEMLOCK, &limit);
  return limit.rlim_max == RLIM_INFINITY ? std::nullopt : std::optional(limit.rlim_max);
}

fs::path module_path(std::string_view name) {
  return program_folder().parent_path() / fmt::format("lib/infersweep/libinfersweep-{}.so", name);
}

std::vector<std::string> installed_back_ends() {
  std::vector<std::string> names = {"cpu"};
  for (const char* name : {"cuda", "hip", "mpi"}) {
    if (is_file(module_path(name))) {
      names.emplace_back(name);
    }
  }
  return names;
}

}  // namespace infersweep
