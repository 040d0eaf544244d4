#include "sweep/worker.hpp"

#include <algorithm>
#include <csignal>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/json.hpp"
#include "base/machine.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "load/benchmark.hpp"
#include "matrix/load_block.hpp"
#include "runners/guard.hpp"
#include "runners/holdings.hpp"
#include "runners/launch/launch_meter.hpp"
#include "sweep/container_access.hpp"
#include "sweep/diagnosis.hpp"
#include "sweep/job_run.hpp"
#include "sweep/model_catalogue.hpp"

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
        mailbox_(order_.launch.work_folder) {}

  void run() {
    const fs::path done = order_.launch.work_folder / done_file;
    for (point_ = parse_integer(read_tail(done, 32)).value_or(0);
         point_ < order_.points.size() && run_point(); ++point_) {
      write_file(done, std::to_string(point_ + 1));
      wait_for_commit();
    }
    for (const std::string& name : deployment_ ? deployment_->end() : std::vector<std::string>()) {
      print(fmt::format("warning: part of the {} process has outlived SIGKILL", name));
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
  void post(Message message) {
    message.point = point_;
    message.phase = outcome_.phase;
    message.folder = outcome_.folder;
    mailbox_.post(message);
  }

  /// So that a point is safe before the next begins, and storing it does not disturb that one.
  void wait_for_commit() const {
    for (const double start = monotonic_seconds(); !mailbox_.is_empty();) {
      throw_if_interrupted();
      sleep_seconds(std::clamp((monotonic_seconds() - start) / 10, 0.001, 0.2));
    }
  }

  /// Returns whether it is ok. Every failure becomes a report; only an interrupt is thrown.
  bool run_point() {
    const OrderedPoint& point = order_.points[point_];
    const double start = monotonic_seconds();
    begin_outcome(point);
    try {
      load::streams_for(matrix::load_options_of(point.job));
      make_folder_for(point);
      if (!server_) {
        launch(point.job);
      }
      describe_launch();
      measure_job(point,
                  {*deployment_, *server_, *meter_, settings_.exclusive, model_, prompts_, *this},
                  outcome_);
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      throw_if_interrupted();  // Whoever signalled us may have signalled the engine too.
      outcome_.fail(runners::failure_of(error, usual_class_of(outcome_.phase)));
    }
    if (outcome_.failure && deployment_) {
      investigate();
    }
    outcome_.seconds = monotonic_seconds() - start;
    try {
      write_measured_files(point.job, outcome_);
    } catch (const Error& error) {
      print(fmt::format("warning: {}", error.what()));
    }
    post({.kind = Message::Kind::report,
          .report = {sample_of(point.job, outcome_), request_rows(outcome_), outcome_.failure}});
    return !outcome_.failure;
  }

  void begin_outcome(const OrderedPoint& point) {
    outcome_ = {.phase = "config",
                .start_unix = unix_seconds(),
                .resume_hash = point.resume_hash,
                .model_commit = point.job.setup.revision,
                .plan = order_.launch.plan,
                .service = order_.service};
    memory_kills_ = memory_kills();
    log_sizes_.clear();
    for (const fs::path& log : logs()) {
      log_sizes_[log] = is_file(log) ? fs::file_size(log) : 0;
    }
  }

  [[nodiscard]] std::vector<fs::path> logs() const {
    std::vector<fs::path> files;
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

  void launch(const matrix::Job& job) {
    enter("set-up");
    runners::Launch launch = order_.launch;
    grant_container_access(launch);
    deployment_.emplace(launch, [&](const std::string& step) { post({.text = step}); });
    deployment_->start();
    LiveServer& server = server_.emplace(*deployment_, order_.service, job.setup.model);
    describe_launch();

    enter("model");  // While the engine loads.
    model_ = read_model(job, [&](std::string_view activity) { show(activity, 0); }).text;

    enter("start-up");
    server.wait_until_ready(order_.start_up_seconds, [&](std::string_view log_line) {
      show(log_line.empty() ? "starting" : printable(log_line, 60), 0);
    });
    outcome_.engine = engine_ = server.describe();
    heed_description(JsonField::parse(engine_, "the engine's description"));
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
    outcome_.server_url = server_->url();
    outcome_.engine = engine_;
    outcome_.processes = deployment_->processes();
    outcome_.placement = {.launch = order_.launch.work_folder.filename(),
                          .turn = static_cast<int>(point_) + 1,
                          .folder = order_.launch.folder(),
                          .slurm_job = slurm_job(),
                          .site_variables = settings_.variables()};
    for (const runners::SurveyedNode& node : deployment_->nodes()) {
      outcome_.placement->nodes.push_back(node.survey);
    }
  }

  [[nodiscard]] std::string slurm_job() const {
    return settings_.slurm ? environment_variable("SLURM_JOB_ID").value_or("") : "";
  }

  /// Finds the cause behind what went wrong: a lost node, or what the engine logged.
  void investigate() {
    constexpr std::uint64_t examined_bytes = 256 * kibibyte;
    try {
      deployment_->check_nodes();
    } catch (const runners::ClassedError& loss) {
      outcome_.fail(loss.failure());
    }
    std::string text;
    for (const auto& [log, earlier_size] : log_sizes_) {
      const std::uint64_t size = is_file(log) ? fs::file_size(log) : 0;
      text += read_tail(log, std::min(size - earlier_size, examined_bytes)) + "\n";
    }
    const std::optional<runners::EndedProcess> ended = deployment_->find_ended(0);
    if (ended && ended->status.signal == SIGKILL && memory_kills() > memory_kills_) {
      text += "(nothing, but the kernel has run out of memory and killed a process)";
    }
    outcome_.failure = diagnose(*outcome_.failure, text);
    if (outcome_.failure->kind == Class::out_of_memory) {
      outcome_.reason = outcome_.failure->reason;
    }
    outcome_.log_tail = server_ ? server_->log_tail() : "";
  }

  Order order_;
  const runners::Settings& settings_;
  Mailbox mailbox_;
  double next_show_ = 0;

  // Of the launch.
  std::optional<runners::Deployment> deployment_;
  std::optional<LiveServer> server_;
  std::unique_ptr<power::Meter> meter_;
  std::string engine_ = "{}";
  load::ModelText model_;
  load::PromptLedger prompts_;

  // Of the point.
  std::size_t point_ = 0;
  Outcome outcome_;
  std::map<fs::path, std::uint64_t> log_sizes_;
  std::int64_t memory_kills_ = 0;
};

}  // namespace

int work(const fs::path& work_folder) {
  name_this_process(runners::worker_name);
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
