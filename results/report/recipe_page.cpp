#include "report/recipe_page.hpp"

#include <map>
#include <set>

#include <fmt/core.h>

#include "analysis/ranking_output.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "inferencex/result_row.hpp"
#include "report/report_tables.hpp"
#include "samples/facts.hpp"
#include "samples/sample.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::report {
namespace {

using results::escape_markdown;
using results::Facts;
using results::Sample;
using results::Table;

struct Pin {
  const char* title;
  const char* fact;
  bool is_expected;  ///< So that its absence is worth a line.
};

constexpr std::array pins = {Pin{"Model", "model", true},
                             Pin{"What ran instead", "rehearsal", false},
                             Pin{"Model revision", "model_revision", true},
                             Pin{"Image", "image", true},
                             Pin{"Image digest", "image_digest", true},
                             Pin{"Virtual environment", "venv", false},
                             Pin{"Server", "url", false},
                             Pin{"Recipe", "tuning", false},
                             Pin{"srt-slurm recipe", "srt_slurm.recipe", false},
                             Pin{"Recipe fingerprint", "recipe_fingerprint", false},
                             Pin{"Router", "router", false},
                             Pin{"KV transfer", "kv_p2p_transfer", false},
                             Pin{"Host memory for KV", "kv_offload", false},
                             Pin{"Engine version", "engine.version", true},
                             Pin{"Engine commit", "engine.commit", true},
                             Pin{"Parameters by weight format", "engine.weight_formats", false},
                             Pin{"Arithmetic", "engine.arithmetic", false},
                             Pin{"KV cache", "engine.kv_cache_dtype", false},
                             Pin{"Device", "engine.device_name", false},
                             Pin{"Kernels", "engine.kernels", false},
                             Pin{"Threads", "engine.threads", false},
                             Pin{"Driver", "driver", true},
                             Pin{"CPU", "machine.cpu", false},
                             Pin{"System", "machine.os", false},
                             Pin{"infersweep", "infersweep", false},
                             Pin{"infersweep commit", "infersweep_commit", false}};

/// Says also why a fact is absent, where that is known.
Facts pinned_facts(const Sample& sample) {
  Facts facts = results::facts_of(sample);
  const std::string image = facts["image"];
  facts["tuning"] = results::tuning_label(sample);
  facts["rehearsal"] = sample.conditions.rehearsal;
  const bool is_ours = !facts.contains("url") && !facts.contains("launch.launcher.command");
  if (is_ours && facts.contains("infersweep") && !facts.contains("image_digest")) {
    facts["image"] = image.empty() ? "none" : image + " (only a label)";
    facts["image_digest"] = "none: it ran outside any container";
  } else if (const std::size_t mark = image.find("@sha256:"); mark != std::string::npos) {
    facts.try_emplace("image_digest", image.substr(mark + 1));
  }
  if (!facts["rehearsal"].empty()) {
    facts["model_revision"] = "none: a miniature stood in";
  } else if (facts["engine.model"].starts_with('/')) {
    facts.try_emplace("model_revision", "none: it is the folder " + facts["engine.model"]);
  }
  facts["driver"] = trim(facts["engine.driver"] + " " + facts["machine.gpu_driver"]);
  if (facts["engine.device"] == "cpu") {
    facts["driver"] = "none: it ran on the CPU";
  }
  return facts;
}

/// The points of one config in one run.
struct Section {
  std::vector<ReportPoint> points;
  std::vector<const Sample*> failures;
  std::map<std::string, std::set<std::string>> facts;  ///< Each with every value that it has.
  const Sample* first = nullptr;

  void add(const analysis::Repeats& repeats, fit::Catalogue& catalogue) {
    first = first == nullptr || (!first->valid() && repeats.typical().valid()) ? &repeats.typical()
                                                                               : first;
    for (const Sample* sample : repeats.samples) {
      if (!sample->valid()) {
        failures.push_back(sample);
      }
      for (const auto& [name, value] : pinned_facts(*sample)) {
        if (!value.empty()) {
          facts[name].insert(value);
        }
      }
    }
    if (repeats.typical().valid()) {
      ReportPoint& point = points.emplace_back(ReportPoint{analysis::measure(repeats)});
      point.roofline = analysis::roofline_of(point.measurement, catalogue);
    }
  }
};

std::string all_of(const std::set<std::string>& values) {
  return join({values.begin(), values.end()}, "; ");
}

std::string pins_text(const Section& section, const results::Run& run) {
  Table table{{{"What"}, {"Value"}}};
  table.rows.push_back({"Run", fmt::format("{}, started {}", run.name, run.started_at)});
  if (!run.branch.empty() || !run.commit.empty()) {
    table.rows.push_back({"Branch and commit", std::string(trim(run.branch + " " + run.commit))});
  }
  const std::string format = section.first->conditions.quantised_from;
  table.rows.push_back(
      {"Weights", canonical(section.first->point).weights +
                      (format.empty() ? "" : ", quantised at load from " + format)});
  for (const Pin& pin : pins) {
    if (section.facts.contains(pin.fact)) {
      table.rows.push_back({pin.title, all_of(section.facts.at(pin.fact))});
    } else if (pin.is_expected) {
      table.rows.push_back({pin.title, "not recorded"});
    }
  }
  const results::Point point = canonical(section.first->point);
  const char* note = point.is_mock() ? mock_note : rehearsal_note;
  return (point.measures_nothing() ? fmt::format("{}\n\n", note) : "") + render_markdown(table);
}

std::string environment_text(const Section& section) {
  constexpr std::string_view group = "environment.";
  Table table{{{"Variable"}, {"Value"}}};
  for (const auto& [name, values] : section.facts) {
    if (name.starts_with(group) && name != group) {
      table.rows.push_back({name.substr(group.size()), all_of(values)});
    }
  }
  if (!section.facts.contains(std::string(group))) {
    return "What it inherited is not recorded.\n";
  }
  const std::string inherited = table.rows.empty()
                                    ? "None that bears on speed was inherited.\n"
                                    : "These were inherited:\n\n" + render_markdown(table);
  return "The recipe's own variables stand before each command. " + inherited;
}

std::string results_text(const Section& section) {
  Table table = points_table(section.points);
  for (const char* title : {"Model", "HW", "Engine", "Precision"}) {
    table.remove_column(title);
  }
  results::Sheet sheet{table,
                       {"Each figure is the median of the repeats, with their range. Tok/s/device "
                        "counts input and output."}};
  for (const ReportPoint& point : section.points) {
    if (point.roofline && point.roofline->beats_physics) {
      sheet.notes.emplace_back("(!) marks a point that is faster than its hardware allows.");
    }
  }
  if (std::ranges::any_of(section.points, &ReportPoint::has_forced_acceptance)) {
    sheet.notes.emplace_back(forced_acceptance_note);
  }
  for (const Sample* sample : section.failures) {
    sheet.notes.push_back(fmt::format("{}: {}: {}", describe_point(canonical(sample->point)),
                                      name_of(sample->status), sample->reason));
  }
  return render_markdown(sheet);
}

std::string evals_text(const Section& section, const results::Store& store,
                       const results::Run& run) {
  const results::Point point = canonical(section.first->point);
  std::vector<results::Eval> evals = store.evals(run);
  std::erase_if(evals, [&](const results::Eval& eval) {
    const bool is_of_other_config =
        eval.sample_id != 0 &&
        store.samples_with({&eval.sample_id, 1}).at(0).config_key != section.first->config_key;
    return is_of_other_config || point.weights != "real" ||
           std::tie(eval.model, eval.hardware, eval.framework, eval.precision,
                    eval.spec_decoding) != std::tie(point.model_prefix, point.hardware,
                                                    point.framework, point.precision,
                                                    point.topology.spec_decoding);
  });
  return evals.empty() ? "This run has no eval of it.\n" : render_markdown(evals_table(evals));
}

std::string commands_text(const Section& section) {
  std::string text;
  for (const ReportPoint& point : section.points) {
    const Sample& sample = *point.measurement.sample;
    const std::vector<results::CommandLine> commands = results::commands_of(sample);
    if (commands.empty()) {
      continue;
    }
    auto lines = to_vector(commands, [](const results::CommandLine& command) {
      return fmt::format("# {}{}\n{}", safe_file_name(command.title),
                         command.host.empty() ? "" : " on " + safe_file_name(command.host),
                         command.line);
    });
    lines.push_back("# or all of it, from the database\n" + rerun_command(sample));
    const results::Point labels = point.measurement.point();
    const std::string title = fmt::format("{}, {}, concurrency {}", labels.workload.label(),
                                          layout_label(labels), labels.concurrency);
    text += fmt::format("\n#### {}\n\n{}", escape_markdown(title),
                        results::markdown_block(join(lines, "\n"), "sh"));
  }
  return text.empty() ? "\nNone is on record.\n" : text;
}

std::string title_of(const Sample& sample) {
  const results::Point point = canonical(sample.point);
  const std::string spec_decoding = point.topology.spec_decoding;
  return fmt::format("{} in {} on {} with {}{}{}{}", model_label(point), point.precision,
                     hardware_label(point), point.framework,
                     spec_decoding == "none" ? "" : " and " + spec_decoding,
                     sample.config_key.empty() ? "" : ": " + sample.config_key,
                     point.variant.empty() ? "" : " [" + point.variant + "]");
}

/// Ranks each curve's variants, and takes all but the winner's out of `samples`.
std::string choose_winners(std::vector<Sample>& samples, const std::optional<results::Slo>& slo) {
  std::vector<analysis::Ranking> rankings = analysis::rank_variants(samples, slo);
  std::erase_if(rankings, [](const auto& ranking) {
    return ranking.standings.size() < 2 ||
           canonical(ranking.standings.front().samples.front()->point).measures_nothing();
  });
  if (rankings.empty()) {
    return "";
  }
  std::set<std::int64_t> losers;
  for (const analysis::Ranking& ranking : rankings) {
    for (const analysis::Standing& standing : ranking.standings) {
      for (const Sample* sample : standing.samples) {
        if (standing.verdict != analysis::Placing::best) {
          losers.insert(sample->id);
        }
      }
    }
  }
  std::string text =
      fmt::format("\n## Variants\n\nThe best of each curve is written up below.\n\n{}",
                  render_markdown(analysis::rankings_sheet(rankings)));
  std::erase_if(samples, [&](const Sample& sample) { return losers.contains(sample.id); });
  return text;
}

}  // namespace

std::string recipe_page(const results::Store& store, std::vector<Sample> samples,
                        const std::optional<results::Slo>& slo, fit::Catalogue& catalogue) {
  for (Sample& sample : samples) {
    sample =
        results::without_secrets(std::move(sample));  // An earlier release may have missed one.
  }
  std::string page = "# How these results were made\n" + choose_winners(samples, slo);
  std::map<std::array<std::string, 3>, Section> sections;
  for (const analysis::Repeats& repeats : analysis::repeats_of(samples)) {
    const Sample& sample = repeats.typical();
    sections[{title_of(sample), results::launch_label(sample), sample.run}].add(repeats, catalogue);
  }
  for (const auto& [names, section] : sections) {
    const results::Run run = store.run(section.first->run);
    page += fmt::format(
        "\n## {}\n\n{}\n### Results\n\n{}\n### Accuracy\n\n{}\n### Environment\n\n{}\n### "
        "Commands\n{}",
        escape_markdown(names.front()), pins_text(section, run), results_text(section),
        evals_text(section, store, run), environment_text(section), commands_text(section));
  }
  return page;
}

}  // namespace infersweep::report
