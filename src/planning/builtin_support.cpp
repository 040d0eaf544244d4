#include "planning/builtin_support.hpp"

#include <set>

#include "core/error.hpp"
#include "core/utf8.hpp"
#include "json/json.hpp"
#include "platform/machine.hpp"
#include "platform/process.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::sweep {

std::string why_builtin_refuses(const std::string& model, const std::string& revision) {
  constexpr double deadline_seconds = 20;
  std::vector<std::string> command = {program_folder() / "infersweep-engine", "inspect", "--format",
                                      "json", "--model=" + model};
  if (!revision.empty()) {
    command.push_back("--revision=" + revision);
  }
  try {
    const JsonField report =
        JsonField::parse(output_of(command, deadline_seconds), "the engine's report");
    return printable(report["problem"].plain(), 1000);
  } catch (const Error&) {
    return "";
  }
}

void warn_about_builtin_models(const std::vector<Job>& jobs) {
  std::set<std::pair<std::string, std::string>> asked;
  for (const Job& job : jobs) {
    const Setup& setup = job.setup;
    if (setup.framework != builtin_framework ||
        !asked.emplace(setup.model_path, setup.revision).second) {
      continue;
    }
    if (const std::string problem = why_builtin_refuses(setup.model_path, setup.revision);
        !problem.empty()) {
      print_diagnostic("warning: {}: the built-in engine cannot run {}: {}\n",
                       printable(setup.config_key), printable(setup.model, 200), problem);
    }
  }
}

}  // namespace infersweep::sweep
