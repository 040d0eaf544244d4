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
        further.emplace_back(Point::of(verifying)).origin = &point - script_.points.data();
      }
    }
    for (const auto& [branch, point] : branches) {
      std::ranges::move(probes_around(point->job, point - script_.points.data()),
                        std::back_inserter(further));
    }
    for (Point& point : further) {
      record(point);
      const std::optional<Launch>& original = script_.points[point.origin].launch;
      if (point.launch && original && !original->obstacle().empty()) {
        point.launch->add_obstacle(original->obstacle());
      }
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

  [[nodiscard]] Launch run(const Job& job, Scene scene) const {
    const Recording recording = sandbox_.run(script_.path, environment_for(job),
                                             to_lower(hardware_of(job.setup.runner)), scene);
    return launch_of(recording, job, script_.path, sandbox_.checkout());
  }

  /// A variable that a script sets on some machines is a workaround, so the tuning can keep it or
  /// not with a note. Any other difference leaves a choice to a person. Returns whether there was
  /// any.
  static bool compare(Launch& launch, const Launch& other, const std::string& location,
                      const char* cause) {
    const Launch before = launch;
    for (const Launch* side : {&before, &other}) {
      for (const Setting& setting : side->settings) {
        const std::string* one = before.find(setting.key);
        const std::string* two = other.find(setting.key);
        if (one != nullptr && two != nullptr && *one == *two) {
          continue;
        }
        if (setting.key.section == Section::environment && (one == nullptr || two == nullptr)) {
          launch.notes.insert(
              fmt::format("{}: whether it sets {} depends on {}, and the tuning {} does", location,
                          setting.key.path.front(), cause, one == nullptr ? "never" : "always"));
        } else {
          launch.add_obstacle(
              fmt::format("{}: {} depends on {}", location, setting.key.describe(), cause));
        }
      }
    }
    std::ranges::copy_if(other.notes, std::inserter(launch.notes, launch.notes.end()),
                         [](const std::string& note) { return contains(note, "SLURM"); });
    return launch.settings != before.settings || launch.notes != before.notes;
  }

  /// Returns whether the launch would be another on another machine or image. A script that stops
  /// there has only checked what it needs.
  bool varies(const Job& job, Launch& launch) const {
    const auto varies_in = [&](Scene scene, const std::string& location, const char* cause) {
      try {
        return compare(launch, run(job, scene),
                       location.empty() ? launch.engine_location : location, cause);
      } catch (const NotCarried&) {
        return false;
      }
    };
    const bool by_machine =
        varies_in(Scene::other_machine, launch.machine_question, "the machine, the time or chance");
    const bool by_image =
        !launch.image_question.empty() &&
        varies_in(Scene::failing_checks, launch.image_question, "what the image has");
    return by_machine || by_image;
  }

  /// Points that ask the same questions in the same branch get the same verdict if it is a good
  /// one.
  void compare_with_other_scenes(const Point& point, Launch& launch) {
    const Words branch = {point.text("dp-attn"), point.text("kv-offload-backend"),
                          launch.machine_question, launch.image_question};
    if (!steady_branches_.contains(branch) && !varies(point.job, launch)) {
      steady_branches_.insert(branch);
    }
  }

  void record(Point& point) {
    if (hangs_ >= most_hangs) {
      point.failure = last_hang_;
      return;
    }
    try {
      Launch launch = run(point.job, Scene::usual);
      if (!point.is_probe && !point.job.eval_only) {
        compare_with_other_scenes(point, launch);
      }
      point.launch = std::move(launch);
    } catch (const Hang& hang) {
      ++hangs_;
      point.failure = last_hang_ = fmt::format("{} of {:g} s", hang.what(), sandbox_.seconds());
    } catch (const NotCarried& error) {
      point.failure = error.what();
    } catch (const Error& error) {
      point.failure = fmt::format("{}:1: {}", script_.path, error.what());
    }
  }

  Script& script_;
  const Sandbox& sandbox_;
  const recipes::RecipeBook& recipes_;
  std::set<Words> steady_branches_;
  int hangs_ = 0;
  std::string last_hang_;
};

}  // namespace

void record_points(Script& script, const Sandbox& sandbox, const recipes::RecipeBook& recipes) {
  Recorder(script, sandbox, recipes).record_all();
}

}  // namespace infersweep::launchers
