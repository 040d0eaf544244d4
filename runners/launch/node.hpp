#pragma once

#include <memory>
#include <string>
#include <vector>

#include "power/recorder.hpp"
#include "runners/containers/images.hpp"
#include "runners/devices/core_watch.hpp"
#include "runners/devices/watch.hpp"

namespace infersweep::runners {

struct Needs {
  std::string launch;
  std::string device;
  std::string interface;
  bool spans_hosts = false;
  std::vector<int> ports;  ///< Each item asks for so many consecutive ones.
  int gpus = 0;
  std::vector<std::string> venvs;
};

struct Survey {
  std::string host;
  std::string address;     ///< Processes listen on this address.
  std::vector<int> ports;  ///< It has the first port of each range that was asked for.
  std::vector<Gpu> gpus;
  std::string visible_to_rocm;  ///< It is ROCR_VISIBLE_DEVICES, within which the ordinals count.
  std::vector<int> cpus;
  std::string cpu;
  std::string system;
  std::string gpu_driver;
  std::string temporary_folder;
};

/// A process that listens on one of a launch's ports, and is none of the launch's own.
struct ForeignListener {
  std::string description;
  bool is_known_by_user_alone = false;  ///< It may then be ours after all, within a container.
};

/// One machine of a launch, which does for it what has to be done on the spot.
class Node {
 public:
  virtual ~Node() = default;

  /// Must be called first. The ports are kept for as long as the node.
  virtual Survey survey(const Needs& needs) = 0;

  virtual Image fetch(const ContainerSettings& container, const std::string& image) = 0;

  /// Makes a private folder, unless a node with the same TMPDIR has. It is removed with this
  /// object.
  virtual void make_scratch(const std::string& path) = 0;

  virtual std::optional<ForeignListener> foreign_listener_on(int port) = 0;

  /// Describes any process on the surveyed GPUs, or returns "".
  virtual std::string user_of_gpus() = 0;

  /// Removes a container whose supervisor may have been killed.
  virtual void remove_container(const ContainerSettings& container, const std::string& name) = 0;

  /// Returns the node's Unix time.
  virtual double clock() = 0;

  virtual void start_power(const power::SensorChoice& sensor) = 0;
  virtual power::Recording stop_power() = 0;

  /// Watches its cores and the surveyed GPUs.
  virtual void start_watch(const EngineHint& hint) = 0;
  virtual ForeignUse stop_watch() = 0;
};

std::unique_ptr<Node> this_node();

}  // namespace infersweep::runners
