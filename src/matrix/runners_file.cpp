#include "matrix/runners_file.hpp"

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "yaml/schema.hpp"

namespace infersweep::matrix {
namespace {

/// In the older form a label may be named `labels`, but it then holds a list.
bool has_sections(const YamlNode& root) {
  return root["labels"].kind == YamlNode::Kind::map || root["hardware"].kind == YamlNode::Kind::map;
}

schema::ShapePointer runners_shape() {
  using namespace schema;
  const ShapePointer labels = dictionary_of(list_of(text()));
  const ShapePointer hardware =
      record("a node's hardware", {required("available-cpu-dram-mib", integer(1, 1LL << 40)),
                                   required("gpus-per-node", integer(1, 1 << 16))});
  const ShapePointer sections =
      record("a runners file",
             {required("labels", labels), optional("hardware", dictionary_of(hardware))});
  return choice_of({labels, sections}, has_sections);
}

}  // namespace

std::vector<std::string_view> Runners::nodes_of(std::string_view label,
                                                std::string_view part) const {
  std::vector<std::string_view> matching;
  if (const auto found = nodes.find(label); found != nodes.end()) {
    for (const std::string& node : found->second) {
      if (contains(node, part)) {
        matching.emplace_back(node);
      }
    }
  }
  return matching;
}

void Runners::require_label(const std::string& label) const {
  if (nodes.contains(label)) {
    return;
  }
  const auto labels = keys_of(nodes);
  const std::string advice = suggestion(label, labels);
  fail("{} has no runner type '{}'{}", file, printable(label),
       advice.empty() ? "; it has " + printable(join(labels, ", "), 600) : advice);
}

std::optional<fs::path> find_runners_file(const fs::path& first_config) {
  for (const fs::path& folder :
       {fs::path("configs"), fs::path(".github/configs"), first_config.parent_path()}) {
    if (is_file(folder / "runners.yaml")) {
      return folder / "runners.yaml";
    }
  }
  return std::nullopt;
}

Runners read_runners(const fs::path& file, Problems& problems) {
  const YamlPointer root = schema::read_checked(file, *runners_shape(), problems);
  if (!root) {
    return {};
  }
  Runners runners{.file = file.string()};
  const bool sectioned = has_sections(*root);
  for (const YamlMember& label : (sectioned ? (*root)["labels"] : *root).members) {
    for (const YamlPointer& node : label.value->items) {
      runners.nodes[label.key].push_back(node->text);
    }
  }
  for (const YamlMember& label : (*root)["hardware"].members) {
    const YamlNode& facts = *label.value;
    runners.hardware[label.key] = {*facts["available-cpu-dram-mib"].integer(),
                                   static_cast<int>(*facts["gpus-per-node"].integer())};
  }
  return runners;
}

}  // namespace infersweep::matrix
