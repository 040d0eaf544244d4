#include "inferencex/skipped_point.hpp"

#include <nlohmann/json.hpp>

#include "inferencex/aggregate.hpp"
#include "json/json.hpp"

namespace infersweep::results {

PlannedPoint skipped_point(Job job, const std::string& reason) {
  job.lengths = job.lengths.input == 0 ? Lengths{1, 1} : job.lengths;
  Point point = read_point(identity_of(job));
  point.workload = to_text({{"skipped", reason}});
  return {identity_of(point), job.setup.config_key};
}

std::string why_skipped(const Point& point) {
  return point.workload.empty() ? "" : std::string(Fields(point.workload).text_or("skipped", ""));
}

}  // namespace infersweep::results
