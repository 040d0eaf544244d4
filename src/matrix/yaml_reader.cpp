#include "matrix/yaml_reader.hpp"

#include <algorithm>
#include <sstream>
#include <unordered_map>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"

namespace infersweep::matrix {
namespace {

using Kind = YamlNode::Kind;

/// Some malformed input makes yaml-cpp report empty documents for ever.
constexpr int max_empty_documents = 16;

/// Builds the tree from the parser's events. yaml-cpp's own tree keeps the last of two equal keys
/// without a word, does not apply merge keys, and has no limits.
class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(Problems& problems) : problems_(problems) {}

  [[nodiscard]] YamlPointer root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    anchors_.clear();
    if (++documents_ > max_empty_documents) {
      throw YAML::ParserException(mark, "this is not valid YAML");
    }
  }

  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    place({.node = make_node(Kind::null, mark)}, anchor, mark);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    auto node = make_node(Kind::scalar, mark);
    node->text = value;
    node->quoted = tag != "?";
    if (!is_valid_utf8(value)) {
      problems_.add(node->line, node->describe() + " is not UTF-8; save the file as UTF-8");
    }
    // A long text counts for more, since each use of it may be copied.
    place({.node = node, .values = 1 + value.size() / 64}, anchor, mark);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto target = anchors_.find(anchor);
    if (target == anchors_.end()) {
      throw YAML::ParserException(mark, "this alias refers to a value that contains it");
    }
    count(target->second.values, mark);
    attach(target->second, mark);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::list, mark, anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::map, mark, anchor);
  }

  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  /// A finished node and its extent with aliases written out.
  struct Value {
    YamlPointer node;
    std::size_t values = 1;
    std::size_t depth = 0;
  };

  /// A list or map whose end has not come yet.
  struct Collection {
    std::shared_ptr<YamlNode> node;
    YAML::Mark mark;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::size_t values = 1;
    std::size_t depth = 1;
    YamlPointer key;                                 ///< Set between a key and its value.
    std::unordered_map<std::string, int> key_lines;  ///< Of the keys written in this map.
    std::vector<YamlPointer> merged;
  };

  static std::shared_ptr<YamlNode> make_node(Kind kind, const YAML::Mark& mark) {
    auto node = std::make_shared<YamlNode>();
    node->kind = kind;
    node->line = mark.line + 1;
    return node;
  }

  void count(std::size_t values, const YAML::Mark& mark) {
    total_values_ += values;
    if (total_values_ > max_yaml_values) {
      throw YAML::ParserException(
          mark, fmt::format("the file holds more than {} values, with its aliases written out",
                            max_yaml_values));
    }
  }

  void check_depth(std::size_t added, const YAML::Mark& mark) const {
    if (open_.size() + added > max_yaml_depth) {
      throw YAML::ParserException(mark,
                                  fmt::format("values are nested over {} deep", max_yaml_depth));
    }
  }

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    check_depth(1, mark);
    count(1, mark);
    open_.push_back({.node = make_node(kind, mark), .mark = mark, .anchor = anchor});
  }

  void close() {
    Collection collection = std::move(open_.back());
    open_.pop_back();
    apply_merges(collection);
    const Value value{collection.node, collection.values, collection.depth};
    remember(value, collection.anchor);
    attach(value, collection.mark);
  }

  void place(const Value& value, YAML::anchor_t anchor, const YAML::Mark& mark) {
    count(value.values, mark);
    remember(value, anchor);
    attach(value, mark);
  }

  void remember(const Value& value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      anchors_[anchor] = value;
    }
  }

  void attach(const Value& value, const YAML::Mark& mark) {
    check_depth(value.depth, mark);
    if (open_.empty()) {
      set_root(value.node, mark);
      return;
    }
    Collection& parent = open_.back();
    parent.values += value.values;
    parent.depth = std::max(parent.depth, value.depth + 1);
    if (parent.node->kind == Kind::list) {
      parent.node->items.push_back(value.node);
    } else if (!parent.key) {
      parent.key = value.node;
    } else {
      add_member(parent, *parent.key, value.node);
      parent.key.reset();
    }
  }

  void set_root(const YamlPointer& node, const YAML::Mark& mark) {
    if (!node->present()) {
      return;
    }
    if (root_) {
      throw YAML::ParserException(mark, "a second document starts here; a file may hold only one");
    }
    root_ = node;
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
      problems_.add(key.line, fmt::format("the key {} is repeated; it is first on line {}",
                                          key.describe(), first->second));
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
  std::vector<Collection> open_;
  std::unordered_map<YAML::anchor_t, Value> anchors_;
  YamlPointer root_;
  std::size_t total_values_ = 0;
  int documents_ = 0;
};

bool is_wide_encoding(std::string_view text) {
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
         contains(text.substr(0, 2), {"\0", 1});
}

bool no_break_space_follows_key(std::string_view line) {
  const std::size_t colon = line.find_first_of(":#\"'");
  return colon != std::string_view::npos && line.substr(colon).starts_with(":\u00A0");
}

/// Mends what is sound but trips yaml-cpp: lone carriage returns, and tabs on lines with no
/// content. Returns nothing, having added a problem, for what it would misread or explain badly.
std::optional<std::string> prepare_lines(std::string_view original, Problems& problems) {
  const std::string text = replace_all(replace_all(original, "\r\n", "\n"), "\r", "\n");
  std::string prepared;
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    prepared += number++ == 0 ? "" : "\n";
    const std::size_t content = line.find_first_not_of(" \t");
    if (content == std::string_view::npos || line[content] == '#') {
      prepared += replace_all(line, "\t", " ");
      continue;
    }
    const char* problem = nullptr;
    if (contains(line, {"\0", 1})) {
      problem = "this line holds a zero byte; the file is not text";
    } else if (contains(line.substr(0, content), "\t")) {
      problem = "this line is indented with a tab; YAML needs spaces";
    } else if (line.substr(content).starts_with("\u00A0")) {
      problem = "this line is indented with a no-break space; YAML needs ordinary spaces";
    } else if (no_break_space_follows_key(line)) {
      problem = "a no-break space follows this key's colon; YAML needs an ordinary space";
    } else if (line.starts_with("```")) {
      problem = "this line is a Markdown code fence, not YAML; remove it";
    } else if (line.starts_with("<<<<<<< ")) {
      problem = "a merge conflict starts here";
    }
    if (problem != nullptr) {
      problems.add(number, problem);
      return std::nullopt;
    }
    prepared += line;
  }
  return prepared;
}

YamlPointer parse(const std::string& original, Problems& problems) {
  // yaml-cpp decodes UTF-16 and UTF-32 itself.
  const auto text = is_wide_encoding(original) ? original : prepare_lines(original, problems);
  if (!text) {
    return nullptr;
  }
  std::istringstream input(*text);
  TreeBuilder builder(problems);
  try {
    YAML::Parser parser(input);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    problems.add(error.mark.line + 1, printable(error.msg));
    return nullptr;
  }
  if (!builder.root()) {
    problems.add(0, "the file is empty");
  }
  return builder.root();
}

}  // namespace

YamlPointer read_yaml(const std::filesystem::path& path, Problems& problems) {
  problems.enter_file(path.string());
  try {
    return parse(read_file(path, max_yaml_bytes), problems);
  } catch (const Error& error) {
    problems.add_located(error.what());
    return nullptr;
  }
}

}  // namespace infersweep::matrix
