#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep {

/// Returns nothing when the variable is unset or empty.
std::optional<std::string> environment_variable(const char* name);

std::map<std::string, std::string> environment_variables();

/// Takes a variable from this process and its later children. No other thread may be running.
void unset_variable(const std::string& name);

/// Counts the CPUs that this process may use, within its affinity mask and its cgroup's quota.
int usable_cpus();

/// Returns the numbers of the CPUs in this process's affinity mask.
std::vector<int> allowed_cpus();

/// Returns the CPU time that all processes have used on these CPUs since the machine started.
double busy_seconds(const std::vector<int>& cpus);

/// Returns how long a hypervisor has kept these CPUs from running since the machine started.
double stolen_seconds(const std::vector<int>& cpus);

/// Returns the CPU time that quotas have denied our cgroup and its ancestors, from any origin.
double throttled_seconds();

/// Counts the processes that the kernel has killed for want of memory since the machine started.
std::int64_t memory_kills();

/// Returns the kernel's folder of devices: /sys, unless INFERSWEEP_SYSFS names a stand-in.
std::filesystem::path sysfs_folder();

/// Returns the bytes that this process can still take without swapping or passing a cgroup limit.
std::uint64_t available_memory();

/// Returns the most bytes that this process has had resident.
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

/// Returns text such as "nvidia 570.86", or "" if no driver is loaded.
std::string gpu_driver();

std::filesystem::path program_folder();

/// Returns a path by which this process can start the program that it runs.
std::string own_program();

/// Returns the folder of the recipes and other data that come with the program.
std::filesystem::path data_folder();

/// Returns the folder of this user's files of ours that can be made again. It may not exist yet.
std::filesystem::path user_cache_folder();

/// Returns the folder of the engine's measurements of GPU kernels. The variable may name another.
std::filesystem::path gpu_cache_folder();
inline constexpr const char* gpu_cache_variable = "INFERSWEEP_GPU_CACHE";

/// Returns a text that changes each time that the machine starts.
std::string boot_id();

int online_cpus();
int own_process_id();
int own_user_id();

/// Returns whether we and our descendants may raise hard limits. In most containers root may not.
bool may_raise_hard_limits();

enum class Resource { locked_memory, stack };

/// Returns this process's hard limit in bytes, or nothing if it has none.
std::optional<std::uint64_t> hard_limit_on(Resource resource);

/// Returns where the loadable module "cuda", "hip" or "mpi" is, if this installation has it.
std::filesystem::path module_path(std::string_view name);

/// Returns "cpu" and the name of each installed module, without loading any.
std::vector<std::string> installed_back_ends();

}  // namespace infersweep
