#include "samples/sample.hpp"

#include <algorithm>
#include <vector>

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::results {

const char* name_of(Status status) {
  if (status == Status::ok) {
    return "ok";
  }
  return status == Status::invalid ? "invalid" : "failed";
}

Status status_named(std::string_view name) {
  for (const Status status : {Status::ok, Status::invalid, Status::failed}) {
    if (name == name_of(status)) {
      return status;
    }
  }
  fail("a status is ok, invalid or failed, not '{}'", printable(name, 60));
}

std::string describe(const Contention& contention) {
  constexpr double least_told_loss = 0.05;
  if (contention.loss < least_told_loss) {
    return "";
  }
  const double largest =
      std::max({contention.other_processes, contention.stolen_time, contention.throttling});
  std::vector<std::string> causes;
  for (const auto& [share, cause] : {std::pair(contention.other_processes, "other processes took"),
                                     std::pair(contention.stolen_time, "stolen time took"),
                                     std::pair(contention.throttling, "throttling took")}) {
    if (share >= largest / 4) {
      causes.push_back(fmt::format("{} {:.2g}%", cause, 100 * share));
    }
  }
  return fmt::format("{} of its cores, which can have cost up to {:.0f}% of its speed",
                     join(causes, " and "), 100 * contention.loss);
}

}  // namespace infersweep::results
