#include "eval/thresholds.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/machine.hpp"
#include "yaml/yaml_reader.hpp"

namespace infersweep::eval {
namespace {

/// Returns the member whose key equals `key` in any letter case, or an absent node.
const YamlNode& member_named(const YamlNode& map, std::string_view key) {
  const auto found = std::ranges::find(map.members, to_lower(key),
                                       [](const YamlMember& each) { return to_lower(each.key); });
  return found == map.members.end() ? map[std::string(key)] : *found->value;
}

bool check_map(const YamlMember& member, Problems& problems) {
  if (member.value->present() && member.value->kind != YamlNode::Kind::map) {
    problems.add(member.line, fmt::format("'{}' must be a map, but it is {}", printable(member.key),
                                          member.value->describe()));
  }
  std::set<std::string> keys;
  for (const YamlMember& inner : member.value->members) {
    if (!keys.insert(to_lower(inner.key)).second) {
      problems.add(inner.line,
                   fmt::format("the key '{}' is repeated, since letter case does not matter",
                               printable(inner.key)));
    }
  }
  return member.value->kind == YamlNode::Kind::map;
}

void check_score(const YamlMember& task, Problems& problems) {
  if (const double score = task.value->number().value_or(-1); !(score >= 0 && score <= 1)) {
    problems.add(task.line, fmt::format("'{}' must be a score from 0 to 1, but it is {}",
                                        printable(task.key), task.value->describe()));
  }
}

void check_tasks(const YamlMember& tasks, Problems& problems) {
  if (check_map(tasks, problems)) {
    for (const YamlMember& task : tasks.value->members) {
      check_score(task, problems);
    }
  }
}

void check_file(const YamlPointer& root, Problems& problems) {
  check_map({"the file", root->line, root}, problems);
  for (const YamlMember& member : root->members) {
    if (to_lower(member.key) == "default") {
      check_tasks(member, problems);
    } else if (to_lower(member.key) != "models") {
      check_score(member, problems);
    } else if (check_map(member, problems)) {
      for (const YamlMember& model : member.value->members) {
        check_tasks(model, problems);
      }
    }
  }
}

}  // namespace

double find_threshold(const std::filesystem::path& file, const std::string& model_prefix,
                      const std::string& task) {
  Problems problems;
  const std::filesystem::path path =
      file.empty() ? data_folder() / "configs/eval/thresholds.yaml" : file;
  const YamlPointer root = read_yaml(path, problems);
  if (root) {
    check_file(root, problems);
  }
  problems.throw_if_any();
  const YamlNode& models = member_named(*root, "models");
  std::vector<const YamlNode*> places = {&member_named(models, model_prefix),
                                         &member_named(*root, "default"), &*root};
  for (const YamlMember& model :
       model_prefix.empty() ? models.members : std::vector<YamlMember>()) {
    places.push_back(&*model.value);
  }
  for (const YamlNode* tasks : places) {
    if (const auto score = member_named(*tasks, task).number()) {
      return *score;
    }
  }
  fail("{} has no score for the task {}{}; add one under 'default'", path.string(), task,
       model_prefix.empty() ? "" : fmt::format(" and the model '{}'", printable(model_prefix)));
}

}  // namespace infersweep::eval
