#include "runners/launch/launch_meter.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "platform/clock.hpp"

namespace infersweep::runners {
namespace {

/// How far a node's clock is ahead of ours, or 0 if that is within what asking it takes.
double clock_lead(Node& node) {
  const double asked = unix_seconds();
  const double its_time = node.clock();
  const double answered = unix_seconds();
  const double lead = its_time - (asked + answered) / 2;
  return std::abs(lead) > answered - asked ? lead : 0;
}

struct Source {
  const SurveyedNode* node;
  power::SensorChoice sensor;
};

class LaunchMeter final : public power::Meter {
 public:
  explicit LaunchMeter(std::vector<Source> sources) : sources_(std::move(sources)) {}

  void start() override {
    if (sources_.empty()) {
      fail("none of the job's devices is ours to measure");
    }
    for (const Source& source : sources_) {
      source.node->node->start_power(source.sensor);
    }
  }

  power::Recording stop() override {
    power::Recording all{.sensor = {sources_.front().sensor.kind}};
    for (const Source& source : sources_) {
      const double lead = clock_lead(*source.node->node);
      power::Recording part = source.node->node->stop_power();
      const std::string start = sources_.size() > 1 ? source.node->survey.host + "/" : "";
      for (auto& [device, readings] : part.log.readings) {
        for (power::PowerReading& reading : readings) {
          reading.time -= lead;
        }
        all.log.readings[start + device] = std::move(readings);
      }
      std::ranges::copy(part.sensor.devices, std::back_inserter(all.sensor.devices));
      if (!part.problem.empty()) {
        all.problem = part.problem;
        all.log.reasons = part.log.reasons;
      }
    }
    return all;
  }

 private:
  std::vector<Source> sources_;
};

power::SensorChoice sensor_of(const Survey& node, const std::string& device) {
  if (device == "cpu") {
    return {"rapl", {"cpu"}};
  }
  power::SensorChoice sensor{device == "hip" ? "amd-smi" : "nvml"};
  std::ranges::transform(node.gpus, std::back_inserter(sensor.devices), &Gpu::name);
  return sensor;
}

}  // namespace

std::unique_ptr<power::Meter> meter_for(const Deployment& deployment, const std::string& device,
                                        const std::vector<std::string>& pci_addresses) {
  std::vector<Source> sources;
  for (const SurveyedNode& node : deployment.nodes()) {
    if (node.computes) {
      sources.push_back({&node, sensor_of(node.survey, device)});
    }
  }
  if (device != "cpu" && sources.size() == 1 &&
      pci_addresses.size() >= sources.front().sensor.devices.size()) {
    sources.front().sensor.devices = pci_addresses;
  }
  return std::make_unique<LaunchMeter>(std::move(sources));
}

}  // namespace infersweep::runners
