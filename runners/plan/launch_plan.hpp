#pragma once

#include <map>
#include <string>
#include <vector>

namespace infersweep::plan {

/// Where a process listens. Known only once a runner has placed it.
struct Endpoint {
  std::string host;
  int port = 0;

  [[nodiscard]] std::string url() const;
};

/// By the name of the process.
using Endpoints = std::map<std::string, Endpoint>;

/// Text with gaps for endpoints. The gaps are parts of their own, so nothing that a user wrote in
/// a config can be taken for one.
struct Text {
  struct Part {
    enum class Kind { literal, host, port };

    Kind kind = Kind::literal;
    std::string value;     ///< The text itself, or the name of a process.
    std::string variable;  ///< That a literal is the value of, if any.
  };

  std::vector<Part> parts;

  [[nodiscard]] bool empty() const;
  [[nodiscard]] std::string resolve(const Endpoints& endpoints) const;

  /// With gaps written as "<server.port>".
  [[nodiscard]] std::string symbolic() const;
};

struct PlannedProcess {
  std::string name;
  std::string image;  ///< Empty for none.
  std::vector<Text> argv;
  std::map<std::string, Text> environment;
};

/// All that a runner knows of a job.
struct LaunchPlan {
  std::vector<PlannedProcess> processes;
};

/// Each process's image, argv and environment, quoted so that a shell would read them back.
std::string describe(const LaunchPlan& plan);

}  // namespace infersweep::plan
