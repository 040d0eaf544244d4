#include "tuning/choosing.hpp"

#include <csignal>
#include <thread>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "json/json.hpp"
#include "platform/clock.hpp"
#include "platform/file_lock.hpp"
#include "platform/machine.hpp"
#include "platform/process.hpp"
#include "tuning/journal.hpp"

namespace infersweep::tuning {
namespace {

/// A child that writes nothing for this long hangs on the host. Compiling attention takes seconds.
constexpr double silence_seconds = 90;

/// The ranks of one node take turns, so that the first measures and the others read.
FileLock wait_for_lock(const fs::path& path) {
  for (;;) {
    if (auto lock = FileLock::try_to_take(path.string() + ".lock")) {
      return std::move(*lock);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

/// A container may have no home to write to, and then measures at each start.
fs::path journal_path(const Settings& settings, const TemporaryFolder& temporary) {
  const std::string name = fmt::format("{:016x}.jsonl", stable_hash(settings.identity));
  try {
    const fs::path path = gpu_cache_folder() / name;
    check_writable(path);
    return path;
  } catch (const Error& error) {
    settings.log(
        fmt::format("warning: every start will measure the kernels anew, and may choose others: "
                    "{}; {} names another folder",
                    error.what(), gpu_cache_variable));
    return temporary / name;
  }
}

/// Returns how the child ended, or "" if it succeeded. Throws if somebody else ended it.
std::string run_child(std::vector<std::string> argv, const fs::path& journal, const fs::path& log) {
  remove_quietly(log);
  Process child({.argv = std::move(argv), .output = log});
  std::string stamp;
  std::optional<ExitStatus> status;
  for (double changed = monotonic_seconds(); !(status = child.wait(0.1));) {
    if (std::exchange(stamp, change_stamp_of(journal)) != stamp) {
      changed = monotonic_seconds();
    } else if (monotonic_seconds() - changed > silence_seconds) {
      return fmt::format("did not end within {} s", silence_seconds);
    }
  }
  if (status->signal == SIGKILL || status->signal == SIGTERM || status->signal == SIGINT) {
    fail("the process that measures the kernels {}", status->describe());
  }
  const std::string words = last_words_of(read_log_tail(log, 4 * kibibyte));
  return status->succeeded() ? "" : status->describe() + (words.empty() ? "" : ": " + words);
}

bool lacks_any(const Journal& journal, const Request& request) {
  return !std::ranges::all_of(
      request.problems, [&](const auto& problem) { return journal.is_closed(name_of(problem)); });
}

/// Each candidate that takes a child down costs one more child.
void complete(const fs::path& path, const Request& request, const Settings& settings,
              const TemporaryFolder& temporary) {
  if (!lacks_any(Journal(path), request)) {
    return;
  }
  settings.log(fmt::format("checking and timing this GPU's kernels at the model's shapes, into {}",
                           path.string()));
  const double start = monotonic_seconds();
  write_file(temporary / "request", to_bytes(request));
  std::vector<std::string> argv = settings.child;
  argv.insert(argv.end(), {temporary / "request", path});
  for (;;) {
    const std::string before = change_stamp_of(path);
    const std::string ending = run_child(argv, path, temporary / "log");
    Journal journal(path);
    if (!lacks_any(journal, request)) {
      break;
    }
    if (!journal.interrupted() || change_stamp_of(path) == before) {
      fail("the process that measures the kernels {}; --gpu-tuning none does without it",
           ending.empty() ? "left some out" : ending);
    }
    Outcome outcome = *journal.interrupted();
    outcome.failure = "its process " + ending;
    outcome.is_fatal = true;
    journal.record(outcome);
  }
  settings.log(fmt::format("chose the kernels in {:.1f} s", monotonic_seconds() - start));
}

Chosen best_in(const Journal& journal, const std::vector<Request>& requests) {
  Chosen chosen;
  std::map<std::string, std::vector<Outcome>> failures;
  for (const auto& [candidate, outcome] : journal.fatal()) {
    failures[candidate] = {outcome};
  }
  for (const Request& request : requests) {
    for (const kernels::Problem& problem : request.problems) {
      const std::string name = name_of(problem);
      const std::vector<Outcome> outcomes = journal.outcomes_of(name);
      const Outcome* best = best_of(outcomes);
      if (best == nullptr) {
        fail("no kernel is right on this GPU for {}: {}", name,
             (outcomes.empty() ? journal.fatal().begin()->second : outcomes.front()).failure);
      }
      chosen.choices[name] = best->candidate;
      for (const Outcome& outcome : outcomes) {
        if (!outcome.failure.empty() && !outcome.is_fatal) {
          failures[outcome.candidate].push_back(outcome);
        }
      }
    }
  }
  for (const auto& [candidate, outcomes] : failures) {
    const Outcome& first = outcomes.front();
    chosen.fallbacks.push_back(
        fmt::format("the kernel '{}' is passed over {}; for {}, {}", candidate,
                    first.is_fatal ? "everywhere" : "for " + count_of(outcomes.size(), "shape"),
                    first.problem, first.failure));
  }
  return chosen;
}

/// The file may also be a whole description of an engine, as /version gives it.
kernels::KernelChoices read_pins(const fs::path& path) {
  const JsonField file = JsonField::load(path);
  const JsonField pins = file["kernel_choices"].or_else(file);
  kernels::KernelChoices choices;
  for (const std::string& problem : pins.keys()) {
    if (!pins[problem].is_string()) {
      pins[problem].reject(
          "is not a kernel's name; --gpu-choices takes an object that maps shapes to kernels, or "
          "one that has such an object under kernel_choices");
    }
    choices[problem] = pins[problem].string();
  }
  return choices;
}

/// A pin holds only if its kernel is right here. It need not be the fastest.
void apply_pins(const kernels::KernelChoices& pins, const Journal& journal, Chosen& chosen) {
  std::vector<std::string> broken;
  for (auto& [problem, candidate] : chosen.choices) {
    const auto pin = pins.find(problem);
    if (pin == pins.end()) {
      continue;
    }
    const auto is_right = [&](const Outcome& outcome) {
      return outcome.candidate == pin->second && outcome.failure.empty();
    };
    if (std::ranges::any_of(journal.outcomes_of(problem), is_right)) {
      candidate = pin->second;
    } else {
      broken.push_back(fmt::format("'{}' for {}", pin->second, problem));
    }
  }
  if (!broken.empty()) {
    chosen.fallbacks.push_back(
        fmt::format("the fastest kernels run instead of {} that cannot run here; the first is {}",
                    count_of(broken.size(), "pinned one"), broken.front()));
  }
}

}  // namespace

Chosen choose_kernels(const std::vector<Request>& requests, const Settings& settings) {
  const kernels::KernelChoices pins =
      settings.pinned.empty() ? kernels::KernelChoices() : read_pins(settings.pinned);
  const TemporaryFolder temporary;
  const fs::path path = journal_path(settings, temporary);
  const FileLock lock = wait_for_lock(path);
  for (const Request& request : requests) {
    complete(path, request, settings, temporary);
  }
  const Journal journal(path);
  Chosen chosen = best_in(journal, requests);
  apply_pins(pins, journal, chosen);
  const auto is_pinned = [&](const auto& choice) { return pins.contains(choice.first); };
  if (!settings.pinned.empty() && std::ranges::none_of(chosen.choices, is_pinned)) {
    chosen.fallbacks.push_back(
        fmt::format("the fastest kernels run, since {} pins no shape of this model",
                    fs::path(settings.pinned).filename().string()));
    return chosen;
  }
  // This is no fallback, since one file may pin the shapes of several kinds of worker.
  const auto is_unused = [&](const auto& pin) { return !chosen.choices.contains(pin.first); };
  if (const auto first = std::ranges::find_if(pins, is_unused); first != pins.end()) {
    settings.log(fmt::format("warning: this model lacks {}; the first is '{}'",
                             count_of(std::ranges::count_if(pins, is_unused), "pinned shape"),
                             first->first));
  }
  return chosen;
}

}  // namespace infersweep::tuning
