#include "text/content_parts.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace infersweep::text {
namespace {

using jinja::Node;
using jinja::Syntax;

void collect_nodes(const Node& node, Syntax syntax, std::vector<const Node*>& found) {
  if (node.syntax == syntax) {
    found.push_back(&node);
  }
  for (const Node& child : node.children) {
    collect_nodes(child, syntax, found);
  }
}

/// Returns the expression beneath any filters, tests and slices.
const Node& origin_of(const Node& node) {
  const Node* origin = &node;
  while (origin->syntax == Syntax::filter || origin->syntax == Syntax::test ||
         origin->syntax == Syntax::slice) {
    origin = &origin->children.front();
  }
  return *origin;
}

std::string_view variable_name(const Node& node) {
  return node.syntax == Syntax::variable ? std::string_view(node.name) : "";
}

bool reads_content(const Node& node) {
  if (node.syntax == Syntax::subscript) {
    const jinja::Value& key = node.children[1].value;
    return key.is(jinja::Kind::string) && key.text() == "content";
  }
  return node.syntax == Syntax::attribute && node.name == "content";
}

/// Returns "messages", and every variable that is set to some of those.
std::set<std::string_view> names_of_conversation(const Node& root) {
  std::vector<const Node*> assignments;
  collect_nodes(root, Syntax::assignment, assignments);
  std::multimap<std::string_view, std::string_view> copies;
  for (const Node* assignment : assignments) {
    copies.emplace(variable_name(origin_of(assignment->children[1])),
                   variable_name(assignment->children[0]));
  }
  std::set<std::string_view> names;
  for (std::vector<std::string_view> waiting = {"messages"}; !waiting.empty();) {
    const std::string_view name = waiting.back();
    waiting.pop_back();
    if (!name.empty() && names.insert(name).second) {
      const auto [first, last] = copies.equal_range(name);
      std::for_each(first, last, [&](const auto& copy) { waiting.push_back(copy.second); });
    }
  }
  return names;
}

}  // namespace

bool loops_over_content(const Node& root) {
  const std::set<std::string_view> conversations = names_of_conversation(root);
  std::vector<const Node*> loops;
  collect_nodes(root, Syntax::loop, loops);
  std::set<std::string_view> messages;
  for (const Node* loop : loops) {
    if (conversations.contains(variable_name(origin_of(loop->children[1])))) {
      messages.insert(variable_name(loop->children[0]));
    }
  }
  messages.erase("");
  return std::ranges::any_of(loops, [&](const Node* loop) {
    const Node& source = origin_of(loop->children[1]);
    return variable_name(loop->children[1]) == "content" ||
           (reads_content(source) && messages.contains(variable_name(source.children[0])));
  });
}

}  // namespace infersweep::text
