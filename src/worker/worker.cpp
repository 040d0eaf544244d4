#include "worker/worker.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "diagnosis/diagnosis.hpp"
#include "job/job_load.hpp"
#include "json/json.hpp"
#include "load/benchmark.hpp"
#include "outcome/provenance.hpp"
#include "planning/launch_secrets.hpp"
#include "planning/model_catalogue.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/log_file.hpp"
#include "platform/machine.hpp"
#include "runners/devices/reservation.hpp"
#include "runners/guard.hpp"
#include "runners/holdings.hpp"
#include "runners/launch/launch_meter.hpp"
#include "worker/container_access.hpp"
#include "worker/heartbeat.hpp"
#include "worker/job_run.hpp"
#include "worker/launcher_results.hpp"
#include "worker/readiness.hpp"
#include "worker/server_labels.hpp"

namespace infersweep::sweep {
namespace {

using Class = runners::Failure::Class;

/// Holds the number of points that are done, for a job that Slurm starts again.
constexpr const char* done_file = "done";

Class usual_class_of(const std::string& phase) {
  if (phase == "config") {
    return Class::config;
  }
  if (is_among(phase, {"model", "set-up"})) {
    return Class::set_up;
  }
  return phase == "start-up" ? Class::start_up : Class::load;
}

class Worker final : public Voice {
 public:
  explicit Worker(Order order)
      : order_(std::move(order)),
        settings_(order_.launch.settings),
        mailbox_(order_.launch.work_folder),
        hider_(hider_for(order_.points.front().job, order_.launch.plan, settings_)) {}

  void run() {
    try {
      constexpr int beats_in_silence = 12;
      const Heartbeat heartbeat(mailbox_, order_.silence_seconds / beats_in_silence);
      const fs::path done = order_.launch.work_folder / done_file;
      for (point_ = parse_integer(read_tail(done, 32)).value_or(0); has_point() && run_point();
           ++point_) {
        write_file(done, std::to_string(point_ + 1));
        wait_for_commit();
      }
      end_processes();
    } catch (...) {
      // The sweep usually does this, but it may be what has been killed.
      deployment_.reset();
      hide_secrets_in_folders({order_.launch.log_folder}, hider_);
      throw;
    }
    post({.kind = Message::Kind::farewell});
  }

  void enter(const std::string& phase) override {
    outcome_.phase = phase;
    post({.text = phase});
  }

  void show(std::string_view activity, double fraction) override {
    if (monotonic_seconds() >= next_show_) {
      next_show_ = monotonic_seconds() + (settings_.slurm ? 2 : 0.25);
      post({.text = std::string(activity), .fraction = fraction});
    }
  }

  void print(std::string_view line) override {
    post({.kind = Message::Kind::warning, .text = printable(line, 1000)});
  }

 private:
  /// A secret that had been cut short would not be recognised.
  void show_log_line(std::string_view line) { show(printable(hider_.in_text(line), 60), 0); }

  bool has_point() {
    while (point_ >= order_.points.size()) {
      std::optional<OrderedPoint> added =
          read_added_point(order_.launch.work_folder, order_.points.size());
      if (!added) {
        return false;
      }
      order_.points.push_back(std::move(*added));
    }
    return true;
  }

  void end_processes() {
    for (const std::string& name : deployment_ ? deployment_->end() : std::vector<std::string>()) {
      print(fmt::format("warning: part of the {} process has outlived SIGKILL", name));
    }
  }

  void post(Message message) {
    message.point = point_;
    message.phase = outcome_.phase;
    message.folder = outcome_.folder;
    message.text = hider_.in_prose(message.text);
    mailbox_.post(message);
  }

  /// So that a point is safe before the next begins, and storing it does not disturb that one.
  void wait_for_commit() const {
    for (const double start = monotonic_seconds(); !mailbox_.is_empty();) {
      throw_if_interrupted();
      sleep_seconds(std::clamp((monotonic_seconds() - start) / 10, 0.001, 0.2));
    }
  }

  /// Returns whether the launch goes on. Every failure becomes a report; only an interrupt is
  /// thrown.
  bool run_point() {
    const OrderedPoint& point = order_.points[point_];
    const double start = monotonic_seconds();
    begin_outcome(point);
    try {
      load::streams_for(load_options_of(point.job));
      make_folder_for(point);
      if (order_.service.result_stem.empty()) {
        measure(point);
      } else {
        take_from_launcher(point);
      }
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      throw_if_interrupted();  // Whoever signalled us may have signalled the engine too.
      outcome_.fail(runners::failure_of(error, usual_class_of(outcome_.phase)));
    }
    // A launcher that has ended has nothing more to go wrong, and its other results are paid for.
    const bool ends_launch = outcome_.failure && !launcher_has_ended_;
    if (outcome_.failure && deployment_) {
      describe_launch();  // Its flags may have been fitted since.
      investigate();
    }
    outcome_.seconds = monotonic_seconds() - start;
    outcome_.reason = hider_.in_prose(outcome_.reason);
    outcome_.log_tail = hider_.in_text(outcome_.log_tail);
    try {
      write_measured_files(point.job, outcome_);
    } catch (const Error& error) {
      print(fmt::format("warning: {}", error.what()));
    }
    post({.kind = Message::Kind::report,
          .report = {sample_of(point.job, outcome_), request_rows(outcome_), outcome_.failure,
                     ends_launch}});
    return !ends_launch;
  }

  void measure(const OrderedPoint& point) {
    if (!server_) {
      launch(point.job);
      note_log_sizes();  // What it logged while it started well explains no later failure.
    }
    describe_launch();
    check_engine_is_kept(point);
    measure_job(point,
                {*deployment_, *server_, *meter_, settings_.exclusive, model_.text, prompts_, *this,
                 order_, facts_.has_no_cache},
                outcome_);
  }

  /// An image's tag may have moved, or an engine been upgraded, which no plan shows.
  void check_engine_is_kept(const OrderedPoint& point) {
    if (point.kept_engine.empty()) {
      return;
    }
    if (const std::string engine = provenance_of(point.job, outcome_).summary().engine;
        !engine.empty() && engine != point.kept_engine) {
      throw runners::ClassedError(
          {Class::config,
           fmt::format("the run's other points had {}, and this launch has {}; a run never "
                       "mixes them, so start a new one",
                       point.kept_engine, engine)});
    }
  }

  void take_from_launcher(const OrderedPoint& point) {
    if (!launcher_) {
      wait_for_working_folder();
      launcher_.emplace(fs::current_path(), order_.service.result_stem);
      deploy();
      describe_launch();
      enter("load");
      await_launcher();
    }
    outcome_.phase = "load";
    describe_launch();
    const std::string ending = launcher_ending_.empty() ? "" : "the launcher " + launcher_ending_;
    try {
      launcher_->take(point, outcome_);
    } catch (const Error& error) {
      fail("{}{}{}", ending, ending.empty() ? "" : "; ", error.what());
    }
    outcome_.reason = outcome_.reason.empty() ? ending : outcome_.reason;
  }

  /// Launchers leave files of fixed names there, which nothing else could tell apart.
  void wait_for_working_folder() {
    const fs::path file = runners::lock_folder() /
                          fmt::format("folder-{:016x}", stable_hash(fs::current_path().native()));
    const double deadline = monotonic_seconds() + order_.launcher_seconds;
    for (folder_lock_ = FileLock::try_to_take(file); !folder_lock_;
         folder_lock_ = FileLock::try_to_take(file)) {
      throw_if_interrupted();
      if (monotonic_seconds() > deadline) {
        fail("another launcher is still at work in {}", fs::current_path().string());
      }
      show("waiting for another launcher in this folder", 0);
      sleep_seconds(0.2);
    }
  }

  void await_launcher() {
    constexpr double file_wait_seconds = 10;  // A cluster's file system may lag.
    const fs::path log = order_.launch.log_of(order_.service.process);
    const double deadline = monotonic_seconds() + order_.launcher_seconds;
    std::optional<runners::EndedProcess> ended;
    while (!ended) {
      throw_if_interrupted();
      if (monotonic_seconds() > deadline) {
        fail("the launcher did not end within {}", format_duration(order_.launcher_seconds));
      }
      show_log_line(last_line(read_log_tail(log, kibibyte)));
      ended = deployment_->find_ended(0.2);
    }
    launcher_has_ended_ = true;
    if (!ended->status.succeeded()) {
      const std::string last_words = last_words_of(read_log_tail(log, kibibyte));
      launcher_ending_ = ended->status.describe() + (last_words.empty() ? "" : ": " + last_words);
      return;
    }
    for (const double end = monotonic_seconds() + file_wait_seconds;
         !launcher_->has_any(order_.points[point_].job) && monotonic_seconds() < end;) {
      throw_if_interrupted();
      sleep_seconds(0.2);
    }
  }

  void begin_outcome(const OrderedPoint& point) {
    outcome_ = {.phase = "config",
                .start_unix = unix_seconds(),
                .resume_hash = point.resume_hash,
                .model_commit = point.job.setup.revision,
                .plan = order_.launch.plan,
                .service = order_.service};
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
    std::vector<fs::path> files;
    files.reserve(order_.launch.plan.processes.size());
    for (const plan::PlannedProcess& process : order_.launch.plan.processes) {
      files.push_back(order_.launch.log_of(process.name));
    }
    return files;
  }

  void make_folder_for(const OrderedPoint& point) {
    if (point_ == 0) {
      outcome_.folder = point.folder;
      return;
    }
    outcome_.folder = make_new_folder(point.folder);
    for (const fs::path& log : logs()) {
      std::error_code has_no_links;
      fs::create_symlink(log.lexically_relative(outcome_.folder), outcome_.folder / log.filename(),
                         has_no_links);
    }
  }

  void deploy() {
    enter("set-up");
    runners::Launch launch = order_.launch;
    grant_container_access(launch);
    deployment_.emplace(launch, [&](const std::string& step) { post({.text = step}); });
    hider_.learn(deployment_->launch().api_key);
    deployment_->start();
  }

  void launch(const Job& job) {
    deploy();
    LiveServer& server = server_.emplace(*deployment_, order_.service, load_options_of(job));
    describe_launch();

    enter("model");  // While the engine starts.
    const auto on_progress = [&](std::string_view activity) { show(activity, 0); };
    if (job.setup.miniature) {
      model_.text = load::read_model_text(order_.launch.folder(), on_progress);
    } else {
      model_ = order_.service.needs_model_config ? read_model(job, on_progress)
                                                 : model_if_known(job, on_progress);
    }

    enter("start-up");
    constexpr double running_servers_seconds = 10;
    const double seconds = order_.service.url.empty()
                               ? order_.start_up_seconds
                               : std::min(order_.start_up_seconds, running_servers_seconds);
    const Expectation expectation{first_load_of(job, model_.text), model_.text,
                                  job.setup.model_path, seconds, order_.stuck_seconds};
    served_model_ = wait_until_ready(server, *deployment_, expectation, [&](std::string_view line) {
      show_log_line(line.empty() ? "starting" : line);
    });
    for (const std::string& note : notes_on_flags(deployment_->processes())) {
      print("warning: " + note);
    }
    deployment_->read_setups();
    outcome_.engine = engine_ = server.describe();
    const JsonField description = JsonField::parse(engine_, "the engine's description");
    heed_description(description);
    facts_ = check_labels(job, server, deployment_->processes(), description, model_.plain_format);
    if (!facts_.quantised_from.empty()) {
      print(fmt::format("note: {}: its {} weights were quantised at load, with no calibration",
                        job.setup.config_key, facts_.quantised_from));
    }
  }

  void heed_description(const JsonField& engine) {
    if (engine["emulated"].text() == "true") {
      fail("the engine runs on an emulated GPU, whose speed is no result");
    }
    if (engine["fallbacks"].is_array()) {
      for (const JsonField& fallback : engine["fallbacks"].items()) {
        print("warning: " + fallback.string());
      }
    }
    std::vector<std::string> pci_addresses;
    for (const JsonField& address : engine["pci_addresses"].items()) {
      pci_addresses.push_back(address.string());
    }
    std::erase(pci_addresses, "");
    meter_ = runners::meter_for(*deployment_, settings_.device, pci_addresses);
  }

  void describe_launch() {
    outcome_.server_url = server_ ? server_->url() : "";
    outcome_.served_model = served_model_;
    outcome_.engine = engine_;
    outcome_.quantised_from = facts_.quantised_from;
    outcome_.plan = deployment_->launch().plan;
    outcome_.processes = deployment_->processes();
    outcome_.placement = {.launch = order_.launch.work_folder.filename(),
                          .turn = static_cast<int>(point_) + 1,
                          .folder = order_.launch.folder(),
                          .slurm_job = slurm_variable("SLURM_JOB_ID"),
                          .slurm_nodes = slurm_variable("SLURM_JOB_NODELIST"),
                          .site_variables = settings_.variables()};
    for (const runners::SurveyedNode& node : deployment_->nodes()) {
      outcome_.placement->nodes.push_back(node.survey);
    }
  }

  [[nodiscard]] std::string slurm_variable(const char* name) const {
    return settings_.slurm ? environment_variable(name).value_or("") : "";
  }

  /// Finds the cause behind what went wrong: a lost node, or what the engine logged.
  void investigate() {
    constexpr std::uint64_t examined_bytes = 256 * kibibyte;
    if (!deployment_->read_setups() && outcome_.failure->kind == Class::start_up) {
      outcome_.phase = "set-up";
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
        ended ? ended->log : order_.launch.log_of(order_.service.process), log_tail_bytes);
    if (outcome_.status == results::Status::failed) {
      outcome_.reason = outcome_.failure->reason;
    }
    if (outcome_.failure->kind == Class::out_of_memory) {
      blame_any_stranger();
    }
  }

  /// The memory may have gone to somebody else, and then the config is not at fault.
  void blame_any_stranger() {
    if (!settings_.uses_gpus()) {
      return;
    }
    end_processes();
    try {
      if (const std::string stranger = deployment_->user_of_gpus(); !stranger.empty()) {
        outcome_.fail({Class::allocation, fmt::format("{}; {}", outcome_.reason, stranger), true});
      }
    } catch (const runners::ClassedError& loss) {
      outcome_.fail(loss.failure());
    }
  }

  Order order_;
  const runners::Settings& settings_;
  Mailbox mailbox_;
  SecretHider hider_;
  double next_show_ = 0;

  // Of the launch.
  std::optional<FileLock> folder_lock_;
  std::optional<runners::Deployment> deployment_;
  std::optional<LiveServer> server_;
  std::unique_ptr<power::Meter> meter_;
  std::string engine_ = "{}";
  std::string served_model_;
  ModelFacts model_;
  ServerFacts facts_;
  load::PromptLedger prompts_;
  std::optional<LauncherResults> launcher_;
  bool launcher_has_ended_ = false;
  std::string launcher_ending_;  ///< Unless it succeeded.

  // Of the point.
  std::size_t point_ = 0;
  Outcome outcome_;
  std::map<fs::path, std::uint64_t> log_sizes_;
  std::int64_t memory_kills_ = 0;
};

}  // namespace

int work(const fs::path& work_folder) {
  name_this_process(runners::worker_name);
  keep_descriptors_from_children();
  catch_interrupts();
  Order order = read_order(work_folder);
  if (const auto& slurm = order.launch.settings.slurm) {
    const std::string wanted = runners::recorded_slurm_job(work_folder);
    if (!wanted.empty() && wanted != environment_variable("SLURM_JOB_ID")) {
      fail("this job was submitted twice, and Slurm job {} does the work", wanted);
    }
    runners::follow_heartbeat(work_folder, slurm->heartbeat_seconds);
  } else {
    runners::follow_lifeline();
  }
  Worker(std::move(order)).run();
  return 0;
}

}  // namespace infersweep::sweep
