#include "matrix/config_rules.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "http/url.hpp"
#include "job/job.hpp"
#include "matrix/overrides.hpp"

namespace infersweep::matrix::rules {
namespace {

void check_context_parallel(const YamlNode& node, Problems& problems) {
  const auto tp = node["tp"].integer().value_or(0);
  const auto dcp_size = node["dcp-size"].integer().value_or(0);
  if (tp > 0 && dcp_size > 0 && tp % dcp_size != 0) {
    problems.add(node.line_of("dcp-size"),
                 fmt::format("'tp' ({}) must be a multiple of 'dcp-size' ({})", tp, dcp_size));
  }
}

void check_concurrencies(const YamlNode& curve, Problems& problems) {
  const YamlNode& list = curve["conc-list"];
  const YamlNode& start = curve["conc-start"];
  const YamlNode& end = curve["conc-end"];
  const bool has_list = list.kind == YamlNode::Kind::list ? !list.items.empty() : list.present();
  if (has_list && (start.present() || end.present())) {
    problems.add(curve.line_of("conc-list"),
                 "give either 'conc-list' or 'conc-start' and 'conc-end', not both");
  } else if (!has_list && !(start.present() && end.present())) {
    problems.add(curve.line,
                 "a curve needs 'conc-start' and 'conc-end', or a 'conc-list' with values");
  } else if (start.integer() && end.integer() && *start.integer() > *end.integer()) {
    problems.add(curve.line_of("conc-start"),
                 fmt::format("'conc-start' ({}) is above 'conc-end' ({})", start.text, end.text));
  }
}

bool offloads(const YamlNode& curve) {
  return curve["kv-offloading"].text == "dram";
}

bool is_assignment(std::string_view text) {
  const std::string_view name = text.substr(0, text.find('='));
  const auto in_name = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  return !name.empty() && name.size() < text.size() && std::ranges::all_of(name, in_name);
}

std::vector<const YamlNode*> curves_of(const YamlNode& entry) {
  std::vector<const YamlNode*> curves;
  for (const YamlNode* blocks : {&entry["seq-len-configs"], &entry["scenarios"]["fixed-seq-len"],
                                 &entry["scenarios"]["agentic-coding"]}) {
    for (const YamlPointer& block : blocks->items) {
      for (const YamlPointer& curve : (*block)["search-space"].items) {
        curves.push_back(curve.get());
      }
    }
  }
  return curves;
}

bool any_curve_has(const std::vector<const YamlNode*>& curves, std::string_view field) {
  return std::ranges::any_of(curves, [&](auto* curve) { return (*curve)[field].present(); });
}

void check_shared_fields(const YamlNode& entry, Problems& problems) {
  const auto curves = curves_of(entry);
  const bool each_needs_transfer = entry["disagg"].boolean() == true &&
                                   !entry["kv-p2p-transfer"].present() &&
                                   any_curve_has(curves, "kv-p2p-transfer");
  for (const YamlNode* curve : curves) {
    for (const char* field : {"router", "kv-p2p-transfer"}) {
      if (entry[field].present() && (*curve)[field].present()) {
        problems.add(curve->line_of(field),
                     fmt::format("set '{}' on the entry or its curves, not both", field));
      }
    }
    if (each_needs_transfer && !(*curve)["kv-p2p-transfer"].present()) {
      problems.add(curve->line,
                   "this curve needs 'kv-p2p-transfer', as the entry's others have it");
    }
  }
}

void check_url(const YamlNode& entry, Problems& problems) {
  const std::string& url = entry["url"].text;
  if (!(url.starts_with("http://") || url.starts_with("https://")) || !Url::parse(url)) {
    problems.add(entry.line_of("url"), "'url' must be like http://host:8000");
  }
  for (const char* key : {"script", "overrides", "variants"}) {
    if (entry[key].present()) {
      problems.add(entry.line_of(key),
                   fmt::format("nothing is launched for a 'url', so it takes no '{}'", key));
    }
  }
}

}  // namespace

void check_router(const YamlNode& router, Problems& problems) {
  if (router["version"].text.starts_with("image:")) {
    problems.add(router.line_of("version"), "'version' must not begin with 'image:'");
  }
}

void check_worker(const YamlNode& worker, Problems& problems) {
  check_context_parallel(worker, problems);
  for (const YamlPointer& setting : worker["additional-settings"].items) {
    if (!setting->text.empty() && !is_assignment(setting->text)) {
      problems.add(setting->line,
                   "each item of 'additional-settings' must be NAME=value, but it is " +
                       setting->describe());
    }
  }
}

void check_curve(const YamlNode& curve, Problems& problems) {
  check_concurrencies(curve, problems);
  check_context_parallel(curve, problems);
  if (curve["prefill"]["hardware"].present() != curve["decode"]["hardware"].present()) {
    problems.add(curve.line, "set 'hardware' on both 'prefill' and 'decode', or on neither");
  }
  if (offloads(curve) != curve["kv-offload-backend"].present()) {
    problems.add(curve.line_of("kv-offloading"),
                 "'kv-offloading: dram' and 'kv-offload-backend' go together");
  }
  if (curve["offloading"].present() && curve["kv-offloading"].present()) {
    problems.add(curve.line_of("offloading"), "give 'offloading' or 'kv-offloading', not both");
  }
  if (curve["total-cpu-dram-gb"].present() && !offloads(curve)) {
    problems.add(curve.line_of("total-cpu-dram-gb"),
                 "'total-cpu-dram-gb' needs 'kv-offloading: dram'");
  }
}

void check_agentic_block(const YamlNode& block, Problems& problems) {
  const auto& curves = block["search-space"].items;
  if (!block["dram-utilization"].present() &&
      std::ranges::any_of(curves, [](const YamlPointer& curve) {
        return offloads(*curve) && !(*curve)["total-cpu-dram-gb"].present();
      })) {
    problems.add(block.line,
                 "a block with 'kv-offloading: dram' needs 'dram-utilization', unless those curves "
                 "have 'total-cpu-dram-gb'");
  }
}

void check_scenarios(const YamlNode& scenarios, Problems& problems) {
  if (scenarios["fixed-seq-len"].items.empty() && scenarios["agentic-coding"].items.empty()) {
    problems.add(scenarios.line,
                 "'scenarios' needs a block in 'fixed-seq-len' or 'agentic-coding'");
  }
}

void check_entry(const YamlNode& entry, Problems& problems) {
  const YamlNode& framework = entry["framework"];
  const bool needs_no_image = is_among(framework.text, {builtin_framework, "llama.cpp"}) ||
                              entry["url"].present() || entry["script"].present();
  if (entry["url"].present()) {
    check_url(entry, problems);
  }
  const bool variants_have_images = check_variants(entry["variants"], problems);
  if (!entry["image"].present() && !variants_have_images && framework.present() &&
      !needs_no_image) {
    problems.add(entry.line_of("framework"),
                 fmt::format("the framework {} needs an 'image'{}", framework.describe(),
                             suggestion(framework.text, {builtin_framework})));
  }
  if (entry["seq-len-configs"].present() == entry["scenarios"].present()) {
    problems.add(entry.line_of("scenarios"),
                 "an entry needs exactly one of 'scenarios' and 'seq-len-configs'");
  }
  if (entry["scenarios"].present() && entry["disagg"].boolean() == true &&
      entry["multinode"].boolean() == false) {
    problems.add(entry.line_of("disagg"), "'disagg: true' needs 'multinode: true'");
  }
  if (const double length = entry["acceptance-length"].number().value_or(1);
      length > 0 && length < 1) {
    problems.add(entry.line_of("acceptance-length"),
                 "'acceptance-length' counts the target's own token too, so it is at least 1");
  }
  check_shared_fields(entry, problems);
}

void warn_about_entry(const YamlNode& entry, Problems& warnings) {
  if (entry["scenarios"].present() && entry["disagg"].boolean() == true &&
      !entry["kv-p2p-transfer"].present() && !any_curve_has(curves_of(entry), "kv-p2p-transfer")) {
    warnings.add(entry.line_of("disagg"),
                 "'disagg: true' has no 'kv-p2p-transfer', so results will not say how KV moved");
  }
  if (!entry["scenarios"]["agentic-coding"].items.empty() &&
      !entry["runner"].text.starts_with("cluster:") && entry["runner"].text != "cpu") {
    warnings.add(entry.line_of("runner"),
                 "agentic results depend on the host, so 'runner' should be a 'cluster:' label");
  }
}

}  // namespace infersweep::matrix::rules
