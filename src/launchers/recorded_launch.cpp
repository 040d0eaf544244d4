#include "launchers/recorded_launch.hpp"

#include <algorithm>
#include <ranges>
#include <span>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "launchers/addresses.hpp"
#include "launchers/open_questions.hpp"
#include "launchers/paths.hpp"
#include "launchers/recorded_load.hpp"
#include "launchers/script_conduct.hpp"
#include "launchers/script_finder.hpp"
#include "launchers/trace.hpp"
#include "planning/launched_labels.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::launchers {
namespace {

bool mentions_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

/// Returns the framework whose engine the call starts, `router_name`, or else the program's name.
std::string program_of(const Call& call) {
  const Words head(call.argv.begin(),
                   call.argv.begin() + static_cast<std::ptrdiff_t>(start_of_flags(call.argv)));
  const std::string command = join(head, " ");
  for (const auto& [sign, program] :
       {std::pair("sglang.launch_server", "sglang"), std::pair("sglang serve", "sglang"),
        std::pair("vllm serve", "vllm"), std::pair("vllm.entrypoints.", "vllm"),
        std::pair("trtllm-serve", "trt"), std::pair("atom.entrypoints.", "atom"),
        std::pair(".launch_router", router_name), std::pair("vllm-router", router_name)}) {
    if (contains(command, sign)) {
      return program;
    }
  }
  std::string name =
      fs::path(head.front().starts_with("python") ? head.back() : head.front()).stem();
  std::ranges::replace_if(name, [](unsigned char each) { return std::isalnum(each) == 0; }, '-');
  return name == engine_name ? "other-server" : name;
}

std::vector<NamedServer> servers_in(const Recording& recording, const std::string& engine) {
  std::vector<NamedServer> servers;
  std::map<std::string, int> counts;
  for (const Call& call : recording.calls) {
    if (call.kind != Call::Kind::server) {
      continue;
    }
    const std::string program = program_of(call);
    const std::string name = program == engine ? engine_name : program;
    const int count = ++counts[name];
    if (is_among(name, {"sglang", "vllm", "trt", "atom"})) {
      fail<NotCarried>("{}: it starts {}, and its row's framework is {}", call.location, name,
                       engine);
    }
    if (call.is_in_own_venv) {
      fail<NotCarried>("{}: it starts a server from a virtual environment of its own",
                       call.location);
    }
    if ((count > 1 && is_among(name, {engine_name, router_name})) ||
        (name != router_name && name != engine_name && counts.contains(engine_name))) {
      fail<NotCarried>("{}: it starts '{}' after its engine, where a tuning has only one router",
                       call.location, call.describe());
    }
    servers.push_back({count == 1 ? name : fmt::format("{}-{}", name, count), &call});
  }
  if (!counts.contains(engine_name)) {
    fail<NotCarried>("{}: it starts '{}', and no {}", servers.back().call->location,
                     servers.back().call->describe(), engine);
  }
  return servers;
}

/// These are for the shell, the script's own load client or the choice of GPUs, which is the
/// runner's.
bool is_not_for_servers(const std::string& name) {
  return is_among(name, {"_", "SHLVL", "PWD", "OLDPWD", "PORT", "MODEL_PATH", "GPU_METRICS_CSV",
                         "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "WEKA_LOADER_OVERRIDE",
                         "RESULT_DIR", "GPU_COUNT", "MAX_MODEL_LEN"}) ||
         name.ends_with("_VISIBLE_DEVICES") ||
         std::ranges::any_of(std::array{"BASH_", "AIPERF_", "AGENTIC_", "EVAL_", "INFMAX_"},
                             [&](const char* start) { return name.starts_with(start); });
}

/// Returns the variables that the call has, less those that `others` has with the same value.
Environment variables_beyond(const Call& call, const Environment& others) {
  Environment own = call.environment;
  std::erase_if(own, [&](const auto& variable) {
    const auto other = others.find(variable.first);
    return is_not_for_servers(variable.first) || (other != others.end() && *other == variable);
  });
  return own;
}

bool installs_load_client(const Call& call) {
  const std::string command = join(call.argv, " ");
  return call.is_in_own_venv ||
         (contains(command, " install ") &&
          mentions_any(command, {"utils/aiperf", "utils/agentic-benchmark"}));
}

void append_flag(Words& argv, const GivenFlag& flag) {
  argv.push_back(flag.is_joined ? flag.name + "=" + flag.values.front() : flag.name);
  argv.insert(argv.end(), flag.values.begin() + (flag.is_joined ? 1 : 0), flag.values.end());
}

class LaunchReader {
 public:
  LaunchReader(const Recording& recording, const Job& job, const fs::path& checkout)
      : recording_(recording),
        job_(job),
        checkout_(checkout),
        engine_(engine_of(job)),
        servers_(servers_in(recording, engine_)),
        addresses_(servers_, calls_of(Call::Kind::request)),
        paths_(recording, checkout, job.setup.model) {}

  Launch read() {
    for (const NamedServer& server : servers_) {
      add_process(server);
    }
    launch_.ports = addresses_.further_ports();
    if (const auto router = launch_.ports.find(router_name); router != launch_.ports.end()) {
      router->second.erase("prometheus");  // The recipe has it.
      std::erase_if(launch_.ports, [](const auto& each) { return each.second.empty(); });
    }
    launch_.files_read = paths_.read_from_checkout;
    for (const TracedCommand& command : recording_.trace) {
      const std::string file = command.location.substr(0, command.location.rfind(':'));
      if (!file.starts_with('/')) {
        launch_.files_read.insert(file);
      }
    }
    launch_.reads_image_name =
        std::ranges::any_of(trace_of_launch(recording_), [&](const TracedCommand& command) {
          return contains(command.text, "IMAGE") ||
                 (contains(job_.setup.image, ":") && contains(command.text, job_.setup.image));
        });
    add_open_questions(recording_, checkout_, launch_);
    if (!job_.eval_only) {
      add_measurement();
    }
    return std::move(launch_);
  }

 private:
  [[nodiscard]] std::vector<Call> calls_of(Call::Kind kind) const {
    std::vector<Call> calls;
    std::ranges::copy_if(recording_.calls, std::back_inserter(calls),
                         [&](const Call& call) { return call.kind == kind; });
    return calls;
  }

  std::string named(const NamedServer& server, const Call& call, const std::string& label,
                    const std::string& value) {
    if (value.find_first_of({word_mark, group_mark}) != std::string::npos ||
        !is_valid_utf8(value)) {
      fail<NotCarried>("{}: '{}' is not text", call.location, printable(value));
    }
    if (value.ends_with('\r')) {
      fail<NotCarried>("{}: '{}' comes from a file whose lines end as on Windows", call.location,
                       trim(printable(value)));
    }
    return addresses_.named(server.name, label,
                            paths_.named(without_secrets(call, value), call, *server.call));
  }

  /// A tuning is to be committed, so no password may stand in it.
  std::string without_secrets(const Call& call, const std::string& text) {
    std::string hidden = SecretHider().in_text(text);
    if (hidden != text) {
      launch_.add_obstacle(fmt::format("{}: it passes on a secret, for which the tuning has {}",
                                       call.location, hidden_secret));
    }
    return hidden;
  }

  /// A launch makes a key of its own, and a site or the user's environment gives any token.
  bool is_left_out_as_secret(const Call& call, const std::string& label) {
    const bool is_secret = is_secret_name(label.substr(label.find_first_not_of('-')));
    if (is_secret) {
      launch_.notes.insert(
          fmt::format("{}: {} holds a secret, and is left out", call.location, label));
    }
    return is_secret;
  }

  Words argv_of(const NamedServer& server) {
    const Call& call = *server.call;
    Words argv;
    for (const std::string& word : call.argv | std::views::take(start_of_flags(call.argv))) {
      argv.push_back(named(server, call, "", word));
    }
    Words& given = launch_.given[server.name];
    given.assign(call.argv.begin(), call.argv.begin() + std::ssize(argv));
    for (GivenFlag& flag : flags_in(call.argv)) {
      if (!flag.values.empty() && is_left_out_as_secret(call, flag.name)) {
        continue;
      }
      append_flag(given, flag);
      const bool names_model = replace_all(flag.name, "_", "-") == "--served-model-name";
      for (std::string& value : flag.values) {
        value = names_model ? "${model}" : named(server, call, flag.name, value);
      }
      append_flag(argv, flag);
    }
    return argv;
  }

  void add_process(const NamedServer& server) {
    const Call& call = *server.call;
    add_set_up(server);
    const Words argv = argv_of(server);
    launch_.add_argv(server.name, argv);
    std::erase_if(launch_.settings, [](const Setting& each) { return is_address_flag(each.key); });
    for (const auto& [name, value] : variables_beyond(call, recording_.environment)) {
      if (!is_left_out_as_secret(call, name)) {
        launch_.set({server.name, Section::environment, {name}}, named(server, call, name, value));
      }
    }
    if (server.name == engine_name) {
      finish_engine(call, argv);
    } else if (server.name != router_name && addresses_.has_main_port(server.name)) {
      launch_.set({server.name, Section::health}, addresses_.health_path_of(server.name));
    }
    add_files(server);
  }

  /// A file that the script wrote may name further ones, so this goes on until none is left.
  void add_files(const NamedServer& server) {
    const Call& call = *server.call;
    const auto is_new = [&](const auto& file) { return !taken_files_.contains(file.first); };
    for (auto file = std::ranges::find_if(paths_.files, is_new); file != paths_.files.end();
         file = std::ranges::find_if(paths_.files, is_new)) {
      taken_files_.insert(file->first);
      // A file of the checkout, such as a patch, was not written for this launch's places.
      const bool is_generated = std::ranges::any_of(
          call.files, [&](const auto& written) { return written.second == file->second; });
      launch_.set({server.name, Section::files, {file->first}},
                  is_generated ? addresses_.named(
                                     server.name, "",
                                     paths_.named_within(without_secrets(call, file->second), call))
                               : as_template(file->second));
    }
  }

  void finish_engine(const Call& call, const Words& argv) {
    if (!contains(join(argv, " "), "${model-path}")) {
      fail<NotCarried>("{}: its engine is not given its row's model", call.location);
    }
    launch_.engine_location = call.location;
    launch_.forces_acceptance = sweep::forced_length_in(call.argv, call.environment).has_value();
    if (engine_ == "trt") {
      take_options_file(call);
    }
    for (const Key& key :
         {Key{engine_name, Section::flags, {"--trust-remote-code"}},
          Key{engine_name, Section::flags, {"--trust_remote_code"}},
          Key{engine_name, Section::yaml, {"options.yaml", "trust_remote_code"}}}) {
      if (const std::string* value = launch_.find(key);
          value != nullptr && is_among(*value, {"", "true"})) {
        launch_.erase(key);
        launch_.set({engine_name, Section::variables, {"trust-remote-code"}}, trusts_seen_models);
      }
    }
    Words added = reporting_flags_of(engine_);
    std::erase_if(added,
                  [&](const std::string& flag) { return std::ranges::count(argv, flag) > 0; });
    if (!added.empty()) {
      launch_.notes.insert(fmt::format(
          "infersweep adds {} to the script's flags, to check each sample", join(added, " and ")));
    }
  }

  /// TensorRT-LLM's options become keys of their own, which an override can change one by one.
  void take_options_file(const Call& call) {
    for (const char* flag : {"--extra_llm_api_options", "--config"}) {
      const Key key{engine_name, Section::flags, {flag}};
      const std::string value = launch_.find(key) == nullptr ? "" : *launch_.find(key);
      const std::string name = value.substr(value.rfind('/') + 1);
      if (!paths_.files.contains(name)) {
        continue;
      }
      try {
        launch_.add_yaml(engine_name, "options.yaml",
                         paths_.named_within(without_secrets(call, paths_.files.at(name)), call));
      } catch (const Error& error) {
        fail<NotCarried>("{}: its file {} cannot be carried over: {}", call.location, name,
                         error.what());
      }
      launch_.set(key, replace_all(value, "/" + name, "/server.options.yaml"));
      taken_files_.insert(name);
    }
  }

  /// Each process may have a container of its own, so each gets all that was set up before it.
  void add_set_up(const NamedServer& server) {
    std::string commands;
    for (const Call& call : std::span(recording_.calls.data(), server.call)) {
      const bool sets_up = call.kind == Call::Kind::set_up || call.kind == Call::Kind::python;
      if (sets_up && !installs_load_client(call) && !only_checks_weights(call, server)) {
        commands += group_mark + marked_words(set_up_command_of(call, server));
      }
    }
    if (!commands.empty()) {
      launch_.set({server.name, Section::setup}, commands);
    }
  }

  /// Python is not run, so what it would print is unknown, and so is what it would do to a model.
  bool only_checks_weights(const Call& call, const NamedServer& server) {
    if (call.kind != Call::Kind::python) {
      return false;
    }
    std::string given = join(call.argv, " ");
    for (const auto& [name, value] : variables_beyond(call, server.call->environment)) {
      given += " " + value;
    }
    const bool is_on_weights = paths_.mentions_weights(given + call.input);
    if (is_on_weights &&
        mentions_any(given + call.input, {"write", "dump(", "rename", "replace(", "unlink",
                                          "remove", "copy", "symlink", ".py"})) {
      fail<NotCarried>("{}: it runs Python that may change the model's files", call.location);
    }
    if (call.is_read && std::ranges::count(call.argv, "pip") == 0) {
      fail<NotCarried>("{}: it reads what Python prints, which the import does not run",
                       call.location);
    }
    if (is_on_weights) {
      launch_.notes.insert(
          fmt::format("{}: its check of a model's files is left out", call.location));
    }
    return is_on_weights;
  }

  Words set_up_command_of(const Call& call, const NamedServer& server) {
    if (call.folder != workspace) {
      fail<NotCarried>("{}: it runs '{}' in {}, where a tuning cannot", call.location,
                       call.describe(), printable(call.folder));
    }
    Words words;
    for (const auto& [name, value] : variables_beyond(call, server.call->environment)) {
      if (!is_left_out_as_secret(call, name)) {
        words.push_back(name + "=" + named(server, call, name, value));
      }
    }
    if (!words.empty()) {
      words.insert(words.begin(), "env");
    }
    const std::string file = fmt::format("input-of-line-{}", split(call.location, ':').back());
    if (!call.input.empty()) {
      paths_.files[file] = without_secrets(call, call.input);
      words.insert(words.end(), {"sh", "-c", R"(exec "$@" <"$0")", "${folder}/" + file});
    }
    for (const std::string& word : call.argv) {
      if (is_users_path(word)) {
        fail<NotCarried>("{}: it reaches for {}, which is outside its sandbox", call.location,
                         printable(word));
      }
      words.push_back(named(server, call, "", word));
    }
    return words;
  }

  void add_measurement() {
    const std::vector<Call> loads = calls_of(Call::Kind::load);
    if (last_call_of(recording_, Call::Kind::load) < servers_.back().call) {
      fail<NotCarried>("{}: it starts a server after its load", servers_.back().call->location);
    }
    if (loads.size() > 1) {
      fail<NotCarried>("{}: it runs a second load, and a job has one", loads[1].location);
    }
    for (const GivenFlag& flag : flags_in(loads.front().argv)) {
      const std::string target = addresses_.process_at(join(flag.values, " "));
      if (is_among(flag.name, {"--url", "--base-url"}) && !target.empty() &&
          target != servers_.back().name) {
        fail<NotCarried>("{}: its load goes to the {}, and not to the {}", loads.front().location,
                         target, servers_.back().name);
      }
    }
    add_load(recording_, loads.front(), job_, launch_);
    // A package that is installed once the servers run can only be for the script's load client.
    for (const Call* call = servers_.back().call; call->kind != Call::Kind::load; ++call) {
      const std::string command = join(call->argv, " ");
      const bool is_action = call->kind == Call::Kind::python || call->kind == Call::Kind::set_up;
      if ((is_action && !call->is_in_own_venv && !contains(command, " install ")) ||
          (call->kind == Call::Kind::request &&
           mentions_any(command, {"POST", " -d ", " --data"}))) {
        launch_.notes.insert(fmt::format("{}: '{}', which runs before the load, is left out",
                                         call->location, call->describe()));
      }
    }
  }

  const Recording& recording_;
  const Job& job_;
  const fs::path& checkout_;
  std::string engine_;
  std::vector<NamedServer> servers_;
  Addresses addresses_;
  Paths paths_;
  std::set<std::string> taken_files_;
  Launch launch_;
};

}  // namespace

Launch launch_of(const Recording& recording, const Job& job, const std::string& script,
                 const fs::path& checkout) {
  try {
    require_good_conduct(recording, script, !job.eval_only);
    return LaunchReader(recording, job, checkout).read();
  } catch (const Hang&) {
    throw;
  } catch (const NotCarried& error) {
    const std::string reason = SecretHider().in_prose(error.what());
    const std::string caller =
        reason.starts_with(script + ":")
            ? ""
            : caller_in(recording, script, reason.substr(0, reason.find(": ")));
    throw NotCarried(caller.empty() ? reason : fmt::format("{}: in {}", caller, reason));
  }
}

}  // namespace infersweep::launchers
