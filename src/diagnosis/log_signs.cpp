#include "diagnosis/log_signs.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep::sweep {
namespace {

/// An engine that has written this many lines after an error has outlived it.
constexpr std::size_t kept_lines = 10;

constexpr std::uint64_t most_read_bytes = 16 << 10;

/// Our own probes cause the lines about requests, and a process that waits for a dead one says so
/// again and again.
bool is_idle_talk(std::string_view line) {
  return trim(line).empty() || contains(line, "GET /") || contains(line, "POST /") ||
         contains(to_lower(line), "waiting for") ||
         contains(line, "No available shared memory broadcast block");
}

/// PyTorch, glog and sanitizers print the native stack after an error.
bool is_stack_frame(std::string_view line) {
  return contains(line, "frame #") || trim(line).starts_with('@') || trim(line).starts_with('#');
}

constexpr const char* shared_memory = "the shared memory (/dev/shm) may be too small";
constexpr const char* locked_memory = "the limit on locked memory (ulimit -l) may be too low";
constexpr const char* processes = "the limit on processes or threads (ulimit -u) may be too low";
constexpr const char* full_disk = "a disk or /dev/shm is full";
constexpr const char* busy_gpu = "another process may be using the GPU";

/// The first sign that a line has decides it, so the particular stand before the general.
constexpr auto signs = std::to_array<Sign>({
    // transformers words this in three ways, and vLLM and SGLang in a fourth.
    {"`trust_remote_code=true`", Cause::other,
     "the model needs code from its repository; if you trust that, set 'trust-remote-code: true' "
     "in the config entry"},

    // vLLM and SGLang look at a GPU's free memory before they load the model.
    {"on startup is less than desired gpu memory utilization", Cause::busy_gpu, busy_gpu},
    {"error in memory profiling", Cause::busy_gpu, busy_gpu},
    {"memory capacity is unbalanced", Cause::busy_gpu, busy_gpu},
    {"busy or unavailable", Cause::busy_gpu, busy_gpu},

    // PyTorch's allocator says this of a device and nothing else.
    {"out of memory. tried to allocate", Cause::model_memory},

    {"error while creating shared memory segment", Cause::site, shared_memory},
    {"unable to allocate shared memory", Cause::site, shared_memory},
    {"unable to open shared memory object", Cause::site, shared_memory},
    {"insufficient shared memory", Cause::site, shared_memory},
    {"no space left on device", Cause::site, full_disk},
    {"disk quota exceeded", Cause::site, full_disk},
    {"can't start new thread", Cause::site, processes},
    {"thread creation failed", Cause::site, processes},
    {"pthread_create failed", Cause::site, processes},
    {"cannot fork", Cause::site, processes},
    {"fork: retry", Cause::site, processes},
    {"in static tls block", Cause::other},

    // vLLM, SGLang, ATOM and our own engine find that the model or its cache does not fit.
    {"no available memory for the cache blocks", Cause::model_memory},
    {"than the available kv cache memory", Cause::model_memory},
    {"not enough gpu memory", Cause::model_memory},
    {"not enough memory for kv cache", Cause::model_memory},
    {"not enough memory. please try to increase --mem-fraction-static", Cause::model_memory},
    {"leave no gpu memory for the kv cache", Cause::model_memory},
    {"too large for memory", Cause::model_memory},
    {"the offloaded experts need", Cause::model_memory},

    // The kernel, Slurm, C++, Python, PyTorch, SGLang and our own engine speak of the host's.
    {"the kernel has run out of memory", Cause::host_memory},
    {"oom-kill event", Cause::host_memory},
    {"oom_kill event", Cause::host_memory},
    {"std::bad_alloc", Cause::host_memory},
    {" memoryerror", Cause::host_memory},
    {"arraymemoryerror", Cause::host_memory},
    {"cannot allocate memory", Cause::host_memory},
    {"defaultcpuallocator:", Cause::host_memory},
    {"not enough host memory available", Cause::host_memory},
    {"out of memory: cannot allocate", Cause::host_memory},

    // CUDA, HIP, cuBLAS and NCCL, and the engines that repeat them.
    {"out of memory", Cause::some_memory},
    {"outofmemory", Cause::some_memory},
    {"error_out_of_memory", Cause::some_memory},
    {"status_alloc_failed", Cause::some_memory},
});

/// These calls also report a limit of the site as a lack of memory. In a traceback, the call stands
/// a line or two above the error.
constexpr auto limited_calls = std::to_array<Sign>({
    {"pin_memory", Cause::site, locked_memory},
    {"pinned", Cause::site, locked_memory},
    {"hostalloc", Cause::site, locked_memory},
    {"hostmalloc", Cause::site, locked_memory},
    {"mallochost", Cause::site, locked_memory},
    {"hostregister", Cause::site, locked_memory},
    {"mlock", Cause::site, locked_memory},
    {"ibv_", Cause::site, locked_memory},
    {"/dev/shm", Cause::site, shared_memory},
    {"shared_memory", Cause::site, shared_memory},
    {"shmget", Cause::site, shared_memory},
    {"fork(", Cause::site, processes},
    {"fork:", Cause::site, processes},
    {"fork_exec", Cause::site, processes},
    {"pthread_create", Cause::site, processes},
});

/// Engines that are doing well also advise on what to do "if you run out of memory".
constexpr std::array advice_signs = {" if ",     " avoid",     " prevent",  " may be",
                                     " may run", " may cause", " may lead", " might "};

/// A line at one of these levels tells of trouble that the engine outlived.
constexpr std::array mild_levels = {"warning", " warn ", " info ", "[info]", " info:", " debug ",
                                    "[debug]", "[i]",    "[w]",    "[w0",    "[w1"};

bool has_any(std::string_view text, std::span<const char* const> words) {
  return std::ranges::any_of(words, [&](const char* each) { return contains(text, each); });
}

const Sign* first_in(std::string_view text, std::span<const Sign> candidates) {
  const auto found = std::ranges::find_if(
      candidates, [&](const Sign& sign) { return contains(text, sign.words); });
  return found == candidates.end() ? nullptr : &*found;
}

bool is_harmless(std::string_view line, const Sign& sign) {
  const std::string_view start = line.substr(0, line.find(sign.words) + 1);
  // The errors about a model's code are worded as advice.
  // NCCL has no level above WARN, and reports its errors there.
  return (has_any(start, mild_levels) && !contains(start, " nccl warn ")) ||
         (sign.cause != Cause::other && has_any(start, advice_signs));
}

/// Python's tracebacks name a place, and quote its source on the next line.
bool names_place_in_source(std::string_view line) {
  return contains(line, "File \"") && contains(line, "\", line ");
}

}  // namespace

std::optional<Finding> find_cause(std::string_view logs) {
  const std::vector<std::string_view> lines = split(logs, '\n');
  std::string last_call;  // The source that a traceback has just quoted.
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const std::string lower = " " + to_lower(lines[index]);
    if (index > 0 && names_place_in_source(lines[index - 1]) && contains(lower, "    ")) {
      last_call = lower;
      continue;
    }
    const Sign* sign = first_in(lower, signs);
    if (sign != nullptr && !is_harmless(lower, *sign)) {
      const bool is_general =
          sign->cause == Cause::host_memory || sign->cause == Cause::some_memory;
      const Sign* limit = is_general ? first_in(last_call + lower, limited_calls) : nullptr;
      return Finding{limit != nullptr ? limit : sign, lines[index]};
    }
    if (!contains(lower, "^^") && !contains(lower, "    ")) {
      last_call.clear();
    }
  }
  return std::nullopt;
}

bool reports_error(std::string_view line) {
  const auto names_exception = [&](std::string_view ending) {
    const std::size_t place = line.find(ending);
    return place != std::string_view::npos &&
           !has_any(" " + to_lower(line.substr(0, place)), mild_levels);
  };
  return names_exception("Error: ") || names_exception("Exception: ") || find_cause(line);
}

void ErrorWatch::read(const std::filesystem::path& log, double now) {
  Log& state = logs_[log];
  const std::uint64_t size = is_file(log) ? std::filesystem::file_size(log) : 0;
  if (size <= state.bytes_read) {
    return;
  }
  const std::string added = read_log_tail(log, std::min(size - state.bytes_read, most_read_bytes));
  state.bytes_read = size;
  // A progress bar draws itself again after a carriage return, and each drawing counts as a line.
  const std::string lines = replace_all(added, "\r", "\n");
  for (const std::string_view line : split(lines, '\n')) {
    if (is_idle_talk(line)) {
      continue;
    }
    last_growth_ = now;
    if (!is_stack_frame(line)) {
      state.last_lines.emplace_back(line);
    }
    if (state.last_lines.size() > kept_lines) {
      state.last_lines.pop_front();
    }
  }
}

std::string ErrorWatch::last_error() const {
  for (const auto& [path, log] : logs_) {
    const auto error = std::ranges::find_if(log.last_lines, reports_error);
    if (error != log.last_lines.end()) {
      return printable(trim(*error), 300);
    }
  }
  return "";
}

}  // namespace infersweep::sweep
