#include "runners/launch/remote_node.hpp"

#include <fstream>
#include <future>
#include <tuple>

#include "core/strings.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "platform/standard_streams.hpp"
#include "runners/slurm/step.hpp"
#include "runners/wire.hpp"

namespace infersweep::power {

INFERSWEEP_ON_THE_WIRE(SensorChoice, kind, devices)
INFERSWEEP_ON_THE_WIRE(PowerReading, time, watts, megahertz, is_throttled)
INFERSWEEP_ON_THE_WIRE(PowerLog, readings, reasons)
INFERSWEEP_ON_THE_WIRE(Recording, sensor, log, problem)

}  // namespace infersweep::power

namespace infersweep::runners {

INFERSWEEP_ON_THE_WIRE(Gpu, ordinal, id, render_node, kernel_id, uuid)
INFERSWEEP_ON_THE_WIRE(Needs, launch, device, interface, spans_hosts, ports, gpus, venvs)
INFERSWEEP_ON_THE_WIRE(Survey, host, address, ports, gpus, visible_to_rocm, cpus, cpu, system,
                       gpu_driver, temporary_folder)
INFERSWEEP_ON_THE_WIRE(Image, handle, digest, may_have_start_up_file)
INFERSWEEP_ON_THE_WIRE(ForeignListener, description, is_known_by_user_alone)
INFERSWEEP_ON_THE_WIRE(EngineHint, is_hidden, port)
INFERSWEEP_ON_THE_WIRE(ForeignUse, foreign_process, why_unknown, contention)

namespace {

/// Tells a reply from what a site's task prologue prints.
constexpr std::string_view reply_mark = "infersweep-agent ";

constexpr double ping_seconds = 15;
constexpr double call_seconds = 120;
constexpr double fetch_call_seconds = 5 * 3600;

std::string line_of(const Wire& wire) {
  return wire.dump(-1, ' ', false, Wire::error_handler_t::replace) + "\n";
}

void reply(const Wire& result, const std::optional<Failure>& failure) {
  fmt::print("\n{}{}", reply_mark, line_of(pack(result, failure)));
  std::fflush(stdout);
}

template <class Result, class... Parameters>
Wire apply(Node& node, Result (Node::*method)(Parameters...), const Wire& wire) {
  std::tuple<std::decay_t<Parameters>...> arguments;
  return std::apply(
      [&](auto&... each) -> Wire {
        unpack(wire, each...);
        if constexpr (std::is_void_v<Result>) {
          (node.*method)(each...);
          return {};
        } else {
          return (node.*method)(each...);
        }
      },
      arguments);
}

void answer(Node& node, const std::string& line) {
  try {
    std::string name;
    Wire arguments;
    unpack(Wire::parse(line), name, arguments);
    const auto offer = [&](const char* known, auto method) {
      if (name == known) {
        reply(runners::apply(node, method, arguments), {});
      }
    };
    offer("survey", &Node::survey);
    offer("fetch", &Node::fetch);
    offer("make_scratch", &Node::make_scratch);
    offer("foreign_listener_on", &Node::foreign_listener_on);
    offer("user_of_gpus", &Node::user_of_gpus);
    offer("remove_container", &Node::remove_container);
    offer("clock", &Node::clock);
    offer("start_power", &Node::start_power);
    offer("stop_power", &Node::stop_power);
    offer("start_watch", &Node::start_watch);
    offer("stop_watch", &Node::stop_watch);
  } catch (const std::exception& error) {
    reply({}, failure_of(error, Failure::Class::set_up));
  }
}

Command agent_command(const Launch& launch, int number) {
  const Settings& settings = launch.settings;
  // A requeued job has the same work folder.
  const fs::path folder = make_new_folder(launch.work_folder / fmt::format("agent-{}", number));
  return slurm::as_step({.argv = {settings.program_folder + "/infersweep", agent_argument},
                         .output = folder / "replies",
                         .errors = folder / "errors",
                         .has_lifeline = true},
                        *settings.slurm, {"agent", slurm::job_node_of(launch.plan, number)});
}

class RemoteNode final : public Node {
 public:
  RemoteNode(const Command& agent, int number, double patience_seconds)
      : name_(fmt::format("node {} of the job", number)),
        patience_seconds_(patience_seconds),
        step_(agent, patience_seconds),
        replies_(agent.output) {}
  RemoteNode(const RemoteNode&) = delete;
  RemoteNode& operator=(const RemoteNode&) = delete;

  ~RemoteNode() override {
    if (!silence_.empty()) {
      step_.process().kill();
    }
  }

  Survey survey(const Needs& needs) override {
    name_ = "the node " + receive(patience_seconds_).get<std::string>();
    return call("survey", call_seconds, needs).get<Survey>();
  }

  Image fetch(const ContainerSettings& container, const std::string& image) override {
    return call("fetch", fetch_call_seconds, container, image).get<Image>();
  }

  void make_scratch(const std::string& path) override { call("make_scratch", call_seconds, path); }

  std::optional<ForeignListener> foreign_listener_on(int port) override {
    return call("foreign_listener_on", call_seconds, port).get<std::optional<ForeignListener>>();
  }

  std::string user_of_gpus() override {
    return call("user_of_gpus", call_seconds).get<std::string>();
  }

  void remove_container(const ContainerSettings& container, const std::string& name) override {
    call("remove_container", call_seconds, container, name);
  }

  double clock() override { return call("clock", ping_seconds).get<double>(); }

  void start_power(const power::SensorChoice& sensor) override {
    call("start_power", call_seconds, sensor);
  }

  power::Recording stop_power() override {
    return call("stop_power", call_seconds).get<power::Recording>();
  }

  void start_watch(const EngineHint& hint) override { call("start_watch", call_seconds, hint); }
  ForeignUse stop_watch() override { return call("stop_watch", call_seconds).get<ForeignUse>(); }

 private:
  template <class... Arguments>
  Wire call(const char* name, double seconds, const Arguments&... arguments) {
    if (silence_.empty() && !step_.process().send(line_of(pack(name, pack(arguments...))))) {
      silence_ = name_ + " is gone";
    }
    return receive(seconds);
  }

  Wire receive(double seconds) {
    const double start = monotonic_seconds();
    while (silence_.empty()) {
      if (const std::optional<std::string> line = next_reply()) {
        Wire result;
        std::optional<Failure> failure;
        unpack(Wire::parse(*line), result, failure);
        if (failure) {
          throw ClassedError(*failure);
        }
        return result;
      }
      throw_if_interrupted();
      const double waited = monotonic_seconds() - start;
      if (step_.wait(std::clamp(waited / 10, 0.001, 0.2))) {
        silence_ = fmt::format("{} is gone: {}", name_, step_.complaint());
      } else if (waited > seconds) {
        silence_ = fmt::format("{} has not answered for {}", name_, format_duration(seconds));
      }
    }
    throw ClassedError({Failure::Class::allocation, silence_, true});
  }

  std::optional<std::string> next_reply() {
    replies_.clear();
    for (std::string piece; std::getline(replies_, piece);) {
      partial_line_ += piece;
      if (replies_.eof()) {
        break;
      }
      if (const std::string line = std::exchange(partial_line_, ""); line.starts_with(reply_mark)) {
        return line.substr(reply_mark.size());
      }
    }
    return std::nullopt;
  }

  std::string name_;
  double patience_seconds_;
  slurm::Step step_;
  std::ifstream replies_;
  std::string partial_line_;
  std::string silence_;  ///< Once it has fallen silent, a late reply would answer the wrong call.
};

}  // namespace

int serve_as_agent() {
  catch_interrupts();
  const std::unique_ptr<Node> node = this_node();
  reply(host_name(), {});
  std::string input;
  std::future<void> busy;  // On a thread, so that the end of the input also ends a long pull.
  while (!interrupted()) {
    const std::optional<std::string> more = read_standard_input(0.2);
    input += more.value_or("");
    if (!more) {
      interrupt();
    } else if (input.ends_with('\n')) {
      busy = {};
      busy = std::async(std::launch::async, answer, std::ref(*node), std::exchange(input, ""));
    }
  }
  return 0;
}

std::unique_ptr<Node> remote_node(const Launch& launch, int number) {
  return std::make_unique<RemoteNode>(agent_command(launch, number), number,
                                      launch.settings.slurm->controller_seconds);
}

}  // namespace infersweep::runners
