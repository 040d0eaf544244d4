#include "launchers/recorder.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "launchers/recorded_launch.hpp"
#include "planning/job_plan.hpp"

namespace infersweep::launchers {
namespace {

/// After so many, the script's other points are not tried, since each would take the whole time
/// limit.
constexpr int most_hangs = 2;

/// Each probe changes one value of the job to one that is unlikely to give the same numbers.
std::vector<Point> probes_around(const Job& job, std::size_t origin) {
  std::vector<Point> probes;
  const auto add = [&](const char* variable, const std::function<void(Job&)>& change) {
    Job changed = job;
    change(changed);
    Point& probe = probes.emplace_back(Point::of(changed));
    probe.is_probe = true;
    probe.origin = origin;
    probe.varied = variable;
  };
  // Scripts may ask that a concurrency divide among eight ranks.
  add("conc", [](Job& it) { it.concurrency = round_up(it.concurrency, 8) + 40; });
  add("tp", [](Job& it) { it.topology.tp = it.topology.tp == 4 ? 8 : 4; });
  add("ep", [](Job& it) { it.topology.ep = it.topology.ep == 2 ? 4 : 2; });
  if (job.topology.dcp_size > 1) {
    add("dcp-size", [](Job& it) { it.topology.dcp_size = it.topology.dcp_size == 2 ? 4 : 2; });
  }
  if (!job.scenario.is_agentic()) {
    add("isl", [](Job& it) { it.scenario.lengths.input += 1536; });
    add("osl", [](Job& it) { it.scenario.lengths.output += 640; });
  }
  if (job.topology.kv_offload) {
    add("total-cpu-dram-gb", [](Job& it) {
      if (it.topology.kv_offload) {
        it.topology.kv_offload->gigabytes += 48;
      }
    });
  }
  return probes;
}

class Recorder {
 public:
  Recorder(Script& script, const Sandbox& sandbox, const recipes::RecipeBook& recipes)
      : script_(script), sandbox_(sandbox), recipes_(recipes) {}

  void record_all() {
    std::vector<Point> further;
    // The point with a branch's highest concurrency has its longest lists.
    std::map<Words, const Point*> branches;
    for (Point& point : script_.points) {
      record(point);
      if (!point.launch) {
        continue;
      }
      const Point*& highest = branches[{point.text("dp-attn"), point.text("kv-offload-backend")}];
      if (highest == nullptr || point.job.concurrency > highest->job.concurrency) {
        highest = &point;
      }
      if (point.launch->forces_acceptance) {
        Job verifying = point.job;
        verifying.eval_only = true;
        further.push_back(Point::of(verifying));
      }
    }
    for (const auto& [branch, point] : branches) {
      std::ranges::move(probes_around(point->job, point - script_.points.data()),
                        std::back_inserter(further));
    }
    for (Point& point : further) {
      record(point);
      script_.points.push_back(std::move(point));
    }
  }

 private:
  /// A script gets what the workflow gives a launcher, and what launchers add to that.
  [[nodiscard]] Environment environment_for(Job job) const {
    job.setup.script = script_.path;
    const recipes::Planned planned = recipes::plan_launch(
        job, recipes_.at(sweep::script_recipe),
        {.current_folder = std::string(workspace), .hub_cache = "/models/hub"});
    Environment environment = {{"PORT", "8888"}, {"MODEL_PATH", std::string(served_weights)}};
    for (const auto& [name, value] : planned.launch.processes.at(0).environment) {
      environment[name] = value.symbolic();
    }
    return environment;
  }

  [[nodiscard]] Launch run(const Job& job, int machine) const {
    const Recording recording = sandbox_.run(script_.path, environment_for(job),
                                             to_lower(hardware_of(job.setup.runner)), machine);
    return launch_of(recording, job, script_.path, sandbox_.checkout());
  }

  /// A variable that a script sets on some machines is a workaround, so the tuning can keep it or
  /// not with a note. Any other difference would put an invented number into the launch.
  void compare_with_other_machine(const Job& job, Launch& launch) const {
    const Launch other = run(job, 2);
    for (const Launch* side : {&std::as_const(launch), &other}) {
      for (const Setting& setting : side->settings) {
        const std::string* one = launch.find(setting.key);
        const std::string* two = other.find(setting.key);
        if (one != nullptr && two != nullptr && *one == *two) {
          continue;
        }
        if (setting.key.section != Section::environment || (one != nullptr && two != nullptr)) {
          fail<NotCarried>("{}: {} depends on the machine, which it asks about here",
                           launch.machine_question, setting.key.describe());
        }
        launch.notes.insert(fmt::format(
            "{}: it sets {} only on some machines, and the tuning {} does", launch.machine_question,
            setting.key.path.front(), one == nullptr ? "never" : "always"));
      }
    }
  }

  void record(Point& point) {
    if (hangs_ >= most_hangs) {
      point.failure = last_hang_;
      return;
    }
    try {
      Launch launch = run(point.job, 1);
      if (!launch.machine_question.empty() && !point.is_probe && !point.job.eval_only) {
        compare_with_other_machine(point.job, launch);
      }
      point.launch = std::move(launch);
    } catch (const Hang& hang) {
      ++hangs_;
      point.failure = last_hang_ = fmt::format("{} after {:g} s", hang.what(), sandbox_.seconds());
    } catch (const NotCarried& error) {
      point.failure = error.what();
    } catch (const Error& error) {
      point.failure = fmt::format("{}:1: {}", script_.path, error.what());
    }
  }

  Script& script_;
  const Sandbox& sandbox_;
  const recipes::RecipeBook& recipes_;
  int hangs_ = 0;
  std::string last_hang_;
};

}  // namespace

void record_points(Script& script, const Sandbox& sandbox, const recipes::RecipeBook& recipes) {
  Recorder(script, sandbox, recipes).record_all();
}

}  // namespace infersweep::launchers
