#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep {

/// Nothing when the variable is unset or empty.
std::optional<std::string> environment_variable(const char* name);

std::map<std::string, std::string> environment_variables();

/// Takes a variable from this process and its later children. No other thread may be running.
void unset_variable(const std::string& name);

/// The CPUs that this process may use, within its affinity mask and its cgroup's quota.
int usable_cpus();

/// The numbers of the CPUs in its affinity mask.
std::vector<int> allowed_cpus();

/// CPU time that all processes have used on these CPUs since the machine started.
double busy_seconds(const std::vector<int>& cpus);

/// Time for which a hypervisor has kept these CPUs from running since the machine started.
double stolen_seconds(const std::vector<int>& cpus);

/// CPU time that quotas have denied this process's cgroup and its ancestors, from any origin.
double throttled_seconds();

/// How many processes the kernel has killed for want of memory since the machine started.
std::int64_t memory_kills();

/// Where the kernel shows devices: /sys, unless INFERSWEEP_SYSFS names a stand-in.
std::filesystem::path sysfs_folder();

/// Bytes that this process can still take without swapping or passing its cgroup's limit.
std::uint64_t available_memory();

/// The most bytes that this process has had resident.
std::uint64_t peak_resident_memory();

/// Hands freed heap back to the operating system, after parsing something large.
void release_free_memory();

/// Raises the limit on open files as far as allowed, and returns it.
std::uint64_t raise_open_file_limit();

/// Grows the table of open files to that size now. When it grows by itself, a process with threads
/// stands still for tens of milliseconds.
void reserve_open_files(int count);

std::string cpu_name();
std::string host_name();
std::string operating_system();

/// "nvidia 570.86", or "" with none loaded.
std::string gpu_driver();

/// The folder that holds the running program.
std::filesystem::path program_folder();

/// A path by which this process can start the program that it runs.
std::string own_program();

/// The folder of the recipes and other data that come with the program.
std::filesystem::path data_folder();

/// Returns a text that changes each time that the machine starts.
std::string boot_id();

int online_cpus();
int own_process_id();
int own_user_id();

/// Whether this process and its descendants may raise their hard limits. Even root may not within
/// most containers.
bool may_raise_hard_limits();

enum class Resource { locked_memory, stack };

/// Returns this process's hard limit in bytes, or nothing if it has none.
std::optional<std::uint64_t> hard_limit_on(Resource resource);

/// Where the loadable module "cuda", "hip" or "mpi" is, if this installation has it.
std::filesystem::path module_path(std::string_view name);

/// "cpu", and the name of each module that is there. None is loaded.
std::vector<std::string> installed_back_ends();

}  // namespace infersweep
