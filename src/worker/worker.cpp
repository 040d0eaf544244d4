#include "worker/worker.hpp"

#include <algorithm>
#include <chrono>
#include <future>

#include "channel/messages.hpp"
#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/ranges.hpp"
#include "core/utf8.hpp"
#include "diagnosis/diagnosis.hpp"
#include "job/job_load.hpp"
#include "load/benchmark.hpp"
#include "outcome/provenance.hpp"
#include "planning/launch_secrets.hpp"
#include "planning/model_catalogue.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "runners/channel.hpp"
#include "runners/guard.hpp"
#include "runners/launch/launch_meter.hpp"
#include "worker/container_access.hpp"
#include "worker/job_run.hpp"
#include "worker/launcher_run.hpp"
#include "worker/readiness.hpp"
#include "worker/server_labels.hpp"

namespace infersweep::sweep {
namespace {

/// Shows the sweep that its worker is alive, whatever the worker's own thread is busy with.
class Heartbeat {
 public:
  /// `channel` must outlive this object.
  Heartbeat(runners::WorkerChannel& channel, double interval_seconds)
      : beating_(
            std::async(std::launch::async, [&channel, interval_seconds, stop = stop_.get_future()] {
              const std::chrono::duration<double> interval(interval_seconds);
              while (stop.wait_for(interval) == std::future_status::timeout) {
                try {
                  channel.send(encode(Message{.kind = Message::Kind::heartbeat}));
                } catch (const Error&) {
                  continue;  // The worker's own next message will show what is wrong.
                }
              }
            })) {}
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat() { stop_.set_value(); }

 private:
  std::promise<void> stop_;
  std::future<void> beating_;  ///< Its destructor waits for the thread.
};

using Class = runners::Failure::Class;

Class usual_class_of(Phase phase) {
  if (phase <= Phase::set_up) {
    return phase == Phase::config ? Class::config : Class::set_up;
  }
  return phase == Phase::start_up ? Class::start_up : Class::load;
}

class Worker final : public ProgressSink {
 public:
  Worker(LaunchSpec spec, runners::WorkerChannel& channel)
      : spec_(std::move(spec)),
        settings_(spec_.launch.settings),
        channel_(channel),
        first_jobs_(spec_.jobs.size()),
        hider_(hider_for(spec_.jobs.front().job, spec_.launch.plan, settings_)) {}

  void run() {
    try {
      constexpr int beats_in_silence = 12;
      const Heartbeat heartbeat(channel_, spec_.silence_seconds / beats_in_silence);
      for (job_ = channel_.jobs_done(); has_job() && run_job(); ++job_) {
        channel_.save_jobs_done(job_ + 1);
        // So a result is safe before the next job begins, and storing it does not disturb that.
        channel_.wait_for_acknowledgement();
      }
      end_processes();
      launcher_.reset();  // Its warnings must come before the last message.
    } catch (...) {
      // The sweep usually does this, but it may be what has been killed.
      deployment_.reset();
      launcher_.reset();
      hide_secrets_in_folders({spec_.launch.log_folder}, hider_);
      throw;
    }
    post({.kind = Message::Kind::done});
  }

  void enter(Phase phase) override {
    outcome_.phase = phase;
    post({.activity = {name_of(phase)}});
  }

  void show(Activity activity) override {
    if (monotonic_seconds() >= next_show_) {
      next_show_ = monotonic_seconds() + (settings_.is_on_cluster() ? 2 : 0.25);
      post({.activity = std::move(activity)});
    }
  }

  void print(std::string_view line) override {
    post({.kind = Message::Kind::warning, .activity = {printable(line, 1000)}});
  }

 private:
  /// A secret that had been cut short would not be recognised.
  void show_log_line(std::string_view line) { show({printable(hider_.in_text(line), 60)}); }

  bool has_job() {
    while (job_ >= spec_.jobs.size()) {
      const std::optional<std::string> added = channel_.read(1 + spec_.jobs.size() - first_jobs_);
      if (!added) {
        return false;
      }
      spec_.jobs.push_back(decode_job_spec(*added));
    }
    return true;
  }

  void end_processes() {
    for (const std::string& name : deployment_ ? deployment_->end() : std::vector<std::string>()) {
      print(fmt::format("warning: part of the {} process has outlived SIGKILL", name));
    }
  }

  void post(Message message) {
    message.job = job_;
    message.phase = outcome_.phase;
    message.folder = outcome_.folder;
    message.activity.text = hider_.in_prose(message.activity.text);
    channel_.send(encode(message));
  }

  /// Returns whether the launch goes on. Every failure but an interrupt becomes a result.
  bool run_job() {
    const JobSpec& job_spec = spec_.jobs[job_];
    const double start = monotonic_seconds();
    begin_outcome(job_spec);
    try {
      load::streams_for(load_options_of(job_spec.job));
      make_folder_for(job_spec);
      if (spec_.service.result_stem.empty()) {
        read_traces(job_spec.job);
        measure(job_spec);
      } else {
        take_from_launcher(job_spec);
      }
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      throw_if_interrupted();  // Whoever signalled us may have signalled the engine too.
      outcome_.fail(runners::failure_of(error, usual_class_of(outcome_.phase)));
    }
    // A launcher that has ended has nothing more to go wrong, and its other results are paid for.
    const bool ends_launch = outcome_.failure && !(launcher_ && launcher_->has_ended());
    if (outcome_.failure && deployment_) {
      describe_launch();  // Its flags may have been fitted since.
      investigate();
    }
    outcome_.seconds = monotonic_seconds() - start;
    outcome_.reason = hider_.in_prose(outcome_.reason);
    outcome_.log_tail = hider_.in_text(outcome_.log_tail);
    try {
      write_measured_files(job_spec.job, outcome_);
    } catch (const Error& error) {
      print(fmt::format("warning: {}", error.what()));
    }
    post({.kind = Message::Kind::result,
          .result = {sample_of(job_spec.job, outcome_), request_rows(outcome_), outcome_.failure,
                     ends_launch}});
    return !ends_launch;
  }

  void measure(const JobSpec& job_spec) {
    if (!server_) {
      launch(job_spec.job);
      note_log_sizes();  // What it logged while it started well explains no later failure.
    }
    describe_launch();
    check_engine_is_kept(job_spec);
    measure_job(job_spec,
                {*deployment_, *server_, *meter_, settings_.exclusive, model_.text, prompts_,
                 dataset_ ? &*dataset_ : nullptr, *this, spec_, facts_.has_no_cache},
                outcome_);
  }

  /// Traces are read before a server starts, and once for all the jobs in a row that replay them.
  void read_traces(const Job& job) {
    const LoadOptions load = load_options_of(job);
    const std::string key = load.is_trace() && !job.eval_only ? traces::reading_key_of(load) : "";
    if (key != dataset_key_) {
      dataset_key_.clear();
      dataset_.reset();
      if (!key.empty()) {
        dataset_ =
            traces::read_dataset(load, [&](std::string_view text) { show({std::string(text)}); });
      }
      dataset_key_ = key;
    }
  }

  /// An image's tag may have moved, or an engine been upgraded, which no plan shows.
  void check_engine_is_kept(const JobSpec& job_spec) {
    if (job_spec.kept_engine.empty()) {
      return;
    }
    if (const std::string engine = provenance_of(job_spec.job, outcome_).summary().engine;
        !engine.empty() && engine != job_spec.kept_engine) {
      throw runners::ClassedError(
          {Class::config,
           fmt::format("the run's other samples had {}, and this launch has {}; a run never "
                       "mixes them, so start a new one",
                       job_spec.kept_engine, engine)});
    }
  }

  void take_from_launcher(const JobSpec& job_spec) {
    if (!launcher_) {
      launcher_.emplace(spec_, *this);
      deploy();
      describe_launch();
      enter(Phase::load);
      launcher_->await(*deployment_, job_spec.job,
                       [&](std::string_view line) { show_log_line(line); });
    }
    outcome_.phase = Phase::load;
    describe_launch();
    launcher_->take(job_spec, outcome_);
  }

  void begin_outcome(const JobSpec& job_spec) {
    outcome_ = {.phase = Phase::config,
                .start_unix = unix_seconds(),
                .resume_hash = job_spec.resume_hash,
                .model_commit = job_spec.job.setup.revision,
                .plan = spec_.launch.plan,
                .service = spec_.service};
    memory_kills_ = memory_kills();
    if (!launcher_) {
      note_log_sizes();
    }
  }

  void note_log_sizes() {
    for (const fs::path& log : logs()) {
      log_sizes_[log] = is_file(log) ? fs::file_size(log) : 0;
    }
  }

  [[nodiscard]] std::vector<fs::path> logs() const {
    return to_vector(spec_.launch.plan.processes, [&](const plan::PlannedProcess& process) {
      return spec_.launch.log_of(process.name);
    });
  }

  void make_folder_for(const JobSpec& job_spec) {
    if (job_ == 0) {
      outcome_.folder = job_spec.folder;
      return;
    }
    outcome_.folder = make_new_folder(job_spec.folder);
    for (const fs::path& log : logs()) {
      std::error_code has_no_links;
      fs::create_symlink(log.lexically_relative(outcome_.folder), outcome_.folder / log.filename(),
                         has_no_links);
    }
  }

  void deploy() {
    enter(Phase::set_up);
    runners::Launch launch = spec_.launch;
    grant_container_access(launch);
    deployment_.emplace(launch, [&](const std::string& step) { post({.activity = {step}}); });
    hider_.learn(deployment_->launch().api_key);
    deployment_->start();
  }

  void launch(const Job& job) {
    deploy();
    LiveServer& server = server_.emplace(*deployment_, spec_.service, load_options_of(job));
    describe_launch();

    enter(Phase::model);  // While the engine starts.
    const auto on_progress = [&](std::string_view activity) { show({std::string(activity)}); };
    if (job.setup.miniature) {
      model_.text = load::read_model_text(spec_.launch.folder(), on_progress);
    } else {
      model_ = spec_.service.needs_model_config ? read_model(job, on_progress)
                                                : model_if_known(job, on_progress);
    }
    check_template(load_options_of(job));

    enter(Phase::start_up);
    constexpr double running_servers_seconds = 10;
    const double seconds = spec_.service.url.empty()
                               ? spec_.start_up_seconds
                               : std::min(spec_.start_up_seconds, running_servers_seconds);
    const Expectation expectation{first_load_of(job, model_.text), model_.text,
                                  job.setup.model_path, seconds, spec_.stuck_seconds};
    served_model_ = wait_until_ready(server, *deployment_, expectation, [&](std::string_view line) {
      show_log_line(line.empty() ? "starting" : line);
    });
    for (const std::string& note : notes_on_flags(deployment_->processes())) {
      print("warning: " + note);
    }
    deployment_->read_setups();
    const ServerDescription description = server.describe();
    outcome_.engine = engine_ = description.json;
    heed_description(description);
    facts_ = check_labels(job, server, deployment_->processes(), description, model_.plain_format);
    if (!facts_.quantised_from.empty()) {
      print(fmt::format("note: {}: its {} weights were quantised at load, with no calibration",
                        job.setup.config_key, facts_.quantised_from));
    }
  }

  /// The load would fail for this only after the weights have loaded.
  void check_template(const LoadOptions& load) const {
    if (load.chat_template && !load.is_chat() && !model_.text.chat_template &&
        !load.deepseek_v4_encoder && !spec_.service.applies_templates) {
      const load::ModelText& text = model_.text;
      throw runners::ClassedError(
          {Class::config,
           fmt::format("its prompts need the model's chat template, which its front end cannot "
                       "apply and nor can infersweep ({}); set 'backend: openai-chat' or "
                       "'use-chat-template: false' in the entry's 'load'",
                       text.tokenizer ? text.why_no_template : text.why_no_tokenizer)});
    }
  }

  void heed_description(const ServerDescription& engine) {
    if (engine.is_emulated) {
      fail("the engine runs on an emulated GPU, whose speed is no result");
    }
    for (const std::string& fallback : engine.fallbacks) {
      print("warning: " + fallback);
    }
    meter_ = runners::meter_for(*deployment_, settings_.device, engine.pci_addresses);
  }

  void describe_launch() {
    outcome_.server_url = server_ ? server_->url() : "";
    outcome_.served_model = served_model_;
    outcome_.engine = engine_;
    outcome_.quantised_from = facts_.quantised_from;
    outcome_.plan = deployment_->launch().plan;
    outcome_.processes = deployment_->processes();
    outcome_.placement = {.launch = spec_.launch.work_folder.filename(),
                          .turn = static_cast<int>(job_) + 1,
                          .folder = spec_.launch.folder(),
                          .cluster_job = runners::cluster_job_of(settings_),
                          .site_variables = settings_.variables(),
                          .nodes = to_vector(deployment_->nodes(), &runners::SurveyedNode::survey)};
  }

  /// Finds the cause behind what went wrong: a lost node, or what the engine logged.
  void investigate() {
    constexpr std::uint64_t examined_bytes = 256 * kibibyte;
    if (!deployment_->read_setups() && outcome_.failure->kind == Class::start_up) {
      outcome_.phase = Phase::set_up;
      outcome_.reason = outcome_.failure->reason =
          "before its set-up had ended, " + outcome_.reason;
      outcome_.failure->kind = Class::set_up;
    }
    try {
      deployment_->check_nodes();
    } catch (const runners::ClassedError& loss) {
      outcome_.fail(loss.failure());
    }
    std::string text;
    for (const auto& [log, earlier_size] : log_sizes_) {
      const std::uint64_t size = is_file(log) ? fs::file_size(log) : 0;
      text += read_log_tail(log, std::min(size - earlier_size, examined_bytes)) + "\n";
    }
    const std::optional<runners::EndedProcess> ended = deployment_->find_ended(0);
    if (ended && ended->status.was_killed_outright() && memory_kills() > memory_kills_) {
      text += "(nothing, but the kernel has run out of memory and killed a process)";
    }
    outcome_.failure = diagnose(*outcome_.failure, text, settings_.uses_gpus());
    outcome_.log_tail = read_log_tail(
        ended ? ended->log : spec_.launch.log_of(spec_.service.process), log_tail_bytes);
    if (outcome_.status == results::Status::failed) {
      outcome_.reason = outcome_.failure->reason;
    }
    if (outcome_.failure->kind == Class::out_of_memory) {
      blame_any_foreign_process();
    }
  }

  /// The memory may have gone to somebody else, and then the config is not at fault.
  void blame_any_foreign_process() {
    if (!settings_.uses_gpus()) {
      return;
    }
    end_processes();
    try {
      if (const std::string foreign = deployment_->user_of_gpus(); !foreign.empty()) {
        outcome_.fail({Class::allocation, fmt::format("{}; {}", outcome_.reason, foreign), true});
      }
    } catch (const runners::ClassedError& loss) {
      outcome_.fail(loss.failure());
    }
  }

  LaunchSpec spec_;
  const runners::Settings& settings_;
  runners::WorkerChannel& channel_;
  std::size_t first_jobs_;  ///< The launch spec had this many.
  SecretHider hider_;
  double next_show_ = 0;

  // These last for the launch.
  std::optional<LauncherRun> launcher_;  ///< Its lock outlasts the processes.
  std::optional<runners::Deployment> deployment_;
  std::optional<LiveServer> server_;
  std::unique_ptr<power::Meter> meter_;
  std::string engine_ = "{}";
  std::string served_model_;
  ModelFacts model_;
  ServerFacts facts_;
  load::PromptLedger prompts_;
  std::optional<traces::Dataset> dataset_;
  std::string dataset_key_;

  // These belong to the current job.
  std::size_t job_ = 0;
  Outcome outcome_;
  std::map<fs::path, std::uint64_t> log_sizes_;
  std::int64_t memory_kills_ = 0;
};

}  // namespace

int work(const fs::path& work_folder) {
  name_this_process(runners::worker_name);
  keep_descriptors_from_children();
  catch_interrupts();
  runners::WorkerChannel channel(work_folder);
  LaunchSpec spec = decode_launch_spec(*channel.read(0));
  runners::follow_sweep(work_folder, spec.launch.settings);
  Worker(std::move(spec), channel).run();
  return 0;
}

}  // namespace infersweep::sweep
