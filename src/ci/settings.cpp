#include "ci/settings.hpp"

#include "platform/files.hpp"
#include "yaml/schema.hpp"

namespace infersweep::ci {
namespace {

using namespace schema;

ShapePointer settings_shape() {
  return record("the settings",
                {optional("changelog", text()), optional("config-files", list_of(text())),
                 optional("runner-config", text()), optional("recipe-dirs", list_of(text())),
                 optional("site", text()), optional("hosted", dictionary_of(text())),
                 optional("data-branch", text()), optional("suspicious-change", fraction()),
                 optional("min-effect", fraction()), optional("allow-unlisted", boolean())});
}

std::vector<fs::path> paths_of(const YamlNode& list) {
  const std::vector<std::string> texts = list.texts();
  return {texts.begin(), texts.end()};
}

void take(const YamlNode& root, Settings& settings) {
  if (root["changelog"].present()) {
    settings.changelog = root["changelog"].text;
  }
  if (root["data-branch"].present()) {
    settings.data_branch = root["data-branch"].text;
  }
  if (root["hosted"].present()) {
    settings.hosted.clear();
  }
  for (const YamlMember& label : root["hosted"].members) {
    settings.hosted[label.key] = label.value->text;
  }
  settings.files = {paths_of(root["config-files"]), root["runner-config"].text};
  settings.recipe_folders = paths_of(root["recipe-dirs"]);
  settings.site = root["site"].text;
  settings.suspicious_change =
      root["suspicious-change"].number().value_or(settings.suspicious_change);
  settings.minimum_effect = root["min-effect"].number().value_or(settings.minimum_effect);
  settings.allows_unlisted = root["allow-unlisted"].boolean().value_or(false);
}

}  // namespace

Settings read_settings(const fs::path& file) {
  Settings settings{file};
  if (is_file(file)) {
    take(*load_checked(file, *settings_shape()), settings);
  }
  return settings;
}

}  // namespace infersweep::ci
