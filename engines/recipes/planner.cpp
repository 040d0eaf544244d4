#include "recipes/planner.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "recipes/demands.hpp"
#include "recipes/process_plan.hpp"
#include "recipes/trial.hpp"

namespace infersweep::recipes {
namespace {

constexpr long max_job_gpus = 1 << 16;

void throw_if_any(const Problems& problems) {
  if (problems.count() > 0) {
    throw RecipeError(join(problems.lines(), "\n"));
  }
}

/// Throws for a mistake in any branch of the layers. Returns the variables that they refer to.
std::set<std::string> check_layers(const std::vector<Layer>& layers, const Recipe& recipe) {
  if (layers.empty()) {
    return {};
  }
  Problems problems;
  std::set<std::string> variables = try_out(recipe, layers, problems);
  throw_if_any(problems);
  return variables;
}

class Planner {
 public:
  Planner(const Job& job, const Recipe& recipe, const Surroundings& surroundings,
          const Blueprint* blueprint)
      : job_(job),
        recipe_(recipe),
        surroundings_(surroundings),
        blueprint_(blueprint),
        of_entry_(layers_of_entry(job)),
        own_variables_(check_layers(of_entry_, recipe)),
        common_(variables_of(job, surroundings)),
        planned_{
            .launch = {.devices = static_cast<int>(std::min(job.topology.devices(), max_job_gpus))},
            .service = recipe.service} {}

  Planned plan() {
    if (blueprint_ == nullptr && !job_.setup.mock && !recipe_.is_finished) {
      require_offload_size(job_);
    }
    add_settings();
    add_inputs();
    Scope of_job(common_, false);
    for (const Tuning& tuning : recipe_.tunings) {
      if (tuning.target.holds(of_job)) {
        tunings_.push_back(&tuning);
        planned_.tunings.push_back(tuning.name);
        planned_.sources.push_back(&tuning.source);
      }
    }
    for (const ProcessRecipe& process : recipe_.processes) {
      if (process.when.holds(of_job)) {
        cast(process, of_job);
      }
    }
    for (const Member& member : cast_) {
      add_process(member);
    }
    choose_front();
    if (follows_labels()) {
      require_settings_in_plan(job_, planned_.used_variables);
    }
    require_mock_label(job_, planned_.launch);
    add_extras(blueprint_ == nullptr ? recipe_.extras : blueprint_->extras, of_job);
    check_files();
    check_port();
    planned_.effects.add_launch(planned_.launch, of_entry_, own_variables_, job_);
    return std::move(planned_);
  }

 private:
  /// Returns whether the job's labels decide how its engine is launched. A stored launch, a
  /// blueprint and an imported tuning are decided already, a script starts its engine by itself,
  /// and a mock has none.
  [[nodiscard]] bool follows_labels() const {
    return !recipe_.is_finished && !recipe_.result_stem.present() && blueprint_ == nullptr &&
           !job_.setup.mock && !recipe_.is_imported;
  }

  void add_inputs() {
    if (recipe_.is_imported) {
      // The script has chosen a format, which even an entry's `auto` replaces.
      common_["kv-cache-dtype"] = Value::of_text(job_.setup.kv_cache_dtype);
    }
    Scope with_settings(common_, false);
    for (const auto& [name, usual] : recipe_.inputs) {
      common_[name] = usual.value(with_settings);
    }
    if (blueprint_ != nullptr) {
      for (const auto& [name, value] : blueprint_->inputs) {
        common_[name] = value;
      }
      planned_.service.start_up_seconds = blueprint_->start_up_seconds;
    }
  }

  void add_extras(const LaunchExtras& extras, Scope& scope) {
    plan::LaunchPlan& launch = planned_.launch;
    launch.load_node = extras.load_node < launch.nodes() ? extras.load_node : 0;
    launch.batch_options = extras.batch_options;
    launch.origin = extras.origin;
    for (const MountRecipe& mount : extras.mounts) {
      if (const plan::Text source = mount.source.text(scope); !source.empty()) {
        launch.mounts.push_back({source, mount.target, mount.options});
      }
    }
  }

  void add_settings() {
    Scope plain(common_, false);
    std::vector<std::string> names;
    for (const auto& [name, usual] : recipe_.settings) {
      common_[name] = usual.value(plain);
      names.push_back(name);
    }
    for (const auto& [name, text] : job_.settings) {
      if (!recipe_.settings.contains(name)) {
        if (recipe_.passes_settings || recipe_.is_finished || blueprint_ != nullptr) {
          continue;
        }
        fail(
            "the {} recipe does not know the additional setting {}{}; it knows {}, and a 'script' "
            "is given any",
            job_.setup.framework, name, suggestion(name, names),
            names.empty() ? "none" : join(names, ", "));
      }
      const auto number = parse_integer(text);
      const bool is_number = common_.at(name).kind == Value::Kind::integer;
      if (is_number && !(number >= 0)) {
        fail("the additional setting {} must be a whole number, not '{}'", name, printable(text));
      }
      common_[name] = is_number ? Value::of_integer(*number) : Value::of_text(text);
    }
  }

  static std::vector<int> nodes_of(const ProcessRecipe& process, Scope& of_job) {
    if (!process.node.present()) {
      return {0};
    }
    return to_vector(process.node.words(of_job), [&](const plan::Text& word) {
      const Template number = Template::of_text(word.symbolic(), process.node.location());
      return count_from(number, of_job, "as its node", max_nodes - 1);
    });
  }

  std::vector<Member> workers_of(const ProcessRecipe& engine, Scope& of_job) const {
    if (blueprint_ != nullptr) {
      return blueprint_->workers;
    }
    const std::vector<int> nodes = nodes_of(engine, of_job);
    return cast_workers(engine, job_, surroundings_, [&](const Member& member) {
      Scope scope = scope_for(member);
      return RoleWishes{engine.role_nodes.present()
                            ? count_from(engine.role_nodes, scope, "nodes", max_nodes)
                            : 0,
                        nodes.empty() ? 0 : nodes.front(), holds(engine.roles_share_nodes, scope)};
    });
  }

  void cast(const ProcessRecipe& process, Scope& of_job) {
    const bool has_workers = job_.roles && process.is_worker;
    for (Member member : has_workers ? workers_of(process, of_job)
                                     : cast_copies(process, job_, nodes_of(process, of_job))) {
      if (process.is_mpi_job.present()) {
        Scope scope = scope_for(member);
        member.mpi_nodes = process.is_mpi_job.boolean(scope) ? member.worker_nodes : 0;
      }
      // An MPI job starts a worker's further ranks by itself, and a mock worker has none.
      if (member.serves || (member.mpi_nodes == 0 && !job_.setup.mock)) {
        cast_.push_back(std::move(member));
      }
    }
  }

  [[nodiscard]] Layers layers_for(const ProcessRecipe& process) const {
    Layers layers;
    for (const Layer& layer : process.layers) {
      layers.push_back(&layer);
    }
    if (blueprint_ != nullptr) {
      add_layers_for(process, recipe_, blueprint_->layers, layers);
    }
    for (const Tuning* tuning : tunings_) {
      add_layers_for(process, recipe_, tuning->layers, layers);
    }
    add_layers_for(process, recipe_, of_entry_, layers);
    return layers;
  }

  [[nodiscard]] Scope scope_for(const Member& member) const {
    Variables variables = common_;
    add_member_variables(variables, member, cast_, recipe_);
    if (job_.server_forces_acceptance() && follows_labels() && member.recipe == recipe_.engine()) {
      // A layer may set the number of draft tokens, which the figure depends on.
      const Value drafts = scope_with(variables, member).look_up("draft-tokens");
      add_acceptance_length(variables, forced_length_of(job_, drafts.integer("'draft-tokens'")));
    }
    if (recipe_.is_imported && job_.acceptance && job_.acceptance->length > 0) {
      add_acceptance_length(variables, job_.acceptance->length);
    }
    return scope_with(std::move(variables), member);
  }

  [[nodiscard]] Scope scope_with(Variables variables, const Member& member) const {
    Scope scope(std::move(variables), false);
    define_variables(layers_for(*member.recipe), job_, scope);
    return scope;
  }

  void check_support(const Member& member, Scope& scope) const {
    const bool knows_roles =
        member.recipe->is_worker || recipe_.is_finished || recipe_.result_stem.present();
    if (job_.roles && !knows_roles) {
      fail("the {} recipe cannot run multi-node jobs", job_.setup.framework);
    }
    for (const Condition::Match& limit : recipe_.supports) {
      if (!Condition{{limit}}.holds(scope)) {
        fail("the {} engine cannot run '{}: {}'; it supports {}", job_.setup.framework, limit.name,
             limit.variable.text(scope).symbolic(), join(limit.patterns, ", "));
      }
    }
  }

  void add_process(const Member& member) {
    Scope scope = scope_for(member);
    const bool is_engine = member.recipe == recipe_.engine();
    if (is_engine) {
      check_support(member, scope);
      planned_.kv_cache_dtype = scope.look_up("kv-cache-dtype").text.symbolic();
      planned_.service.result_stem = recipe_.result_stem.text(scope).symbolic();
    }
    const Layer merged = merge_layers(layers_for(*member.recipe), scope);
    if (const plan::Text refusal = merged.refusal.text(scope); !refusal.empty()) {
      throw Error(refusal.symbolic());
    }
    if (planned_.obstacle.empty()) {
      planned_.obstacle = merged.obstacle.text(scope).symbolic();
    }
    planned_.load.insert(merged.load.begin(), merged.load.end());
    plan::PlannedProcess& process =
        planned_.launch.processes.emplace_back(plan_process(member, merged, scope));
    const Template& image = member.recipe->image;
    process.image = image.present() ? image.text(scope).symbolic() : job_.setup.image;
    planned_.used_variables.insert(scope.looked_up().begin(), scope.looked_up().end());
    if (is_engine && blueprint_ != nullptr) {
      process.step_options = blueprint_->step_options;
    }
    for (const Member& other : cast_) {
      if ((member.recipe->starts_last && !other.recipe->starts_last) ||
          std::ranges::count(member.recipe->after, other.recipe->name) > 0) {
        process.after.push_back(other.name);
      }
    }
    if (recipe_.passes_settings) {
      for (const auto& [name, text] : job_.settings) {
        process.environment[name] = plan::Text::of(text);
      }
    }
    if (!of_entry_.empty()) {
      Layers own;
      add_layers_for(*member.recipe, recipe_, of_entry_, own);
      planned_.effects.add_process(*member.recipe, is_engine, layers_for(*member.recipe), own, job_,
                                   scope);
    }
    if (is_engine && member.serves && !recipe_.is_finished) {
      planned_.service.workers.push_back(member.name);
    }
  }

  void choose_front() {
    for (const std::string& name : recipe_.fronts) {
      const auto front = std::ranges::find(cast_, name, &Member::name);
      if (front != cast_.end()) {
        planned_.service.process = name;
        if (!front->recipe->probe.path.empty()) {
          planned_.service.health_path = front->recipe->probe.path;
        }
        return;
      }
    }
    fail("the {} recipe has no process to take this job's load{}", job_.setup.framework,
         recipe_.processes.empty() ? "; it needs a 'url'" : "");
  }

  /// Flags that are pasted from a script often bring a fixed one.
  void check_port() const {
    const std::string& front = planned_.service.process;
    const std::string text = describe(planned_.launch, [](const std::string&) { return ""; });
    if (!of_entry_.empty() && planned_.service.result_stem.empty() &&
        !contains(text, fmt::format("<{}.port>", front))) {
      fail("each launch gets its own port, and the {} process is not told of it", front);
    }
  }

  void check_files() const {
    std::set<std::string> names;
    for (const plan::PlannedProcess& process : planned_.launch.processes) {
      for (const auto& file : process.files) {
        if (!names.insert(file.first).second) {
          fail("two processes have a file called {}", file.first);
        }
      }
    }
  }

  const Job& job_;
  const Recipe& recipe_;
  const Surroundings& surroundings_;
  const Blueprint* blueprint_;  ///< It may be null.
  std::vector<Layer> of_entry_;
  std::set<std::string> own_variables_;
  Variables common_;
  std::vector<const Tuning*> tunings_;
  std::vector<Member> cast_;
  Planned planned_;
};

}  // namespace

std::vector<Layer> layers_of_entry(const Job& job) {
  std::vector<Layer> layers;
  Problems problems;
  for (const Overrides& overrides : job.setup.overrides) {
    std::ranges::move(LayerReader(overrides.file, problems).read_layers(*overrides.layers),
                      std::back_inserter(layers));
  }
  throw_if_any(problems);
  return layers;
}

Planned plan_launch(const Job& job, const Recipe& recipe, const Surroundings& surroundings,
                    const Blueprint* blueprint) {
  return Planner(job, recipe, surroundings, blueprint).plan();
}

}  // namespace infersweep::recipes
