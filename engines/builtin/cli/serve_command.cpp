#include <mutex>

#include <nlohmann/json.hpp>

#include "crypto/job_token.hpp"
#include "engine_cli/serving.hpp"
#include "executor/rank.hpp"
#include "link/listener.hpp"
#include "mpi/mpi_comm.hpp"
#include "peers/prefillers.hpp"
#include "peers/worker_port.hpp"
#include "platform/clock.hpp"
#include "platform/machine.hpp"
#include "ranks/follower.hpp"
#include "ranks/rank_group.hpp"
#include "scheduler/engine_thread.hpp"
#include "server/api.hpp"
#include "server/http_server.hpp"

namespace infersweep::engine_cli {
namespace {

/// For the errors to reach the clients, before a server that has lost a rank ends.
constexpr double last_replies_seconds = 0.2;

struct Loaded {
  server::TextInterface text;
  executor::Executor& executor;
  Json description;
  std::function<void(bool)> set_profiling;
  ranks::RankGroup* group = nullptr;
};

std::string cache_kind_of(const Json& description, const executor::Limits& limits) {
  const auto fact = [&](const char* key) { return description[key].get<std::string>(); };
  return fmt::format(
      "{} {} {} parameters ({}) with speculation {} on a {}, in {} pages of {} bytes and states of "
      "{}",
      description["parameters"].dump(), fact("weights"), fact("precision"),
      fact("weights_fingerprint"), fact("speculative_method"),
      fact("device") == "cpu" ? "CPU" : "GPU", fact("kv_cache_dtype"), limits.page_bytes,
      limits.slot_bytes);
}

/// Holds the ports from before the model is loaded, so that one in use is found at once.
class Front {
 public:
  Front(const ModelFlags& model_flags, const ServeFlags& flags)
      : flags_(flags),
        name_(flags.served_model_name.empty() ? model_flags.model : flags.served_model_name),
        forced_{model_flags.acceptance_length, model_flags.seed},
        http_(flags.host, flags.port, flags.http_limits) {
    require_key_beyond_loopback(http_, flags);
    if (is_worker()) {
      token_ = link::require_token("--role " + flags.role);
      peer_port_.emplace(flags.host, flags.peer_port, token_);
    }
    keep_descriptors_from_children();
  }

  void serve(Loaded loaded) {
    const executor::Limits& limits = loaded.executor.limits();
    const peers::Hello hello{is_worker() ? flags_.role : "aggregated", limits,
                             cache_kind_of(loaded.description, limits),
                             split_address(http_.url()).second};
    peers::Prefillers prefillers({token_, hello.cache_kind, flags_.heartbeat_seconds, log_failure});
    scheduler::EngineThread engine(
        loaded.executor, [&](const std::string& address) { return prefillers.connect(address); },
        forced_);
    // These two use the engine, so they must end first.
    const std::shared_ptr<void> closer(nullptr, [&](void* /*nothing*/) { peer_port_.reset(); });
    std::jthread watcher;
    const auto serve_peer = [&](const std::shared_ptr<link::Link>& link) {
      prefillers.forget();
      peers::serve_peer(*link, hello, engine);
    };
    loaded.description.update({{"chat_format", flags_.text.chat_format},
                               {"generation_config", flags_.text.generation_config},
                               {"reasoning_parser", flags_.text.parsers.reasoning},
                               {"tool_call_parser", flags_.text.parsers.tool_calls}});
    if (!flags_.text.chat_template.empty()) {  // A router may not be able to read the file.
      loaded.description["chat_template"] = flags_.text.chat_template;
    }
    std::function<int()> open_peer_port;
    if (is_worker()) {
      loaded.description.update({{"role", flags_.role}, {"peer_port", peer_port_->port()}});
      peer_port_->start(serve_peer);
    } else {
      open_peer_port = [this, serve_peer] { return open_for_router(serve_peer); };
    }
    server::Api api({name_, flags_.api_key, to_text(loaded.description), loaded.set_profiling,
                     flags_.open_sequences, [&] { return prefillers.trouble(); },
                     http_.is_on_loopback(), open_peer_port, flags_.text.parsers},
                    std::move(loaded.text), engine, limits);
    http_.run(api, [&] {
      fmt::print(stderr, "serving {} at {}\n", name_, http_.url());
      if (loaded.group != nullptr) {
        watcher =
            std::jthread([&](const std::stop_token& stop) { watch(*loaded.group, engine, stop); });
      }
    });
    if (const std::string loss = loaded.group != nullptr ? loaded.group->wait_for_loss(0) : "";
        !loss.empty()) {
      throw Error(loss);
    }
  }

 private:
  [[nodiscard]] bool is_worker() const { return flags_.role != "server"; }

  /// An ordinary server has no peer port until a router asks for one. Any thread may call this.
  int open_for_router(const link::Listener::Serve& serve_peer) {
    const std::scoped_lock lock(peer_port_mutex_);
    if (!peer_port_) {
      peer_port_.emplace(flags_.host, flags_.peer_port,
                         link::require_token("a server behind a router"));
      peer_port_->start(serve_peer);
    }
    return peer_port_->port();
  }

  void watch(ranks::RankGroup& group, scheduler::EngineThread& engine,
             const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (const std::string loss = group.wait_for_loss(0.1); !loss.empty()) {
        engine.fail(loss);
        if (group.is_frozen()) {
          // Nothing else shows which process froze, so the server stays for /health to say it.
          log_failure(loss);
          return;
        }
        sleep_seconds(last_replies_seconds);
        http_.stop();
        return;
      }
    }
  }

  const ServeFlags& flags_;
  std::string name_;
  std::string token_;
  scheduler::ForcedAcceptance forced_;
  server::HttpServer http_;
  std::mutex peer_port_mutex_;
  std::optional<link::Listener> peer_port_;
};

void serve_alone(const ModelFlags& model_flags, const ServeFlags& flags) {
  Front front(model_flags, flags);
  ModelSetup setup(model_flags);
  // Before the weights, so that the memory which parsing takes is returned by then.
  server::TextInterface text =
      load_text(setup.source(), setup.config(), model_flags.synthetic(), flags.text);
  model::Model& model = setup.load();
  executor::Rank rank(model, setup.draft());
  front.serve({std::move(text), rank, setup.describe(), setup.profiler()});
}

Json describe_all(const ranks::RankGroup& group) {
  Json whole;
  for (const std::string& text : group.descriptions()) {
    const Json part = parse_in_order(text, "a rank's description");
    if (whole.is_null()) {
      whole = part;
      continue;
    }
    merge_hardware(whole, part);
    for (const char* key : {"weight_bytes", "kv_cache_bytes", "state_bytes"}) {
      whole[key] = whole.at(key).get<std::uint64_t>() + part.at(key).get<std::uint64_t>();
    }
  }
  return whole;
}

void serve_ranks(const ModelFlags& model_flags, const ServeFlags& flags,
                 const ranks::Layout& layout) {
  Front front(model_flags, flags);
  StatusLine status(progress_log_seconds);
  text::ModelSource source = open_source(model_flags.model, model_flags.revision, status);
  const model::Config config = config_for(resolved(model_flags), source);
  if (layout.uses_mpi) {
    kernels::mpi::require_module();
  }
  server::TextInterface text = load_text(source, config, model_flags.synthetic(), flags.text);
  status.erase();

  ranks::RankGroup group(layout);
  Loaded loaded{.text = std::move(text),
                .executor = group,
                .description = describe_all(group),
                .group = &group};
  if (!model_flags.profile_folder.empty()) {
    loaded.set_profiling = [&](bool is_on) { group.set_profiling(is_on); };
  }
  front.serve(std::move(loaded));
}

ranks::Layout layout_of(const ModelFlags& model_flags, const ServeFlags& flags) {
  ranks::Layout layout{.ranks = model_flags.options.topology.ranks,
                       .nodes = flags.nodes,
                       .uses_mpi = model_flags.device.device == "cpu",
                       .address = flags.front_address,
                       .command = flags.command_line,
                       .heartbeat_seconds = flags.heartbeat_seconds};
  if (layout.ranks % layout.nodes != 0) {
    fail("--nnodes ({}) must divide --tensor-parallel-size ({})", layout.nodes, layout.ranks);
  }
  if (flags.node >= layout.nodes) {
    fail("--node-rank ({}) must be below --nnodes ({})", flags.node, layout.nodes);
  }
  if (layout.nodes > 1 && layout.address.empty()) {
    fail("--nnodes needs --dist-init-addr, where the first node waits for the others");
  }
  const bool was_started_by_another = layout.nodes > 1 || !flags.rank_of.empty();
  layout.token =
      was_started_by_another ? link::require_token("a job on several nodes") : random_secret();
  return layout;
}

}  // namespace

int serve(const ModelFlags& model_flags, const ServeFlags& flags) {
  raise_open_file_limit();
  const ranks::Layout layout = layout_of(model_flags, flags);
  if (!flags.rank_of.empty()) {
    return run_rank(model_flags, flags, layout);
  }
  if (flags.node > 0) {
    ranks::follow(layout, flags.node);
  } else if (layout.ranks > 1) {
    serve_ranks(model_flags, flags, layout);
  } else {
    serve_alone(model_flags, flags);
  }
  return 0;
}

}  // namespace infersweep::engine_cli
