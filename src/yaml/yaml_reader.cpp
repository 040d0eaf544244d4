#include "yaml/yaml_reader.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "yaml/yaml_events.hpp"

namespace infersweep {
namespace {

/// Finds numbers such as 1,024 in one list, which YAML takes for two items. In [64,128] they are
/// two, so a comma counts as a thousands separator only if a zero follows it, or if the list's
/// other commas have spaces.
class ThousandsCheck {
 public:
  void add_item(const YamlEvent& scalar);
  void report(Problems& problems) const;

 private:
  std::string previous_;  ///< The last item if it could begin such a number, and otherwise empty.
  std::size_t previous_end_ = 0;
  bool has_spaced_comma_ = false;
  bool has_other_tight_comma_ = false;
  std::string suspect_;
  int suspect_line_ = 0;
  bool is_certain_ = false;
};

void ThousandsCheck::add_item(const YamlEvent& scalar) {
  const std::string_view text = scalar.text;
  const bool is_group = !scalar.quoted && !text.empty() && text.size() <= 3 &&
                        text.find_first_not_of("0123456789") == std::string_view::npos;
  if (scalar.start != previous_end_ + 1) {
    has_spaced_comma_ = has_spaced_comma_ || previous_end_ > 0;
  } else if (previous_.empty() || !is_group || text.size() < 3) {
    has_other_tight_comma_ = true;
  } else if (!is_certain_) {
    suspect_ = fmt::format("{},{}", previous_, text);
    suspect_line_ = scalar.line;
    is_certain_ = text.starts_with('0');
  }
  previous_ = is_group ? text : "";
  previous_end_ = scalar.end;
}

void ThousandsCheck::report(Problems& problems) const {
  if (is_certain_ || (!suspect_.empty() && has_spaced_comma_ && !has_other_tight_comma_)) {
    problems.add(suspect_line_,
                 fmt::format("in a list, {} is two numbers; write {} for one, or put a space after "
                             "the comma for two",
                             suspect_, replace_all(suspect_, ",", "")));
  }
}

using Kind = YamlNode::Kind;

/// Builds the tree from the parser's events. libyaml's own tree does not notice repeated keys or
/// apply merge keys, and has no limits.
class TreeBuilder {
 public:
  TreeBuilder(Problems& problems, Problems* repeats) : problems_(problems), repeats_(repeats) {}

  [[nodiscard]] YamlPointer root() const { return root_; }

  void receive(const YamlEvent& event) {
    if (open_.empty() && root_ && event.kind != YamlEvent::Kind::null) {
      throw YamlError{event.line, "a second document starts here; a file may hold only one"};
    }
    switch (event.kind) {
      case YamlEvent::Kind::null:
        place_scalar(Kind::null, event);
        break;
      case YamlEvent::Kind::scalar:
        place_scalar(Kind::scalar, event);
        break;
      case YamlEvent::Kind::alias:
        place_alias(event);
        break;
      case YamlEvent::Kind::list_start:
        open(Kind::list, event);
        break;
      case YamlEvent::Kind::map_start:
        open(Kind::map, event);
        break;
      case YamlEvent::Kind::end:
        close();
        break;
    }
  }

 private:
  /// A finished node and its extent with aliases written out.
  struct Value {
    YamlPointer node;
    std::size_t values = 1;
    std::size_t depth = 0;
    bool defines_anchor = false;  ///< On itself, or anywhere within.
  };

  /// A list or map whose end has not come yet.
  struct Collection {
    std::shared_ptr<YamlNode> node;
    std::string anchor;
    std::size_t values = 1;
    std::size_t depth = 1;
    YamlPointer key;                                 ///< Set between a key and its value.
    std::unordered_map<std::string, int> key_lines;  ///< It has the keys written in this map.
    std::vector<YamlPointer> merged;
    bool holds_anchor = false;
    ThousandsCheck thousands;
  };

  static std::shared_ptr<YamlNode> make_node(Kind kind, const YamlEvent& event) {
    return std::make_shared<YamlNode>(YamlNode{
        .kind = kind, .line = event.line, .quoted = event.quoted, .text = std::string(event.text)});
  }

  void count(std::size_t values, int line) {
    total_values_ += values;
    if (total_values_ > max_yaml_values) {
      throw YamlError{
          line, fmt::format("the file holds more than {} values, with its aliases written out",
                            max_yaml_values)};
    }
  }

  void check_depth(std::size_t added, int line) const {
    if (open_.size() + added > max_yaml_depth) {
      throw YamlError{line, fmt::format("values are nested over {} deep", max_yaml_depth)};
    }
  }

  void place_scalar(Kind kind, const YamlEvent& event) {
    // A long text counts for more, since each use of it may be copied.
    const Value value{.node = make_node(kind, event),
                      .values = 1 + event.text.size() / 64,
                      .defines_anchor = !event.anchor.empty()};
    if (!open_.empty() && open_.back().node->kind == Kind::list) {
      open_.back().thousands.add_item(event);
    }
    count(value.values, event.line);
    remember(value, event.anchor, event.line);
    attach(value);
  }

  void place_alias(const YamlEvent& event) {
    const auto target = anchors_.find(std::string(event.anchor));
    if (target == anchors_.end()) {
      throw YamlError{event.line, fmt::format("no anchor '&{}' comes before this alias",
                                              printable(event.anchor, 60))};
    }
    if (!target->second.node) {
      throw YamlError{event.line, "this alias refers to a value that contains it"};
    }
    count(target->second.values, event.line);
    check_depth(target->second.depth, event.line);
    attach(target->second);
  }

  void open(Kind kind, const YamlEvent& event) {
    check_depth(1, event.line);
    count(1, event.line);
    remember({}, event.anchor, event.line);
    open_.push_back({.node = make_node(kind, event), .anchor = std::string(event.anchor)});
  }

  void close() {
    Collection collection = std::move(open_.back());
    open_.pop_back();
    apply_merges(collection);
    collection.thousands.report(problems_);
    collection.node->extent = static_cast<int>(collection.values);
    const Value value{collection.node, collection.values, collection.depth,
                      collection.holds_anchor || !collection.anchor.empty()};
    remember(value, collection.anchor, collection.node->line);
    attach(value);
  }

  void remember(const Value& value, std::string_view anchor, int line) {
    if (!anchor.empty()) {
      count(1, line);
      anchors_[std::string(anchor)] = {value.node, value.values, value.depth};
    }
  }

  void attach(const Value& value) {
    if (open_.empty()) {
      root_ = value.node->present() ? value.node : root_;
      return;
    }
    Collection& parent = open_.back();
    parent.values += value.values;
    parent.holds_anchor = parent.holds_anchor || value.defines_anchor;
    parent.depth = std::max(parent.depth, value.depth + 1);
    if (parent.node->kind == Kind::list) {
      parent.node->items.push_back(value.node);
    } else if (!parent.key) {
      parent.key = value.node;
    } else {
      if (!only_holds_anchors(*parent.key, value)) {
        add_member(parent, *parent.key, value.node);
      }
      parent.key.reset();
    }
  }

  /// GitLab's files keep their anchors under top-level keys such as .base, and Compose's under
  /// x-base. Without an anchor, such a key is an ordinary one.
  [[nodiscard]] bool only_holds_anchors(const YamlNode& key, const Value& value) const {
    return open_.size() == 1 && value.defines_anchor &&
           (key.text.starts_with('.') || key.text.starts_with("x-"));
  }

  void add_member(Collection& map, const YamlNode& key, const YamlPointer& value) {
    if (key.kind != Kind::scalar) {
      problems_.add(key.line, "a key must be text, but this one is " + key.describe());
      return;
    }
    if (key.text == "<<" && !key.quoted) {
      const auto& sources = value->kind == Kind::list ? value->items : std::vector{value};
      for (const YamlPointer& source : sources) {
        if (source->kind != Kind::map) {
          problems_.add(key.line, "'<<' merges maps, but this is " + source->describe());
        }
        map.merged.push_back(source);
      }
      return;
    }
    const auto [first, is_new] = map.key_lines.emplace(key.text, key.line);
    if (!is_new) {
      (repeats_ == nullptr ? problems_ : *repeats_)
          .add(key.line, fmt::format("the key {} is repeated; it is first on line {}",
                                     key.describe(), first->second));
      if (repeats_ != nullptr && !repeats_->full()) {
        *std::ranges::find(map.node->members, key.text, &YamlMember::key) = {key.text, key.line,
                                                                             value};
      } else if (repeats_ != nullptr) {
        throw YamlError{key.line, "too many keys are repeated"};
      }
      return;
    }
    map.node->members.push_back({key.text, key.line, value});
  }

  /// A map's own keys win over merged ones, and an earlier source over a later.
  static void apply_merges(Collection& map) {
    std::vector<YamlMember> inherited;
    for (const YamlPointer& source : map.merged) {
      for (const YamlMember& member : source->members) {
        if (map.key_lines.emplace(member.key, member.line).second) {
          inherited.push_back(member);
        }
      }
    }
    map.node->members.insert(map.node->members.begin(), inherited.begin(), inherited.end());
  }

  Problems& problems_;
  Problems* repeats_;
  std::vector<Collection> open_;
  std::unordered_map<std::string, Value> anchors_;  ///< With no node while the value is open.
  YamlPointer root_;
  std::size_t total_values_ = 0;
};

}  // namespace

YamlPointer read_yaml(const std::filesystem::path& path, Problems& problems, Problems* repeats) {
  problems.enter_file(path.string());
  std::string bytes;
  try {
    bytes = read_head(path, max_yaml_bytes);
  } catch (const Error& error) {
    problems.add_located(error.what());
    return nullptr;
  }
  return read_yaml_text(std::move(bytes), problems, repeats);
}

YamlPointer read_yaml_text(std::string bytes, Problems& problems, Problems* repeats) {
  if (bytes.size() > max_yaml_bytes) {
    const auto lines = std::count(bytes.begin(), bytes.begin() + max_yaml_bytes, '\n');
    problems.add(static_cast<int>(lines) + 1,
                 "the file passes its limit of " + format_bytes(max_yaml_bytes) + " here");
    return nullptr;
  }
  TreeBuilder builder(problems, repeats);
  try {
    parse_yaml(decode_text_file(std::move(bytes)),
               [&](const YamlEvent& event) { builder.receive(event); });
  } catch (const YamlError& error) {
    problems.add(error.line, error.message);
    return nullptr;
  }
  if (!builder.root()) {
    problems.add(1, "the file is empty");
  }
  return builder.root();
}

}  // namespace infersweep
