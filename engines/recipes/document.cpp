#include "recipes/document.hpp"

#include <algorithm>
#include <cctype>

#include "core/strings.hpp"

namespace infersweep::recipes {
namespace {

/// Whether any reader of YAML takes it for text.
bool is_plain_word(const std::string& text) {
  const auto is_harmless = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  };
  return !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0 &&
         std::ranges::all_of(text, is_harmless) &&
         !is_among(to_lower(text), {"true", "false", "yes", "no", "on", "off", "y", "n", "null"});
}

plan::Text in_flow_style(const Value& value) {
  if (value.kind == Value::Kind::text) {
    return is_plain_word(value.text.symbolic()) ? value.text : value.text.in_json_quotes();
  }
  Value shown = value;
  for (Value& item : shown.items) {
    item = {.text = in_flow_style(item)};
  }
  return shown.written();
}

void write_children(const Document& parent, Context& context, const std::string& indent,
                    plan::Text& text) {
  for (const Document& child : parent.children) {
    if (child.kind == Document::Kind::removed && parent.kind == Document::Kind::map) {
      continue;
    }
    text.append(indent);
    if (parent.kind == Document::Kind::list) {
      text.append("-");
    } else {
      const bool is_number = parse_integer(child.key).has_value();
      text.append(is_number ? plan::Text::of(child.key) : in_flow_style(Value::of_text(child.key)));
      text.append(":");
    }
    plan::Text inner;
    write_children(child, context, indent + "  ", inner);
    if (!inner.empty()) {
      text.append("\n").append(inner);
    } else {
      text.append(" ").append(child.write(context));
    }
  }
}

}  // namespace

void Document::merge(const Document& later) {
  if (kind != Document::Kind::map || later.kind != Document::Kind::map) {
    *this = later;
    return;
  }
  for (const Document& child : later.children) {
    const auto earlier = std::ranges::find(children, child.key, &Document::key);
    if (earlier == children.end()) {
      children.push_back(child);
    } else {
      earlier->merge(child);
    }
  }
}

plan::Text Document::write(Context& context) const {
  if (kind == Document::Kind::scalar) {
    return (verbatim.empty() ? in_flow_style(scalar.value(context)) : plan::Text::of(verbatim))
        .append("\n");
  }
  plan::Text text;
  write_children(*this, context, "", text);
  if (!text.empty()) {
    return text;
  }
  if (kind == Document::Kind::removed) {
    return plan::Text::of("null\n");
  }
  return plan::Text::of(kind == Document::Kind::map ? "{}\n" : "[]\n");
}

Document read_document(const YamlNode& node, const std::string& file) {
  using NodeKind = YamlNode::Kind;
  Document document;
  if (node.kind == NodeKind::scalar) {
    document.kind = Document::Kind::scalar;
    document.scalar = Template(node, fmt::format("{}:{}", file, node.line));
    const bool stays = !node.quoted && !contains(node.text, "${") && !contains(node.text, "\n");
    document.verbatim = stays ? node.text : "";
  } else if (node.present()) {
    document.kind = node.kind == NodeKind::map ? Document::Kind::map : Document::Kind::list;
  }
  for (const YamlPointer& item : node.items) {
    document.children.push_back(read_document(*item, file));
  }
  for (const YamlMember& member : node.members) {
    document.children.emplace_back(read_document(*member.value, file)).key = member.key;
  }
  return document;
}

}  // namespace infersweep::recipes
