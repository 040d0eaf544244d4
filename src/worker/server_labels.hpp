#pragma once

// What a server says of itself, set against the labels of a job.

#include <string>
#include <vector>

#include "job/job.hpp"
#include "worker/live_server.hpp"

namespace infersweep::sweep {

struct ServerFacts {
  std::string quantised_from;  ///< It is the checkpoint's format, if the engine rounded it.
  bool has_no_cache = false;
};

/// Throws a ClassedError that lists each label which the server contradicts. `description` is that
/// of LiveServer::describe(). `plain_format` is the type of a checkpoint that is not quantised.
ServerFacts check_labels(const Job& job, const LiveServer& server,
                         const std::vector<runners::StartedProcess>& processes,
                         ServerDescription description, const std::string& plain_format);

}  // namespace infersweep::sweep
