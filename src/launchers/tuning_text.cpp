#include "launchers/tuning_text.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "launchers/recorded_launch.hpp"
#include "launchers/tuning_draft.hpp"
#include "launchers/yaml_text.hpp"

namespace infersweep::launchers {
namespace {

std::string expression_list(const Words& texts) {
  return "[" + join(to_vector(texts, as_expression), ", ") + "]";
}

std::string one_or_list(const Words& words) {
  return words.size() == 1 ? flow_scalar(words.front()) : flow_list(words);
}

/// Returns the line of a flag, without its indentation.
std::string flag_line(const Setting& flag, const std::string& indent) {
  const std::string& value = flag.value;
  const std::string name = flow_scalar(flag.key.path.front() + (value.starts_with('=') ? "=" : ""));
  if (value.starts_with(group_mark)) {
    const Words repeats = to_vector(
        split_at_marks(value, group_mark),
        [](const std::string& repeat) { return join(split_at_marks(repeat, word_mark), " "); });
    return fmt::format("{}: {{each: {}}}", name,
                       flow_scalar("${" + expression_list(repeats) + "}"));
  }
  const Words words = split_at_marks(value, word_mark);
  if (words.empty()) {
    return name + ": true";
  }
  const bool is_one_word = words.size() == 1 && !words[0].empty();
  return fmt::format("{}: {}", name,
                     is_one_word ? block_scalar(words[0], indent) : flow_list(words));
}

/// The keys within one mapping must stand together, in the order in which each first came.
void write_tree(std::string& text, std::vector<const Setting*> settings, std::size_t depth,
                const std::string& indent) {
  while (!settings.empty()) {
    const Setting& first = *settings.front();
    const std::string& name = first.key.path[depth];
    const auto rest = std::ranges::stable_partition(
        settings, [&](const Setting* each) { return each->key.path[depth] == name; });
    if (first.key.path.size() == depth + 1) {
      text += fmt::format("{}{}: {}\n", indent, flow_scalar(name), first.value);
    } else {
      text += fmt::format("{}{}:\n", indent, flow_scalar(name));
      std::vector<const Setting*> within(settings.begin(), rest.begin());
      std::erase_if(within,
                    [&](const Setting* each) { return each->key.path.size() == depth + 1; });
      write_tree(text, within, depth + 1, indent + "  ");
    }
    settings.erase(settings.begin(), rest.begin());
  }
}

class TuningWriter {
 public:
  explicit TuningWriter(const Script& script) : script_(script), draft_(draft_tuning(script)) {
    for (const Point& point : script.points) {
      if (point.is_probe) {
        continue;
      }
      if (!point.job.eval_only) {
        rows_.push_back(&point);
      }
      if (point.launch) {
        reads_image_name_ = reads_image_name_ || point.launch->reads_image_name;
        for (const auto& [process, names] : point.launch->ports) {
          ports_[process].insert(names.begin(), names.end());
        }
      }
    }
  }

  std::string write(const recipes::TuningSource& source) {
    const Job& job = rows_.front()->job;
    text_ = fmt::format(
        "# This tuning follows {}.\n\nframework: {}\nfor:\n  model-prefix: {}\n  precision: {}\n"
        "  hardware: {}\n  spec-decoding: {}\n  scenario: {}\n\n",
        printable(script_.path, 1000), script_.engine, one_or_list(values_of("model-prefix")),
        flow_scalar(job.setup.precision), flow_scalar(to_lower(hardware_of(job.setup.runner))),
        one_or_list(values_of("spec-decoding")), job.scenario.name());
    write_process(engine_name, "");
    text_ += draft_.processes.empty() ? "" : "\nprocesses:\n";
    for (const auto& [name, when] : draft_.processes) {
      text_ += fmt::format("  {}:\n", name);
      // The recipe has a router that never runs, so even one that always does needs a condition.
      if (!when.empty() || name == router_name) {
        text_ += fmt::format("    when: {}\n", block_scalar(when.empty() ? "true" : when, "    "));
      }
      text_ += name == router_name
                   ? ""
                   : "    gpus: 0\n    sees-all-gpus: true\n    force-loopback: true\n";
      write_process(name, "    ");
    }
    write_history(source);
    return std::move(text_);
  }

 private:
  [[nodiscard]] Words values_of(const std::string& fact) const {
    const auto values = to_set(rows_, [&](const Point* point) { return point->text(fact); });
    return {values.begin(), values.end()};
  }

  void write_process(const std::string& name, const std::string& indent) {
    if (ports_.contains(name)) {
      text_ += fmt::format("{}ports: {}\n", indent,
                           flow_list({ports_[name].begin(), ports_[name].end()}));
    }
    bool has_overrides = false;
    for (const DraftLayer& layer : draft_.layers) {
      if (layer.process != name) {
        continue;
      }
      if (!layer.when.empty()) {
        text_ += std::exchange(has_overrides, true) ? "" : indent + "overrides:\n";
        text_ += fmt::format("{}  - when: {}\n", indent, block_scalar(layer.when, indent + "    "));
      }
      std::map<Section, std::vector<const Setting*>> sections;
      for (const Setting& setting : layer.settings) {
        sections[setting.key.section].push_back(&setting);
      }
      for (const auto& [section, settings] : sections) {
        write_section(section, settings, layer.when.empty() ? indent : indent + "    ");
      }
    }
  }

  void write_section(Section section, const std::vector<const Setting*>& settings,
                     const std::string& indent) {
    constexpr std::array names = {"refuse",    "cannot-run", "inherits", "health-path",
                                  "variables", "setup",      "command",  "environment",
                                  "flags",     "yaml",       "files",    "load"};
    const std::string& value = settings.front()->value;
    const std::string start =
        fmt::format("{}{}:", indent, names.at(static_cast<std::size_t>(section)));
    const std::string inner = indent + "  ";
    if (section == Section::health && value.empty()) {
      text_ += indent + "health-port: true\n";
    } else if (section == Section::inherits) {
      text_ += start + " true\n";
    } else if (section == Section::obstacle) {
      const std::string reason =
          as_template(value) + "; mend the tuning, and delete its 'cannot-run'";
      text_ += fmt::format("{} {}\n", start, block_scalar(reason, indent));
    } else if (section == Section::refuse || section == Section::health) {
      text_ += fmt::format("{} {}\n", start, block_scalar(value, indent));
    } else if (section == Section::command) {
      text_ += fmt::format("{} {}\n", start, flow_list(split_at_marks(value, word_mark)));
    } else if (section == Section::setup) {
      text_ += start + "\n";
      for (const std::string& command : split_at_marks(value, group_mark)) {
        text_ += fmt::format("{}- {}\n", inner, flow_list(split_at_marks(command, word_mark)));
      }
    } else if (section == Section::yaml) {
      text_ += start + "\n";
      write_tree(text_, settings, 0, inner);
    } else {
      text_ += start + "\n";
      for (const Setting* setting : settings) {
        text_ += fmt::format("{}{}\n", inner, line_of(*setting, inner));
      }
    }
  }

  [[nodiscard]] std::string line_of(const Setting& setting, const std::string& indent) const {
    if (setting.key.section == Section::flags) {
      return flag_line(setting, indent);
    }
    std::string value = setting.value;
    if (setting.key.section == Section::variables && value == trusts_seen_models) {
      value = fmt::format("${{model in {} and not pins-revision}}",
                          expression_list(values_of("model")));
    }
    const bool is_switch =
        setting.key.section == Section::load && is_among(value, {"true", "false"});
    return fmt::format("{}: {}", flow_scalar(setting.key.path.front()),
                       is_switch ? value : block_scalar(value, indent));
  }

  void write_history(const recipes::TuningSource& source) {
    if (const std::set<std::string> notes = notes_of(script_); !notes.empty()) {
      text_ += "\nnotes:\n";
      for (const std::string& note : notes) {
        text_ += fmt::format("  - {}\n", block_scalar(note, "  "));
      }
    }
    text_ += fmt::format("\nsource:\n  script: {}\n  date: {}\n  sha256: {}\n",
                         flow_scalar(source.script), source.date, source.hashes.at(source.script));
    text_ += source.hashes.size() > 1 ? "  reads:\n" : "";
    for (const auto& [path, hash] : source.hashes) {
      text_ += path == source.script ? "" : fmt::format("    {}: {}\n", flow_scalar(path), hash);
    }
    write_seen();
  }

  void write_seen() {
    Words facts = {"model",
                   "lengths",
                   "tp",
                   "pp",
                   "ep",
                   "dcp-size",
                   "pcp-size",
                   "dp-attn",
                   "router",
                   "kv-offload-backend",
                   "total-cpu-dram-gb"};
    if (reads_image_name_) {
      facts.emplace_back("image");
    }
    const auto pairs_of = [&](const Point& point, bool varying) {
      Words pairs;
      for (const std::string& fact : facts) {
        if ((values_of(fact).size() > 1) == varying) {
          const std::string text = point.text(fact);
          pairs.push_back(
              fmt::format("{}: {}", fact, fact == "dp-attn" ? text : flow_scalar(text)));
        }
      }
      return pairs;
    };
    text_ += "seen:\n  with:\n";
    for (const std::string& pair : pairs_of(*rows_.front(), false)) {
      text_ += fmt::format("    {}\n", pair);
    }
    std::map<Words, std::set<int>> curves;
    for (const Point* point : rows_) {
      curves[pairs_of(*point, true)].insert(point->job.concurrency);
    }
    text_ += "  points:\n";
    for (const auto& [pairs, concurrencies] : curves) {
      text_ += fmt::format("    - {{{}{}conc: [{}]}}\n", join(pairs, ", "),
                           pairs.empty() ? "" : ", ", fmt::join(concurrencies, ", "));
    }
  }

  const Script& script_;
  TuningDraft draft_;
  std::vector<const Point*> rows_;  ///< These are the points that the configs ask for.
  std::map<std::string, std::set<std::string>> ports_;
  bool reads_image_name_ = false;
  std::string text_;
};

}  // namespace

std::string tuning_text_of(const Script& script, const recipes::TuningSource& source) {
  return TuningWriter(script).write(source);
}

std::set<std::string> notes_of(const Script& script) {
  std::set<std::string> notes;
  for (const Point& point : script.points) {
    if (point.launch && !point.is_probe) {
      notes.insert(point.launch->notes.begin(), point.launch->notes.end());
    }
  }
  return notes;
}

}  // namespace infersweep::launchers
