#include "eval/thresholds.hpp"

#include "base/error.hpp"
#include "base/machine.hpp"
#include "base/utf8.hpp"
#include "matrix/yaml_reader.hpp"

namespace infersweep::eval {
namespace {

using matrix::YamlMember;
using matrix::YamlNode;

constexpr double last_resort = 0.85;

bool check_map(const YamlMember& member, matrix::Problems& problems) {
  if (member.value->present() && member.value->kind != YamlNode::Kind::map) {
    problems.add(member.line, fmt::format("'{}' must be a map, but it is {}", printable(member.key),
                                          member.value->describe()));
  }
  return member.value->kind == YamlNode::Kind::map;
}

void check_score(const YamlMember& task, matrix::Problems& problems) {
  if (const double score = task.value->number().value_or(-1); !(score >= 0 && score <= 1)) {
    problems.add(task.line, fmt::format("'{}' must be a score from 0 to 1, but it is {}",
                                        printable(task.key), task.value->describe()));
  }
}

void check_tasks(const YamlMember& tasks, matrix::Problems& problems) {
  if (check_map(tasks, problems)) {
    for (const YamlMember& task : tasks.value->members) {
      check_score(task, problems);
    }
  }
}

void check_file(const matrix::YamlPointer& root, matrix::Problems& problems) {
  check_map({"the file", root->line, root}, problems);
  for (const YamlMember& member : root->members) {
    if (member.key == "default") {
      check_tasks(member, problems);
    } else if (member.key != "models") {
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
  matrix::Problems problems;
  const matrix::YamlPointer root = matrix::read_yaml(
      file.empty() ? data_folder() / "configs/eval/thresholds.yaml" : file, problems);
  if (root) {
    check_file(root, problems);
  }
  problems.throw_if_any();
  for (const YamlNode* tasks : {&(*root)["models"][model_prefix], &(*root)["default"], &*root}) {
    if (const auto score = (*tasks)[task].number()) {
      return *score;
    }
  }
  return last_resort;
}

}  // namespace infersweep::eval
