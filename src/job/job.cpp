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

const char* Setup::weights() const {
  if (miniature) {
    return rehearsal_weights;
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
  return fmt::format("{} {} {} conc{}{}", setup.config_key, scenario.tag(), layout, concurrency,
                     setup.variant.empty() ? "" : " [" + setup.variant + "]");
}

std::string Job::labelled_title() const {
  return setup.has_real_weights() ? title() : fmt::format("{} ({})", title(), setup.weights());
}

}  // namespace infersweep
