#include "srt/selector.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::srt {
namespace {

using NodeKind = YamlNode::Kind;

constexpr std::string_view zip_prefix = "zip_override_";

bool is_variant(const std::string& key) {
  return key.starts_with("override_") || key.starts_with(zip_prefix);
}

/// Mappings merge key by key. Anything else replaces what was there, and null removes it.
YamlPointer merged(const YamlPointer& base, const YamlPointer& change) {
  if (base->kind != NodeKind::map || change->kind != NodeKind::map) {
    return change;
  }
  YamlNode result = *base;
  for (const YamlMember& member : change->members) {
    const auto earlier = std::ranges::find(result.members, member.key, &YamlMember::key);
    if (!member.value->present()) {
      std::erase_if(result.members, [&](const YamlMember& each) { return each.key == member.key; });
    } else if (earlier == result.members.end()) {
      result.members.push_back(member);
    } else {
      *earlier = {member.key, member.line, merged(earlier->value, member.value)};
    }
  }
  return std::make_shared<YamlNode>(std::move(result));
}

void add_list_lengths(const YamlNode& node, std::set<std::size_t>& lengths) {
  if (node.kind == NodeKind::list) {
    lengths.insert(node.items.size());
  }
  for (const YamlMember& member : node.members) {
    add_list_lengths(*member.value, lengths);
  }
}

/// Replaces each list by its item of that index. A list of one item serves any index.
YamlPointer slice_of(const YamlPointer& node, std::size_t index) {
  if (node->kind == NodeKind::list) {
    return node->items.at(node->items.size() == 1 ? 0 : index);
  }
  YamlNode slice = *node;
  for (YamlMember& member : slice.members) {
    member.value = slice_of(member.value, index);
  }
  return std::make_shared<YamlNode>(std::move(slice));
}

YamlPointer select_from_zip(const YamlMember& variant, std::string_view brackets,
                            Problems& problems) {
  std::set<std::size_t> lengths = {1};
  add_list_lengths(*variant.value, lengths);
  if (lengths.size() > 2 || lengths.contains(0)) {
    problems.add(variant.line,
                 fmt::format("the lists of '{}' must be equally long, or have one item",
                             printable(variant.key)));
    return nullptr;
  }
  const std::size_t count = *lengths.rbegin();
  const std::int64_t index =
      brackets.ends_with(']') ? parse_integer(brackets.substr(1, brackets.size() - 2)).value_or(-1)
                              : -1;
  if (index < 0 || index >= static_cast<std::int64_t>(count)) {
    problems.add(variant.line,
                 fmt::format("'{}' has {}, so its selector must end in an index from [0] to [{}]",
                             printable(variant.key), count_of(count, "recipe"), count - 1));
    return nullptr;
  }
  return slice_of(variant.value, index);
}

}  // namespace

YamlPointer select_recipe(const YamlPointer& root, const std::string& selector,
                          Problems& problems) {
  const YamlMember* base = root->find("base");
  if (base == nullptr) {
    if (!selector.empty()) {
      problems.add(
          root->line,
          fmt::format("there is no '{}' to select, since the file has no 'base' and variants",
                      printable(selector)));
    }
    return selector.empty() ? root : nullptr;
  }
  std::vector<std::string> names;
  for (const YamlMember& member : root->members) {
    if (member.key == "base" || is_variant(member.key)) {
      names.push_back(member.key);
    } else {
      problems.add(member.line, fmt::format("unknown key '{}'; beside 'base' there can be only "
                                            "override_NAME and zip_override_NAME",
                                            printable(member.key)));
    }
  }
  const bool is_zip = selector.starts_with(zip_prefix);
  const std::string name = selector.substr(0, is_zip ? selector.find('[') : std::string::npos);
  const YamlMember* variant = root->find(name);
  if (variant == nullptr) {
    problems.add(
        base->line,
        fmt::format("{}; the file has {}",
                    selector.empty() ? "CONFIG_FILE needs a selector after a colon"
                                     : fmt::format("there is no variant '{}'{}", printable(name),
                                                   suggestion(name, names)),
                    printable(join(names, ", "), 400)));
    return nullptr;
  }
  if (variant == base || !variant->value->present()) {
    return base->value;
  }
  const YamlPointer change =
      is_zip ? select_from_zip(*variant, selector.substr(name.size()), problems) : variant->value;
  return change == nullptr ? nullptr : merged(base->value, change);
}

}  // namespace infersweep::srt
