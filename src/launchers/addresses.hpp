#pragma once

#include <map>
#include <string>
#include <vector>

#include "launchers/launch.hpp"

namespace infersweep::launchers {

struct NamedServer {
  std::string name;
  const Call* call = nullptr;
};

/// Puts names in place of a script's fixed hosts and ports, since each launch is given its own.
class Addresses {
 public:
  /// `requests` are the script's calls to its servers, which show each one's main port.
  Addresses(const std::vector<NamedServer>& servers, const std::vector<Call>& requests);

  /// `label` is the flag or variable that has the value.
  [[nodiscard]] std::string named(const std::string& process, const std::string& label,
                                  std::string value) const;

  /// Returns the process whose main port the text names after a local host, or "".
  [[nodiscard]] std::string process_at(const std::string& text) const;

  /// Returns the route that the script asks of the process, or "".
  [[nodiscard]] std::string health_path_of(const std::string& process) const;

  [[nodiscard]] bool has_main_port(const std::string& process) const;

  /// Returns the names of each process's ports beside its main one.
  [[nodiscard]] std::map<std::string, std::set<std::string>> further_ports() const;

 private:
  struct Port {
    std::string process;
    std::string name;  ///< It is empty for the process's main port.

    [[nodiscard]] std::string as_variable() const;
  };

  void add(const std::string& number, const std::string& process, const std::string& label);
  void add_listening_ports(const NamedServer& server, const std::vector<Call>& requests);

  std::map<std::string, Port> ports_;  ///< The keys are their numbers.
  std::map<std::string, std::string> health_paths_;
};

}  // namespace infersweep::launchers
