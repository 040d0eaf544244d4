// What a sweep and its worker leave for each other. The first byte is 'o' for an order, and else it
// is a worker's message.

#include "channel/messages.hpp"
#include "fuzz/target.hpp"

namespace infersweep::fuzz {
namespace {

void take_message(std::string_view input) {
  const std::string bytes(input.substr(input.empty() ? 0 : 1));
  if (input.starts_with('o')) {
    sweep::decode_launch_spec(bytes);
  } else {
    sweep::decode_message(bytes);
  }
}

std::vector<std::string> channel_seeds() {
  sweep::LaunchSpec spec{.jobs = {{}}};
  spec.launch.plan.processes.push_back({.name = "server"});
  spec.launch.settings.slurm.emplace();
  const sweep::Message message{.kind = sweep::Message::Kind::result,
                               .result = {.requests = {{}}, .failure = runners::Failure{}}};
  return {'o' + encode(spec), 'm' + encode(message)};
}

}  // namespace

Target channel_target() {
  return {"channel", take_message, channel_seeds};
}

}  // namespace infersweep::fuzz
