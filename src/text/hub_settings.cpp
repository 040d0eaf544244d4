#include "text/hub_settings.hpp"

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"

namespace infersweep::text {
namespace {

/// The folder that a variable names, or `fallback`. A leading "~" is expanded, since variables set
/// in a Dockerfile or a CI file have passed through no shell.
fs::path path_from(const char* variable, const fs::path& fallback) {
  std::string value = environment_variable(variable).value_or(fallback.string());
  if (value == "~" || value.starts_with("~/")) {
    return environment_variable("HOME").value_or(".") + value.substr(1);
  }
  return value;
}

bool is_switched_on(const char* variable) {
  const std::string value = to_lower(environment_variable(variable).value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

}  // namespace

HubSettings HubSettings::from_environment() {
  const fs::path home =
      path_from("HF_HOME", path_from("XDG_CACHE_HOME", "~/.cache") / "huggingface");
  HubSettings settings;
  settings.cache = path_from("HF_HUB_CACHE", path_from("HUGGINGFACE_HUB_CACHE", home / "hub"));
  settings.offline = is_switched_on("HF_HUB_OFFLINE") || is_switched_on("TRANSFORMERS_OFFLINE");

  settings.endpoint = environment_variable("HF_ENDPOINT").value_or("https://huggingface.co");
  settings.endpoint.erase(settings.endpoint.find_last_not_of('/') + 1);

  const fs::path token_file = path_from("HF_TOKEN_PATH", home / "token");
  if (const auto token = environment_variable("HF_TOKEN")) {
    settings.token = trim(*token);
  } else if (is_file(token_file)) {
    settings.token = trim(read_file(token_file, 64 * kibibyte));
  }
  return settings;
}

}  // namespace infersweep::text
