#include "runners/containers/limits.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "platform/process.hpp"

namespace infersweep::runners {
namespace {

constexpr std::uint64_t stack_bytes = 64 * mebibyte;

bool is_rootless_docker(const ContainerSettings& container) {
  constexpr double answer_seconds = 120;
  Command question{.argv = container.command};
  question.argv.insert(question.argv.end(), {"info", "--format", "{{.SecurityOptions}}"});
  return contains(capture(question, answer_seconds, throw_if_interrupted).output, "rootless");
}

/// Podman runs as our descendant.
bool podman_may_raise_limits(const ContainerSettings& container) {
  const bool is_root = own_user_id() == 0 || container.command.front().ends_with("sudo");
  return is_root && may_raise_hard_limits();
}

}  // namespace

std::map<std::string, std::string> container_limits(const ContainerSettings& container) {
  const bool is_docker = container.runtime == "docker";
  if (is_docker ? !is_rootless_docker(container) : podman_may_raise_limits(container)) {
    return {{"memlock", "-1"}, {"stack", std::to_string(stack_bytes)}};
  }
  if (is_docker) {
    return {};  // The hard limits are the daemon's, and it does not tell them.
  }
  const std::optional<std::uint64_t> locked = hard_limit_on(Resource::locked_memory);
  const std::uint64_t stack = hard_limit_on(Resource::stack).value_or(stack_bytes);
  return {{"memlock", locked ? std::to_string(*locked) : "-1"},
          {"stack", std::to_string(std::min(stack, stack_bytes))}};
}

}  // namespace infersweep::runners
