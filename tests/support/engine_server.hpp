#pragma once

#include <string>
#include <vector>

#include "http/http_client.hpp"
#include "support/program.hpp"

namespace infersweep::testing {

/// A real `infersweep-engine serve`, whose model is named "m".
class EngineServer {
 public:
  explicit EngineServer(const fs::path& model, const Arguments& flags = {},
                        Environment environment = {});

  /// Any other command that serves "m".
  struct Command {
    Arguments argv;
  };
  EngineServer(const Command& command, Environment environment);

  [[nodiscard]] const std::string& url() const { return url_; }
  [[nodiscard]] int port() const;
  [[nodiscard]] Program& program() { return program_; }

  /// A POST, or a GET if there is no body.
  [[nodiscard]] HttpReply call(const std::string& path, const std::string& body = "") const;

  /// The reply to a call that must succeed.
  [[nodiscard]] JsonField json(const std::string& path, const std::string& body = "") const;

  /// The events of a stream, which must end with [DONE].
  [[nodiscard]] std::vector<JsonField> events(const std::string& path,
                                              const std::string& body) const;

  /// `name` is without the "infersweep_".
  [[nodiscard]] double metric(const std::string& name) const;

 private:
  [[nodiscard]] std::string successful_body(const std::string& path, const std::string& body) const;

  Program program_;
  std::string url_;
};

/// The processes that are ranks of a model in this folder, oldest first.
std::vector<int> ranks_of(const fs::path& model);

}  // namespace infersweep::testing
