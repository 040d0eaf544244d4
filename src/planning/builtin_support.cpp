#include "planning/builtin_support.hpp"

#include <map>
#include <set>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "json/json.hpp"
#include "platform/machine.hpp"
#include "platform/process.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::sweep {

BuiltinSupport builtin_support_for(const std::string& model, const std::string& revision) {
  constexpr double deadline_seconds = 20;
  std::vector<std::string> command = {program_folder() / "infersweep-engine", "inspect", "--format",
                                      "json", "--model=" + model};
  if (!revision.empty()) {
    command.push_back("--revision=" + revision);
  }
  try {
    const JsonField report =
        JsonField::parse(output_of(command, deadline_seconds), "the engine's report");
    return {true, printable(report["problem"].plain(), 1000), report["precision"].plain()};
  } catch (const Error&) {
    return {};
  }
}

void note_unchecked_model(const std::string& model) {
  print_diagnostic(
      "note: the config of {} cannot be had here, so it is not known whether the built-in engine "
      "runs it\n",
      printable(model, 200));
}

void warn_about_builtin_models(const std::vector<Job>& jobs) {
  std::map<std::pair<std::string, std::string>, BuiltinSupport> models;
  std::set<std::string> said;
  for (const Job& job : jobs) {
    const Setup& setup = job.setup;
    if (setup.framework != builtin_framework) {
      continue;
    }
    const auto [model, is_new] = models.try_emplace({setup.model_path, setup.revision});
    BuiltinSupport& support = model->second;
    if (is_new) {
      support = builtin_support_for(setup.model_path, setup.revision);
    }
    if (is_new && !support.is_known) {
      note_unchecked_model(setup.model);
    }
    // "nvfp4" and "mxfp4" are kinds of "fp4".
    const std::string problem = to_lower(setup.precision).ends_with(support.precision)
                                    ? support.problem
                                    : fmt::format("the checkpoint is {}, and cannot run as {}",
                                                  support.precision, printable(setup.precision));
    if (!problem.empty() && said.insert(setup.model_path + problem).second) {
      print_diagnostic("warning: {}: the built-in engine cannot run {}: {}\n",
                       printable(setup.config_key), printable(setup.model, 200), problem);
    }
  }
}

}  // namespace infersweep::sweep
