#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runners/launch/flag_fitter.hpp"
#include "runners/launch/process_command.hpp"
#include "runners/slurm/step.hpp"

namespace infersweep::runners {

struct EndedProcess {
  std::string name;
  ExitStatus status;
  std::filesystem::path log;
};

struct SurveyedNode {
  std::unique_ptr<Node> node;
  Survey survey;
  bool computes = false;  ///< It has more than processes that ask for no device.
};

/// The processes of one launch, in its worker. Destruction ends them and all that they started.
class Deployment {
 public:
  /// Gives each process its node, port, GPUs, image and files. `on_step` hears of slow steps.
  Deployment(Launch launch, const std::function<void(const std::string&)>& on_step);
  Deployment(const Deployment&) = delete;
  Deployment& operator=(const Deployment&) = delete;
  ~Deployment();

  /// Starts the processes that wait for no other. Any process whose flags are to be fitted lists
  /// them now, so a router's are known before weights load.
  void start();

  /// Starts the plan's process of that index, which has waited for others.
  void start_waiting(std::size_t index);

  /// Returns false until every process to be fitted has listed its flags. Then it fits the launch,
  /// and lets the first ones go on. Throws a ClassedError for a flag that cannot be fitted.
  bool fit_flags();

  /// Notes what each process's set-up gave. Returns false if one has not got through its own.
  bool read_setups();

  /// Returns the names of the processes of which something has outlived SIGKILL.
  std::vector<std::string> end();

  [[nodiscard]] const Launch& launch() const { return launch_; }
  [[nodiscard]] const std::vector<StartedProcess>& processes() const { return started_; }
  [[nodiscard]] const std::vector<SurveyedNode>& nodes() const { return nodes_; }

  /// Returns a process that has ended, if one has or does within `seconds`.
  std::optional<EndedProcess> find_ended(double seconds);

  /// Throws a transient ClassedError if a node does not answer.
  void check_nodes();

  /// Says who listens in the place of that process, or returns "".
  [[nodiscard]] std::string foreign_listener_for(const StartedProcess& process) const;

  /// Describes any process on the launch's GPUs, or returns "". After end(), it is a foreign one.
  [[nodiscard]] std::string user_of_gpus() const;

  /// The port is that of a server on this machine which we did not launch, or 0.
  void start_watch(int running_servers_port) const;
  [[nodiscard]] ForeignUse stop_watch() const;

 private:
  [[nodiscard]] Needs needs_of(int node) const;
  void survey_nodes();
  void place_processes();
  void fetch_images(const std::function<void(const std::string&)>& on_step);
  [[nodiscard]] plan::Endpoints endpoints() const;
  void fill_gaps();
  void start_process(std::size_t index);
  [[nodiscard]] bool hides_engine() const;

  Launch launch_;
  std::vector<SurveyedNode> nodes_;
  std::vector<StartedProcess> started_;
  std::map<std::size_t, FlagFitter> fitters_;      ///< The keys are places in `started_`.
  std::map<std::size_t, slurm::Step> running_;     ///< It has the same keys.
  std::map<std::size_t, std::string> containers_;  ///< These are on Slurm's nodes, by those keys.
  bool has_fitted_ = false;
  bool has_lost_node_ = false;
};

}  // namespace infersweep::runners
