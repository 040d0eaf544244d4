#include "job/job.hpp"

#include <fmt/core.h>

#include "core/strings.hpp"

namespace infersweep {

std::string hardware_of(std::string_view label) {
  constexpr std::string_view cluster = "cluster:";
  label.remove_prefix(label.starts_with(cluster) ? cluster.size() : 0);
  return std::string(label.substr(0, label.find_first_of("-_")));
}

std::string short_name_of(std::string_view model) {
  const std::string_view name = model.substr(0, model.find_last_not_of('/') + 1);
  return to_lower(name.substr(name.rfind('/') + 1));
}

std::string Acceptance::label() const {
  if (kind == Kind::given) {
    return fmt::format("{}", length);
  }
  return kind == Kind::table ? "table" : "real";
}

std::optional<Acceptance> Acceptance::parse(std::string_view label) {
  constexpr double longest = 65;  // A step drafts at most 64 tokens.
  if (label == "real" || label == "table") {
    return Acceptance{label == "real" ? Kind::real : Kind::table};
  }
  const double length = parse_number(label).value_or(0);
  return length >= 1 && length <= longest ? std::optional<Acceptance>({Kind::given, length})
                                          : std::nullopt;
}

const char* Setup::weights() const {
  if (miniature) {
    return rehearsal_weights;
  }
  if (mock) {
    return mock_weights;
  }
  return synthetic ? "synthetic" : "real";
}

std::string Topology::sizes_label() const {
  std::string label = fmt::format("tp{}", tp);
  for (const auto& [name, size] : {std::pair("pp", pp), std::pair("ep", ep),
                                   std::pair("dcp", dcp_size), std::pair("pcp", pcp_size)}) {
    if (size != 1) {
      label += fmt::format(" {}{}", name, size);
    }
  }
  return dp_attention ? label + " dpa" : label;
}

std::string Job::title() const {
  const std::string layout =
      roles ? fmt::format("p{}x{} d{}x{}", roles->prefill.count, roles->prefill.topology.tp,
                          roles->decode.count, roles->decode.topology.tp)
            : fmt::format("tp{}", topology.tp);
  return fmt::format("{} {} {}{} conc{}{}", setup.config_key, scenario.tag(), layout,
                     topology.kv_offload ? " dram:" + topology.kv_offload->back_end : "",
                     concurrency, setup.variant.empty() ? "" : " [" + setup.variant + "]");
}

std::string Job::labelled_title() const {
  const std::string text =
      setup.has_real_weights() ? title() : fmt::format("{} ({})", title(), setup.weights());
  return server_forces_acceptance() ? text + " (forced acceptance)" : text;
}

}  // namespace infersweep
