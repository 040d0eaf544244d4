#include "job/scenario.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "json/json.hpp"

namespace infersweep {

std::string Lengths::tag() const {
  if (output == 1024 && (input == 1024 || input == 8192)) {
    return fmt::format("{}k1k", input / 1024);
  }
  return fmt::format("{}_{}", input, output);
}

const char* Scenario::name() const {
  return is_agentic() ? "agentic-coding" : "fixed-seq-len";
}

std::string Trait::text() const {
  const JsonField value = JsonField::parse(json, "a workload");
  return value.is_string() ? value.string() : value.text();
}

const Trait* Workload::find(std::string_view name) const {
  const auto found = std::ranges::find(traits, name, &Trait::name);
  return found == traits.end() ? nullptr : &*found;
}

std::string Workload::range_ratio_text() const {
  const std::string ratio = fmt::format("{}", range_ratio);
  return ratio.find_first_of(".e") == std::string::npos ? ratio + ".0" : ratio;
}

std::string Workload::label() const {
  const Lengths& lengths = scenario.lengths;
  std::string text =
      scenario.is_agentic() ? scenario.tag() : fmt::format("{}/{}", lengths.input, lengths.output);
  if (!why_skipped().empty()) {
    return text + " (skipped)";
  }
  if (range_ratio != usual_range_ratio) {
    text += " range_ratio=" + range_ratio_text();
  }
  for (const Trait& trait : canonical().traits) {
    text += fmt::format(" {}={}", trait.name, trait.text());
  }
  return text;
}

void Workload::mark_skipped(const std::string& reason) {
  traits = {{"skipped", to_text(reason)}};
}

std::string Workload::why_skipped() const {
  const Trait* reason = find("skipped");
  return reason == nullptr ? "" : reason->text();
}

Workload Workload::canonical() const {
  Workload sorted = *this;
  std::ranges::sort(sorted.traits, {}, &Trait::name);
  for (Trait& trait : sorted.traits) {
    trait.json = JsonField::parse(trait.json, "a workload").text();
  }
  return sorted;
}

}  // namespace infersweep
