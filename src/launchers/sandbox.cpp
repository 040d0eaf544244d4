#include "launchers/sandbox.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "platform/process.hpp"

namespace infersweep::launchers {
namespace {

constexpr const char* stand_in_names =
    "python python3 python3.10 python3.11 python3.12 python3.13 vllm sglang trtllm-serve "
    "vllm-router atomesh mooncake_master lmcache mpirun numactl taskset nice ionice chrt prlimit "
    "nsys aiperf lm_eval pip pip3 uv "
    "apt apt-get hf huggingface-cli curl wget ssh scp rsync nc ping git sed tail patch sleep sudo "
    "unknown nproc getconf hostname whoami date uname lscpu free df ip ibstat ibv_devices "
    "ibv_devinfo "
    "ibdev2netdev";

/// This time is for bubblewrap's own start and for printing the recording.
constexpr double spare_seconds = 30;

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

Words walls_around(const fs::path& checkout) {
  // Root would keep its capabilities, and could then make a mount writable.
  Words words = {"bwrap",         "--unshare-all", "--cap-drop", "ALL",   "--die-with-parent",
                 "--new-session", "--clearenv",    "--proc",     "/proc", "--dev",
                 "/dev"};
  for (const char* path : {"/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"}) {
    append(words, {"--ro-bind-try", path, path});
  }
  // What is installed on this machine says nothing of the image.
  append(words, {"--tmpfs", "/usr/local", "--dir", std::string(workspace)});
  for (const fs::path& entry : list_folder(checkout)) {
    const std::string name = entry.filename();
    const std::string inside = fmt::format("{}/{}", workspace, name);
    if (name.starts_with('.') || name == "results") {
      continue;  // Hidden entries hold credentials, and scripts write to that folder.
    }
    if (fs::is_symlink(entry)) {
      append(words, {"--symlink", fs::read_symlink(entry), inside});
    } else if (is_folder(entry)) {
      append(words, {"--ro-bind", entry, inside});
    }
  }
  return words;
}

}  // namespace

bool has_stand_in(std::string_view program) {
  return std::ranges::count(split(stand_in_names, ' '), program) > 0;
}

Sandbox::Sandbox(fs::path checkout, double seconds)
    : checkout_(std::move(checkout)), seconds_(seconds), walls_(walls_around(checkout_)) {
  if (!is_program("bwrap")) {
    fail(
        "the import runs scripts only in a sandbox, and there is no bwrap on the PATH; install "
        "bubblewrap, as with 'apt install bubblewrap' or 'dnf install bubblewrap'");
  }
  Words trial = walls_;
  append(trial, {"/bin/bash", "-c", "true"});
  if (const Captured tried = capture({.argv = trial}, spare_seconds); !tried.succeeded()) {
    fail(
        "the import runs scripts only in a sandbox, and bwrap {}; install bubblewrap 0.5 or "
        "later, and run this where user namespaces are allowed, which many containers do not",
        tried.describe());
  }
  make_stand_ins();
  make_invented_files();
  copy_top_files();
  for (const char* name : {"run.sh", "trace.sh", "stand-in.sh", "bin", "top"}) {
    append(walls_, {"--ro-bind", folder_ / name, fmt::format("/import/{}", name)});
  }
  append(walls_, {"--ro-bind", folder_ / "weights", std::string(served_weights), "--chdir",
                  std::string(workspace)});
}

void Sandbox::make_stand_ins() const {
  for (const char* name : {"run.sh", "trace.sh", "stand-in.sh"}) {
    fs::copy_file(data_folder() / "sandbox" / name, folder_ / name);
    fs::permissions(folder_ / name, fs::perms::owner_all);
  }
  for (const auto& [folder, names] :
       {std::pair("bin", stand_in_names), std::pair("nvidia", "nvidia-smi"),
        std::pair("amd", "amd-smi rocm-smi rocminfo")}) {
    make_folder(folder_ / folder);
    for (const std::string_view name : split(names, ' ')) {
      fs::create_symlink("/import/stand-in.sh", folder_ / folder / name);
    }
  }
}

/// A script may read its settings from these, or write over what an earlier run left among them.
void Sandbox::copy_top_files() const {
  constexpr std::uintmax_t most_bytes = 64 * kibibyte;
  make_folder(folder_ / "top");
  for (const fs::path& entry : list_folder(checkout_)) {
    const bool is_prose = entry.extension() == ".md" || entry.filename() == "LICENSE";
    if (!entry.filename().native().starts_with('.') && !is_prose && !fs::is_symlink(entry) &&
        is_file(entry) && fs::file_size(entry) <= most_bytes) {
      fs::copy_file(entry, folder_ / "top" / entry.filename());
    }
  }
}

void Sandbox::make_invented_files() const {
  make_folder(folder_ / "weights");
  for (const char* name : {"config.json", "model.safetensors", "model.safetensors.index.json",
                           "tokenizer.json", "tokenizer_config.json"}) {
    write_file(folder_ / "weights" / name, "");
  }
  for (const int machine : {1, 2}) {
    const std::uint64_t kibibytes = std::uint64_t{1} << (29 + machine);
    write_file(folder_ / fmt::format("meminfo{}", machine),
               fmt::format("MemTotal: {0} kB\nMemFree: {0} kB\nMemAvailable: {0} kB\n", kibibytes));
    std::string cpus;
    for (int cpu = 0; cpu < 64 * machine; ++cpu) {
      cpus += fmt::format("processor\t: {}\n\n", cpu);
    }
    write_file(folder_ / fmt::format("cpuinfo{}", machine), cpus);
  }
}

Recording Sandbox::run(const std::string& script, Environment environment,
                       const std::string& hardware, Scene scene) const {
  const int machine = scene == Scene::other_machine ? 2 : 1;
  if (scene == Scene::other_machine) {
    environment.insert({{"SLURM_JOB_ID", "1"}, {"SLURMD_NODENAME", "node2"}});
  }
  environment["INFERSWEEP_CHECK_STATUS"] = scene == Scene::failing_checks ? "1" : "0";
  environment.insert({{"PATH", "/import/bin:/import/gpu:/usr/bin:/bin"},
                      {"HOME", "/root"},
                      {"USER", "root"},
                      {"LD_LIBRARY_PATH", std::string(paths_of_image)},
                      {"PYTHONPATH", std::string(paths_of_image)},
                      {"INFERSWEEP_MACHINE", std::to_string(machine)}});
  const bool is_amd = hardware.starts_with("mi") || hardware.starts_with("gfx");
  Words argv = walls_;
  append(argv, {"--ro-bind", folder_ / (is_amd ? "amd" : "nvidia"), "/import/gpu"});
  for (const char* name : {"meminfo", "cpuinfo"}) {
    append(argv, {"--ro-bind", folder_ / fmt::format("{}{}", name, machine),
                  fmt::format("/proc/{}", name)});
  }
  for (const auto& [name, value] : environment) {
    append(argv, {"--setenv", name, value});
  }
  append(argv, {"/import/run.sh", script, fmt::format("{}", seconds_)});
  const Captured captured = capture({.argv = argv}, seconds_ + spare_seconds, throw_if_interrupted);
  if (!captured.succeeded()) {
    fail<NotCarried>("{}:1: its sandbox {}", script, captured.describe());
  }
  try {
    Recording recording = read_recording(captured.output);
    recording.environment = std::move(environment);
    return recording;
  } catch (const Error& error) {
    fail<NotCarried>("{}:1: {}", script, error.what());
  }
}

}  // namespace infersweep::launchers
