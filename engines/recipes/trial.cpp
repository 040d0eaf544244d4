#include "recipes/trial.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "recipes/process_plan.hpp"

namespace infersweep::recipes {
namespace {

class Trial {
 public:
  Trial(const Recipe& recipe, Problems& problems) : recipe_(recipe), problems_(problems) {
    for (const ProcessRecipe& process : recipe.processes) {
      cast_.push_back(Member::of(process, job_));
    }
    Scope plain(common_, true);
    for (const auto& setting : recipe.settings) {
      attempt([&] { common_[setting.first] = setting.second.value(plain); });
    }
    Scope with_settings(common_, true);
    for (const auto& input : recipe.inputs) {
      attempt([&] { common_[input.first] = input.second.value(with_settings); });
    }
  }

  void try_recipe() {
    Scope of_job(common_, true);
    for (const Tuning& tuning : recipe_.tunings) {
      attempt([&] { static_cast<void>(tuning.target.holds(of_job)); });
      try_layers(tuning.layers, {});
    }
    for (const Tuning& tuning : recipe_.imported_tunings) {
      attempt([&] { static_cast<void>(tuning.target.holds(of_job)); });
      attempt([&] { static_cast<void>(tuning.seen_with.holds(of_job)); });
      for (const Condition& points : tuning.seen) {
        attempt([&] { static_cast<void>(points.holds(of_job)); });
      }
    }
    for (const Member& member : cast_) {
      const ProcessRecipe& process = *member.recipe;
      attempt([&] { static_cast<void>(process.when.holds(of_job)); });
      const Layers own = own_layers(process);
      Scope scope = scope_for(member, own);
      try_each(member, own, scope);
      attempt([&] { static_cast<void>(Condition{recipe_.supports}.holds(scope)); });
      attempt([&] { static_cast<void>(process.role_nodes.value(scope)); });
      attempt([&] { static_cast<void>(process.image.value(scope)); });
      attempt([&] { static_cast<void>(process.node.value(of_job)); });
      attempt([&] { holds(process.is_mpi_job, scope); });
      attempt([&] { holds(process.roles_share_nodes, scope); });
      if (&process == recipe_.engine()) {
        attempt([&] { static_cast<void>(recipe_.result_stem.value(scope)); });
      }
    }
  }

  /// They may use the variables of `earlier`, as well as their own and the recipe's.
  void try_layers(const std::vector<Layer>& layers, const std::vector<Tuning>& earlier) {
    const auto names = to_vector(cast_, &Member::name);
    for (const Layer& layer : layers) {
      if (!layer.process.empty() && std::ranges::count(names, layer.process) == 0) {
        problems_.add_located(fmt::format("{}: the recipe has no process '{}'; it has {}",
                                          layer.location, printable(layer.process),
                                          join(names, ", ")));
      }
    }
    for (const Member& member : cast_) {
      Layers defining = own_layers(*member.recipe);
      for (const Tuning& tuning : earlier) {
        add_layers_for(*member.recipe, recipe_, tuning.layers, defining);
      }
      Layers tried;
      add_layers_for(*member.recipe, recipe_, layers, tried);
      if (!tried.empty()) {
        defining.insert(defining.end(), tried.begin(), tried.end());
        Scope scope = scope_for(member, defining);
        try_each(member, tried, scope);
      }
    }
  }

  [[nodiscard]] const std::set<std::string>& used_variables() const { return used_variables_; }

 private:
  void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (const RecipeError& error) {
      problems_.add_located(error.what());
    }
  }

  static Layers own_layers(const ProcessRecipe& process) {
    Layers layers;
    for (const Layer& layer : process.layers) {
      layers.push_back(&layer);
    }
    return layers;
  }

  Scope scope_for(const Member& member, const Layers& layers) {
    Variables variables = common_;
    add_member_variables(variables, member, cast_, recipe_);
    Scope scope(std::move(variables), true);
    for (const Layer* layer : layers) {
      attempt([&] { define_variables({layer}, job_, scope); });
    }
    scope.hide_definitions(false);
    return scope;
  }

  /// One at a time, so that none hides another's settings.
  void try_each(const Member& member, const Layers& layers, Scope& scope) {
    for (const Layer* layer : layers) {
      for (const auto& named : layer->variables) {
        attempt([&] { static_cast<void>(named.second.value(scope)); });
      }
      attempt([&] {
        const Layer alone = merge_layers({layer}, scope);
        plan_process(member, alone, scope);
        static_cast<void>(alone.refusal.value(scope));
        static_cast<void>(alone.obstacle.value(scope));
      });
      scope.hide_definitions(false);
    }
    used_variables_.insert(scope.looked_up().begin(), scope.looked_up().end());
  }

  const Recipe& recipe_;
  Problems& problems_;
  Job job_;
  Variables common_ = variables_of(job_, {});
  std::vector<Member> cast_;
  std::set<std::string> used_variables_;
};

}  // namespace

std::set<std::string> try_out(const Recipe& recipe, const std::vector<Layer>& of_entry,
                              Problems& problems) {
  Trial trial(recipe, problems);
  if (of_entry.empty()) {
    trial.try_recipe();
  } else {
    trial.try_layers(of_entry, recipe.tunings);
  }
  return trial.used_variables();
}

}  // namespace infersweep::recipes
