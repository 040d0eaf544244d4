#pragma once

#include <functional>
#include <string>

#include "load/model_text.hpp"
#include "worker/live_server.hpp"

namespace infersweep::sweep {

struct Expectation {
  LoadOptions load;  ///< It is the load of the launch's first job.
  const load::ModelText& model;
  std::string model_path;
  double seconds = 0;
  double stuck_seconds = 0;  ///< An obstacle that seldom passes by itself may last this long.
};

/// Lets the launch's processes start, in their order. Returns once they are alive and healthy, and
/// the server has answered a request like the load's; the result is the model's name in requests.
/// Throws when the time is up, and sooner for an answer that waiting cannot change. Meanwhile
/// `on_wait` gets the last line of the server's log.
std::string wait_until_ready(LiveServer& server, runners::Deployment& deployment,
                             const Expectation& expectation,
                             const std::function<void(std::string_view)>& on_wait);

}  // namespace infersweep::sweep
