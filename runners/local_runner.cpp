#include "runners/local_runner.hpp"

#include <deque>

#include "base/ports.hpp"
#include "base/strings.hpp"
#include "base/supervisor.hpp"

namespace infersweep::runners {
namespace {

plan::Endpoints assign_endpoints(const plan::LaunchPlan& plan) {
  const std::vector<int> ports = free_loopback_ports(static_cast<int>(plan.processes.size()));
  plan::Endpoints endpoints;
  for (std::size_t index = 0; index < ports.size(); ++index) {
    endpoints[plan.processes[index].name] = {"127.0.0.1", ports[index]};
  }
  return endpoints;
}

Command command_for(const plan::PlannedProcess& process, const plan::Endpoints& endpoints,
                    const std::filesystem::path& folder) {
  Command command{.output = folder / (safe_file_name(process.name) + ".log")};
  for (const plan::Text& argument : process.argv) {
    command.argv.push_back(argument.resolve(endpoints));
  }
  for (const auto& [name, value] : process.environment) {
    command.environment[name] = value.resolve(endpoints);
  }
  return command;
}

class LocalDeployment : public Deployment {
 public:
  LocalDeployment(const plan::LaunchPlan& plan, const std::filesystem::path& folder) {
    const plan::Endpoints endpoints = assign_endpoints(plan);
    for (const plan::PlannedProcess& process : plan.processes) {
      started_.push_back(
          {process.name, endpoints.at(process.name), command_for(process, endpoints, folder)});
      running_.emplace_back(supervised(started_.back().command));
    }
  }

  LocalDeployment(const LocalDeployment&) = delete;
  LocalDeployment& operator=(const LocalDeployment&) = delete;

  /// All have their grace at once.
  ~LocalDeployment() override {
    for (Process& process : running_) {
      process.cut_lifeline();
    }
  }

  [[nodiscard]] const std::vector<StartedProcess>& processes() const override { return started_; }

  std::optional<EndedProcess> find_ended(double seconds) override {
    const double share = seconds / static_cast<double>(running_.size());
    for (std::size_t index = 0; index < running_.size(); ++index) {
      if (const auto status = running_[index].wait(share)) {
        return EndedProcess{started_[index].name, *status, started_[index].command.output};
      }
    }
    return std::nullopt;
  }

 private:
  std::vector<StartedProcess> started_;
  std::deque<Process> running_;  // A Process cannot move.
};

}  // namespace

std::unique_ptr<Deployment> launch_locally(const plan::LaunchPlan& plan,
                                           const std::filesystem::path& folder) {
  return std::make_unique<LocalDeployment>(plan, folder);
}

}  // namespace infersweep::runners
