#include "ci/trimming.hpp"

#include <set>

#include "planning/job_hashes.hpp"
#include "samples/point.hpp"

namespace infersweep::ci {
namespace {

/// The concurrencies of one of the head's curves.
struct Curve {
  std::set<int> shared;
  std::set<int> new_workloads;  ///< The base's launch is measured under these for the first time.
  std::set<int> all;
  int highest_replaced = 0;  ///< It is the highest of the base's that the new workloads replace.

  [[nodiscard]] bool keeps(int concurrency) const {
    const std::set<int>& paired = shared.empty() ? new_workloads : shared;
    if (paired.empty()) {
      return concurrency == *all.begin();
    }
    const bool stands_in = highest_replaced > *paired.rbegin() && concurrency > *paired.rbegin() &&
                           concurrency == *new_workloads.rbegin();
    return concurrency == *paired.begin() || concurrency == *paired.rbegin() || stands_in;
  }
};

}  // namespace

void trim_curves(std::vector<Job>& jobs, const std::map<std::string, PointPair>& points) {
  std::map<std::uint64_t, Curve> curves;
  for (const Job& job : jobs) {
    const PointPair& point = points.at(spot_of(job).id());
    Curve& curve = curves[sweep::curve_key_of(job)];
    curve.all.insert(job.concurrency);
    if (point.has_new_workload()) {
      curve.new_workloads.insert(job.concurrency);
      curve.highest_replaced =
          std::max(curve.highest_replaced, point.base_source.point.concurrency);
    } else if (!point.base.config_key.empty()) {
      curve.shared.insert(job.concurrency);
    }
  }
  std::erase_if(jobs, [&](const Job& job) {
    return !curves.at(sweep::curve_key_of(job)).keeps(job.concurrency);
  });
}

}  // namespace infersweep::ci
