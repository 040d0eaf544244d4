#include "matrix/axes.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "job/job.hpp"
#include "matrix/config_fields.hpp"
#include "yaml/yaml_reader.hpp"

namespace infersweep::matrix {
namespace {

using Kind = YamlNode::Kind;

YamlPointer scalar_node(std::string text, int line) {
  return std::make_shared<YamlNode>(
      YamlNode{.kind = Kind::scalar, .line = line, .text = std::move(text)});
}

void erase(YamlNode& entry, std::string_view key) {
  std::erase_if(entry.members, [&](const YamlMember& member) { return member.key == key; });
}

void set(YamlNode& entry, const YamlMember& field) {
  erase(entry, field.key);
  entry.members.push_back(field);
}

/// A field is replaced whole, and either form of the scenarios replaces the other.
void set_all(YamlNode& entry, const YamlNode& fields) {
  if (fields["scenarios"].present() || fields["seq-len-configs"].present()) {
    erase(entry, "scenarios");
    erase(entry, "seq-len-configs");
  }
  for (const YamlMember& field : fields.members) {
    set(entry, field);
  }
}

bool has_axes(const YamlNode& entry) {
  const auto is_list = [&](const char* field) { return entry[field].kind == Kind::list; };
  return std::ranges::any_of(axis_names, is_list) || entry["include"].present() ||
         entry["exclude"].present();
}

std::string prefix_of(const YamlNode& entry) {
  const YamlNode& prefix = entry["model-prefix"];
  return prefix.present() ? prefix.text : short_name_of(entry["model"].text);
}

std::string key_of(const YamlNode& entry) {
  const std::string& suffix = entry["key-suffix"].text;
  return fmt::format("{}-{}-{}-{}{}{}", prefix_of(entry), entry["precision"].text,
                     hardware_of(entry["runner"].text), entry["framework"].text,
                     suffix.empty() ? "" : "-", suffix);
}

/// An `include` or `exclude` rule.
struct Rule {
  int line = 0;
  YamlNode selectors{.kind = Kind::map};  ///< Each is a value or a list of them.
  YamlNode settings{.kind = Kind::map};

  /// Where the model is no axis, or the rule names it by its prefix, `model` can be a setting: the
  /// checkpoint for some precision or vendor.
  Rule(const YamlNode& rule, bool may_set_model, bool model_is_axis) : line(rule.line) {
    const bool sets_model = may_set_model && (!model_is_axis || rule["model-prefix"].present());
    for (const YamlMember& field : rule.members) {
      const bool selects = field.key == "model" ? !sets_model
                                                : field.key == "model-prefix" ||
                                                      std::ranges::count(axis_names, field.key) > 0;
      if (!selects || field.value->present()) {
        (selects ? selectors : settings).members.push_back(field);
      }
    }
  }
};

/// One value from each axis, and the fields that come with them.
class Combination {
 public:
  explicit Combination(YamlNode fields) : fields_(std::move(fields)), prefix_(prefix_of(fields_)) {}

  [[nodiscard]] const YamlNode& fields() const { return fields_; }

  [[nodiscard]] const std::string& value_of(std::string_view selector) const {
    return selector == "model-prefix" ? prefix_ : fields_[selector].text;
  }

  [[nodiscard]] bool matches(const Rule& rule) const {
    return std::ranges::all_of(rule.selectors.members, [&](const YamlMember& selector) {
      const std::string& own = value_of(selector.key);
      return selector.value->text == own ||
             std::ranges::any_of(selector.value->items,
                                 [&](const YamlPointer& item) { return item->text == own; });
    });
  }

  /// Rules match the axes' own values, whatever earlier ones have set.
  [[nodiscard]] YamlMember finish(const std::vector<Rule>& inclusions, int line) const {
    YamlNode entry = fields_;
    if (!entry["model-prefix"].present() && !prefix_.empty()) {
      set(entry, {"model-prefix", line, scalar_node(prefix_, line)});
    }
    for (const Rule& rule : inclusions) {
      if (matches(rule)) {
        set_all(entry, rule.settings);
      }
    }
    if (!entry["multinode"].present()) {
      set(entry, {"multinode", line, scalar_node("false", line)});
    }
    std::string key = key_of(entry);
    erase(entry, "key-suffix");
    return {std::move(key), line, std::make_shared<YamlNode>(std::move(entry))};
  }

 private:
  YamlNode fields_;
  std::string prefix_;
};

class Product {
 public:
  Product(const YamlNode& entry, int line, Problems& problems)
      : entry_(entry), line_(line), problems_(problems) {
    erase(entry_, "include");
    erase(entry_, "exclude");
    const bool model_is_axis = entry["model"].kind == Kind::list;
    for (const YamlPointer& rule : entry["exclude"].items) {
      exclusions_.emplace_back(*rule, /*may_set_model=*/false, model_is_axis);
    }
    for (const YamlPointer& rule : entry["include"].items) {
      inclusions_.emplace_back(*rule, /*may_set_model=*/true, model_is_axis);
    }
  }

  std::vector<YamlMember> expand() {
    std::size_t rule_values = 0;
    for (const auto* rules : {&exclusions_, &inclusions_}) {
      for (const Rule& rule : *rules) {
        for (const YamlMember& selector : rule.selectors.members) {
          rule_values += selector.value->extent;
        }
      }
    }
    if (exclusions_.size() + inclusions_.size() > max_axis_rules ||
        rule_values > 10 * max_axis_rules) {
      problems_.add(line_, fmt::format("an entry may have {} rules, which select by {} values",
                                       max_axis_rules, 10 * max_axis_rules));
      return {};
    }
    const std::size_t earlier_problems = problems_.sightings();
    add_product(entry_);
    if (problems_.sightings() > earlier_problems) {
      return {};
    }
    exclude();
    for (const Rule& rule : inclusions_) {
      include(rule);
    }
    if (combinations_.empty()) {
      problems_.add(line_, "the 'exclude' rules leave no combination");
    }
    std::vector<YamlMember> entries;
    if (problems_.sightings() == earlier_problems) {
      for (const Combination& combination : combinations_) {
        entries.push_back(combination.finish(inclusions_, line_));
      }
    }
    return entries;
  }

 private:
  void add_product(const YamlNode& entry) {
    std::size_t count = 1;
    for (const char* axis : axis_names) {
      if (entry[axis].items.size() > max_axis_values) {
        problems_.add(entry.line_of(axis),
                      fmt::format("'{}' has more than {} values", axis, max_axis_values));
        return;
      }
      count = std::min(count * std::max<std::size_t>(entry[axis].items.size(), 1),
                       max_combinations + 1);
    }
    made_ += count;
    if (made_ > max_combinations) {
      problems_.add(line_,
                    fmt::format("the axes make more than {} combinations", max_combinations));
    } else {
      add_from_axis(entry, 0);
    }
  }

  void add_from_axis(const YamlNode& entry, std::size_t axis) {
    if (axis == axis_names.size()) {
      remember(combinations_.emplace_back(entry));
      return;
    }
    const char* name = axis_names.at(axis);
    if (entry[name].kind != Kind::list) {
      add_from_axis(entry, axis + 1);
    }
    for (const YamlPointer& item : entry[name].items) {
      YamlNode chosen = entry;
      if (item->kind == Kind::map) {
        set_all(chosen, *item);
      } else {
        set(chosen, {name, item->line, item});
      }
      add_from_axis(chosen, axis + 1);
    }
  }

  void remember(const Combination& combination) {
    known_["model-prefix"].insert(combination.value_of("model-prefix"));
    for (const char* axis : axis_names) {
      known_[axis].insert(combination.value_of(axis));
    }
  }

  /// A value that no combination has is a slip, which would otherwise pass without a word.
  void check_values(const Rule& rule) {
    for (const YamlMember& selector : rule.selectors.members) {
      const std::set<std::string>& known = known_[selector.key];
      for (const YamlPointer& value : items_or_itself(selector.value)) {
        if (!known.contains(value->text) && !problems_.full()) {
          problems_.add(
              value->line,
              fmt::format("no combination has the '{}' {}{}", selector.key, value->describe(),
                          suggestion(value->text, {known.begin(), known.end()})));
        }
      }
    }
  }

  void exclude() {
    for (const Rule& rule : exclusions_) {
      if (rule.selectors.members.empty()) {
        problems_.add(rule.line, "an exclude rule must name what it excludes");
        continue;
      }
      check_values(rule);
      std::erase_if(combinations_, [&](const Combination& each) { return each.matches(rule); });
    }
  }

  void include(const Rule& rule) {
    if (rule.settings["model"].kind == Kind::list) {
      problems_.add(rule.line, "this rule sets 'model', so that must be one value");
    } else if (std::ranges::any_of(combinations_,
                                   [&](const Combination& each) { return each.matches(rule); })) {
      check_values(rule);
    } else {
      add_product(narrowed_to(rule));
    }
  }

  /// The entry with only the rule's values on each axis that it names. A value that the axis has
  /// already keeps its settings.
  YamlNode narrowed_to(const Rule& rule) {
    YamlNode entry = entry_;
    for (const YamlMember& selector : rule.selectors.members) {
      const bool by_prefix = selector.key == "model-prefix";
      const std::string axis = by_prefix ? "model" : selector.key;
      YamlNode list{.kind = Kind::list, .line = selector.line};
      for (const YamlPointer& value : items_or_itself(selector.value)) {
        const std::size_t earlier = list.items.size();
        for (const YamlPointer& item : items_of(axis)) {
          if (Combination(with_item(axis, item)).value_of(selector.key) == value->text) {
            list.items.push_back(item);
          }
        }
        if (list.items.size() == earlier) {
          list.items.push_back(by_prefix ? new_model(rule, value) : value);
        }
      }
      set(entry, {axis, selector.line, std::make_shared<YamlNode>(std::move(list))});
    }
    return entry;
  }

  [[nodiscard]] std::vector<YamlPointer> items_of(const std::string& axis) const {
    return entry_[axis].present() ? items_or_itself(entry_.find(axis)->value)
                                  : std::vector<YamlPointer>{};
  }

  [[nodiscard]] YamlNode with_item(const std::string& axis, const YamlPointer& item) const {
    YamlNode fields{.kind = Kind::map, .members = {{axis, item->line, item}}};
    if (const YamlMember* prefix = entry_.find("model-prefix")) {
      set(fields, *prefix);
    }
    set_all(fields, *item);
    return fields;
  }

  YamlPointer new_model(const Rule& rule, const YamlPointer& prefix) {
    YamlNode item{.kind = Kind::map, .members = {{"model-prefix", prefix->line, prefix}}};
    if (const YamlMember* model = rule.settings.find("model")) {
      set(item, *model);
    } else {
      const std::set<std::string>& known = known_["model-prefix"];
      problems_.add(
          prefix->line,
          fmt::format("the 'model-prefix' {} is new, so the rule needs a 'model'{}",
                      prefix->describe(), suggestion(prefix->text, {known.begin(), known.end()})));
    }
    return std::make_shared<YamlNode>(std::move(item));
  }

  YamlNode entry_;  ///< Without its rules.
  int line_;
  Problems& problems_;
  std::vector<Rule> exclusions_;
  std::vector<Rule> inclusions_;
  std::vector<Combination> combinations_;
  std::size_t made_ = 0;                                ///< Excluded ones too.
  std::map<std::string, std::set<std::string>> known_;  ///< The values of each selector.
};

bool has_shape(const YamlMember& member, const schema::Shape& shape, Problems& problems) {
  const std::size_t earlier = problems.sightings();
  schema::check(member, shape, problems);
  return problems.sightings() == earlier;
}

}  // namespace

AxisExpander::AxisExpander(const YamlNode& root, Problems& problems)
    : problems_(problems), defaults_(root[defaults_key]) {
  if (defaults_.present()) {
    defaults_are_sound_ = has_shape(*root.find(defaults_key), template_shape(), problems);
  }
}

std::vector<YamlMember> AxisExpander::expand(const YamlMember& entry) {
  if (entry.value->kind != Kind::map || (!defaults_.present() && !has_axes(*entry.value))) {
    return {entry};
  }
  if (values_ > max_yaml_values) {
    return {};
  }
  if (!has_shape(entry, template_shape(), problems_) || !defaults_are_sound_) {
    return {};
  }
  YamlNode merged{.kind = Kind::map, .line = entry.value->line, .members = defaults_.members};
  set_all(merged, *entry.value);
  std::vector<YamlMember> entries;
  std::size_t work = 1;  // Excluded combinations count too, since they had to be made.
  if (has_axes(merged)) {
    entries = Product(merged, entry.line, problems_).expand();
    for (const char* axis : axis_names) {
      work = std::min(work * std::max<std::size_t>(merged[axis].items.size(), 1), max_combinations);
    }
    work *= 10 + (merged["include"].extent + merged["exclude"].extent) / 50;
  } else {
    entries.push_back({entry.key, entry.line, std::make_shared<YamlNode>(merged)});
  }

  values_ += work;
  for (const YamlMember& made : entries) {
    for (const YamlMember& field : made.value->members) {
      values_ += 1 + field.value->extent;
    }
  }
  if (values_ > max_yaml_values) {
    problems_.add(entry.line,
                  fmt::format("the file holds more than {} values, with its axes and defaults "
                              "written out",
                              max_yaml_values));
    return {};
  }
  return entries;
}

}  // namespace infersweep::matrix
