#include "launchers/importer.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "crypto/sha256.hpp"
#include "git/git.hpp"
#include "launchers/plan_check.hpp"
#include "launchers/recorder.hpp"
#include "launchers/script_finder.hpp"
#include "launchers/tuning_text.hpp"
#include "planning/imported_plan.hpp"
#include "platform/clock.hpp"
#include "srt/recipe.hpp"

namespace infersweep::launchers {
namespace {

bool has_same_facts(const Point& one, const Point& other) {
  return std::ranges::all_of(
      fact_names(), [&](const std::string& fact) { return one.text(fact) == other.text(fact); });
}

/// It is the date of the script's last commit, or else of its last change.
std::string date_of(const fs::path& checkout, const std::string& script) {
  if (git::resolve_commit(checkout, "HEAD")) {
    const std::string date(trim(git::run(checkout, {"log", "-1", "--format=%cs", "--", script})));
    if (!date.empty()) {
      return date;
    }
  }
  const auto written = std::chrono::file_clock::to_sys(last_written(checkout / script));
  return format_utc(std::chrono::duration<double>(written.time_since_epoch()).count(), "%Y-%m-%d");
}

recipes::TuningSource source_of(const Script& script, const fs::path& checkout) {
  std::set<std::string> files = {script.path};
  for (const Point& point : script.points) {
    if (point.launch && !point.is_probe) {
      files.insert(point.launch->files_read.begin(), point.launch->files_read.end());
    }
  }
  recipes::TuningSource source{script.path, date_of(checkout, script.path)};
  for (const std::string& file : files) {
    if (is_file(checkout / file)) {
      source.hashes[file] = sha256_of(checkout / file);
    }
  }
  // The launchers would take a script of this name instead, as soon as there is one.
  const std::string preferred = script_candidates_of(script.points.front().job, checkout).front();
  source.hashes.try_emplace(preferred, recipes::absent_file);
  return source;
}

std::string difference_at(const Point& point, const Launch& launch,
                          const recipes::RecipeBook& recipes) {
  try {
    Job job = point.job;
    const recipes::Tuning* tuning = sweep::imported_tuning_of(job, recipes);
    if (tuning == nullptr) {
      fail("its tuning would not be for its row");
    }
    const recipes::Planned plan = sweep::plan_from_imported_tuning(job, *tuning, {});
    return difference_between(plan, job, launch);
  } catch (const Error& error) {
    return printable(error.what(), 400);
  }
}

/// Plans each point from the tuning as a user would. Returns whether all were as recorded; the
/// others lose their launch.
bool check_points(Script& script, const ImportedTuning& tuning) {
  const TemporaryFolder folder;
  make_folder(folder / "tuned");
  write_file(folder / "tuned" / (tuning.name + ".yaml"), tuning.text);
  bool all_agree = true;
  const auto refuse = [&](Point& point, const std::string& location, const std::string& reason) {
    point.failure = location + ": " + replace_all(reason, folder.path().string() + "/", "");
    point.launch.reset();
    all_agree = false;
  };
  try {
    const recipes::RecipeBook recipes({folder.path()});
    for (Point& point : script.points) {
      if (point.launch && !point.is_probe) {
        if (const std::string difference = difference_at(point, *point.launch, recipes);
            !difference.empty()) {
          refuse(point, point.launch->engine_location, difference);
        }
      }
    }
  } catch (const Error& error) {
    // One file that does not load would make the whole folder useless.
    if (script.is_unwritable) {
      throw;
    }
    script.is_unwritable = true;
    for (Point& point : script.points) {
      refuse(point, script.path + ":1",
             "its tuning does not load: " + printable(error.what(), 400));
    }
  }
  return all_agree;
}

ImportedTuning tuning_of(Script& script, const std::string& name, const fs::path& checkout) {
  const recipes::TuningSource source = source_of(script, checkout);
  // Each round that fails refuses another point, so the rounds come to an end.
  for (;;) {
    ImportedTuning tuning{name, tuning_text_of(script, source), notes_of(script)};
    if (check_points(script, tuning)) {
      return tuning;
    }
  }
}

RowOutcome outcome_without_script(const Job& job) {
  RowOutcome outcome{job.row, job.title(), RowOutcome::Kind::needs_none};
  if (job.roles && job.setup.framework != builtin_framework &&
      !job.settings.contains(srt::recipe_setting)) {
    outcome.kind = RowOutcome::Kind::not_carried;
    outcome.reason =
        "its script starts a Slurm job of several nodes, which the import does not follow";
  }
  return outcome;
}

class Importer {
 public:
  explicit Importer(const Sandbox& sandbox) : sandbox_(sandbox) {}

  void add(const Job& job) {
    // A row has a job for each variant, and a multi-node row one for each concurrency.
    if (!result_.rows.empty() && result_.rows.back().row == job.row) {
      return;
    }
    RowOutcome& outcome = result_.rows.emplace_back(outcome_without_script(job));
    if (job.roles || engine_of(job).empty() || !job.setup.url.empty() ||
        !job.setup.script.empty()) {
      return;
    }
    const Words candidates = script_candidates_of(job, sandbox_.checkout());
    const auto path = std::ranges::find_if(
        candidates, [&](const std::string& each) { return is_file(sandbox_.checkout() / each); });
    outcome.kind = RowOutcome::Kind::not_carried;
    if (path == candidates.end()) {
      outcome.reason = "there is no " + join(candidates, " or ");
      return;
    }
    outcome.script = *path;
    Script& script =
        scripts_.try_emplace({*path, engine_of(job)}, Script{*path, engine_of(job)}).first->second;
    Point point = Point::of(job);
    const auto same = std::ranges::find_if(
        script.points, [&](const Point& other) { return has_same_facts(point, other); });
    places_.push_back({result_.rows.size() - 1, &script, same - script.points.begin()});
    if (same == script.points.end()) {
      script.points.push_back(std::move(point));
    }
  }

  Import finish(int threads, const ImportProgress& progress) {
    std::vector<Script*> queue;
    queue.reserve(scripts_.size());
    for (auto& [key, script] : scripts_) {
      queue.push_back(&script);
    }
    result_.tunings.resize(queue.size());
    const recipes::RecipeBook recipes({});
    std::atomic<std::size_t> next = 0;
    std::mutex mutex;
    std::size_t done = 0;
    const auto work = [&] {
      for (std::size_t index = next++; index < queue.size(); index = next++) {
        record_points(*queue[index], sandbox_, recipes);
        result_.tunings[index] =
            tuning_of(*queue[index], name_of(*queue[index]), sandbox_.checkout());
        const std::scoped_lock lock(mutex);
        progress(++done, queue.size());
      }
    };
    std::vector<std::future<void>> workers(threads);
    std::ranges::generate(workers, [&] { return std::async(std::launch::async, work); });
    for (std::future<void>& worker : workers) {
      worker.get();
    }
    for (const Place& place : places_) {
      const Point& point = place.script->points.at(place.point);
      RowOutcome& outcome = result_.rows[place.outcome];
      outcome.reason = point.launch ? point.launch->obstacle() : point.failure;
      if (outcome.reason.empty()) {
        outcome.kind = RowOutcome::Kind::imported;
      }
    }
    return std::move(result_);
  }

 private:
  struct Place {
    std::size_t outcome = 0;
    const Script* script = nullptr;
    std::ptrdiff_t point = 0;
  };

  /// Rows of SGLang and of vLLM may both be led to a script that names no engine.
  [[nodiscard]] std::string name_of(const Script& script) const {
    const bool is_shared = script.engine == "vllm" && scripts_.contains({script.path, "sglang"});
    return safe_file_name(tuning_name_of(script.path)) + (is_shared ? "-vllm" : "");
  }

  const Sandbox& sandbox_;
  std::map<std::pair<std::string, std::string>, Script> scripts_;  ///< They go by path and engine.
  std::vector<Place> places_;
  Import result_;
};

}  // namespace

Import import_scripts(const std::vector<Job>& jobs, const Sandbox& sandbox, int threads,
                      const ImportProgress& progress) {
  Importer importer(sandbox);
  for (const Job& job : jobs) {
    importer.add(job);
  }
  return importer.finish(threads, progress);
}

}  // namespace infersweep::launchers
