#include "planning/launch_secrets.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"
#include "secrets/secret_files.hpp"
#include "terminal/diagnostics.hpp"
#include "text/hub_client.hpp"

namespace infersweep::sweep {
namespace {

bool is_text(const fs::path& file) {
  try {
    return file.extension() == ".log" || !contains(read_head(file, kibibyte), std::string(1, '\0'));
  } catch (const Error&) {
    return false;  // What we may not read, we do not upload either.
  }
}

/// A link is never followed, since a container may have chosen where it leads.
void add_files_of(const fs::path& folder, std::vector<fs::path>& files) {
  for (const fs::path& entry : list_folder(folder)) {
    const std::string name = entry.filename();
    std::error_code is_gone;
    const fs::file_status status = fs::symlink_status(entry, is_gone);
    if (fs::is_directory(status) && name != "trace") {
      add_files_of(entry, files);
    } else if (fs::is_regular_file(status) && !name.starts_with("samples_") && is_text(entry)) {
      files.push_back(entry);
    }
  }
}

}  // namespace

SecretHider hider_for(const Job& job, const plan::LaunchPlan& plan,
                      const runners::Settings& settings) {
  Json given = Json::array({settings.variables(), job.setup.load, job.settings, job.setup.url});
  for (const plan::PlannedProcess& process : plan.processes) {
    given.push_back(plan::symbolic_words(process.argv));
    std::ranges::transform(process.setup, std::back_inserter(given), plan::symbolic_words);
    for (const auto* texts : {&process.environment, &process.files}) {
      for (const auto& [name, text] : *texts) {
        given.push_back(Json::object({{name, text.symbolic()}}));
      }
    }
  }
  SecretHider hider = SecretHider::of_environment();
  hider.learn(text::HubSettings::from_environment().token);
  hider.in_json(to_text(given));
  return hider;
}

void hide_secrets_in_folders(const std::vector<fs::path>& folders, const SecretHider& hider) {
  try {
    std::vector<fs::path> files;
    for (const fs::path& folder : folders) {
      add_files_of(folder, files);
    }
    hide_secrets_in_files(files, hider);
    for (const fs::path& file : files) {
      if (file.extension() == ".log") {
        share_log(file);
      }
    }
  } catch (const std::exception& error) {
    print_diagnostic("warning: {}\n", error.what());
  }
}

}  // namespace infersweep::sweep
