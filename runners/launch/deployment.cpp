#include "runners/launch/deployment.hpp"

#include <algorithm>
#include <random>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "http/url.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/supervisor.hpp"
#include "runners/containers/command.hpp"
#include "runners/holdings.hpp"
#include "runners/launch/access.hpp"
#include "runners/launch/mpi.hpp"
#include "runners/launch/placement.hpp"
#include "runners/launch/remote_node.hpp"
#include "runners/launch/setup.hpp"
#include "secrets/secret_files.hpp"

namespace infersweep::runners {
namespace {

/// Gives a process its GPUs on one of the plan's nodes.
void take_seat(StartedProcess& process, const Place& place, const Survey& node, bool sees_all) {
  const auto add = [&](std::vector<Gpu>& gpus, const GpuRange& range) {
    std::copy_n(node.gpus.begin() + range.first, range.count, std::back_inserter(gpus));
  };
  if (process.seats.empty() || process.seats.back().node != place.node) {
    process.seats.push_back({place.node});
  }
  add(process.gpus, place.own);
  add(process.seats.back().visible_gpus, sees_all ? place.all : place.own);
}

/// Its name is short, since programs put sockets there, whose paths may have only 107 bytes.
std::string new_scratch_path(const Survey& node) {
  std::random_device random;
  return fs::path(node.temporary_folder) /
         fmt::format("infersweep-{:08x}{:08x}", random(), random());
}

}  // namespace

Deployment::Deployment(Launch launch, const std::function<void(const std::string&)>& on_step)
    : launch_(std::move(launch)) {
  survey_nodes();
  place_processes();
  fetch_images(on_step);
  fill_gaps();
  launch_.api_key = api_key_for(launch_, started_);
}

Deployment::~Deployment() {
  // All have their grace at once.
  for (auto& running : running_) {
    running.second.process().cut_lifeline();
  }
}

Needs Deployment::needs_of(int node) const {
  const Settings& settings = launch_.settings;
  const std::vector<int> gpus = gpus_for(launch_.plan, settings);
  const std::vector<std::vector<Place>> places = places_for(launch_.plan, settings);
  Needs needs{.launch = launch_.work_folder.filename(),
              .device = settings.device,
              .interface = settings.interface,
              .spans_hosts = gpus.size() > 1,
              .gpus = gpus[node]};
  for (std::size_t index = 0; index < places.size(); ++index) {
    const plan::PlannedProcess& process = launch_.plan.processes[index];
    if (places[index].front().node == node) {
      needs.ports.push_back(1);
      for (const std::string& name : process.ports) {
        needs.ports.push_back(process.port_counts.contains(name) ? process.port_counts.at(name)
                                                                 : 1);
      }
    }
    if (std::ranges::count(places[index], node, &Place::node) > 0) {
      needs.venvs.push_back(settings.venv_for(process.image));
    }
  }
  std::erase(needs.venvs, "");
  return needs;
}

void Deployment::survey_nodes() {
  const Settings& settings = launch_.settings;
  const std::vector<int> gpus = gpus_for(launch_.plan, settings);
  for (int number = 0; number < std::ssize(gpus); ++number) {
    nodes_.push_back({settings.is_on_cluster() ? remote_node(launch_, number) : this_node()});
  }
  for (int number = 0; number < std::ssize(gpus); ++number) {
    SurveyedNode& node = nodes_[number];
    node.survey = node.node->survey(needs_of(number));
    if (gpus.size() > 1) {
      launch_.inherited["no_proxy"] = exempt_from_proxy(node.survey.address);
    }
  }
}

void Deployment::place_processes() {
  const Settings& settings = launch_.settings;
  const std::vector<std::vector<Place>> places = places_for(launch_.plan, settings);
  std::map<int, std::size_t> ports_taken;
  for (std::size_t index = 0; index < places.size(); ++index) {
    const plan::PlannedProcess& planned = launch_.plan.processes[index];
    const int first = places[index].front().node;
    const Survey& node = nodes_[first].survey;
    const auto take_port = [&] { return node.ports.at(ports_taken[first]++); };
    const bool has_mpirun = mpi_start_of(planned, settings) == MpiStart::mpirun;
    StartedProcess& process = started_.emplace_back(
        StartedProcess{.name = planned.name,
                       .endpoint = {node.address, take_port()},
                       .node = first,
                       .scratch = planned.uses_scratch() ? new_scratch_path(node) : "",
                       .mpi_session = has_mpirun ? new_scratch_path(node) : "",
                       .home = settings.describe_home_of(planned.image),
                       .venv = settings.venv_for(planned.image)});
    for (const std::string& name : planned.ports) {
      process.endpoint.more_ports[name] = take_port();
    }
    const bool sees_all = planned.sees_all_gpus && !names_own_gpus(planned, places[index]);
    for (const Place& place : places[index]) {
      nodes_[place.node].computes = nodes_[place.node].computes || planned.gpus != 0;
      take_seat(process, place, nodes_[place.node].survey, sees_all);
    }
  }
}

void Deployment::fetch_images(const std::function<void(const std::string&)>& on_step) {
  const Settings& settings = launch_.settings;
  std::map<std::string, std::string> digests;
  for (std::size_t index = 0; index < started_.size(); ++index) {
    StartedProcess& process = started_[index];
    const std::string image = settings.container_image_for(launch_.plan.processes[index].image);
    if (image.empty()) {
      continue;
    }
    on_step("fetching " + image);
    for (const Seat& seat : process.seats) {
      const SurveyedNode& node = nodes_[seat.node];
      process.image = node.node->fetch(*settings.container, image);
      const std::string& first = digests.try_emplace(image, process.image.digest).first->second;
      if (first != process.image.digest) {
        fail("{} is {} on one node, and {} on {}; pull it again there, or pin it with @sha256:",
             image, first, process.image.digest, node.survey.host);
      }
    }
  }
}

plan::Endpoints Deployment::endpoints() const {
  plan::Endpoints endpoints;
  for (const StartedProcess& process : started_) {
    endpoints[process.name] = process.endpoint;
  }
  return endpoints;
}

void Deployment::fill_gaps() {
  const plan::Endpoints endpoints = this->endpoints();
  const fs::path folder = launch_.folder();
  const std::vector<std::vector<Place>> places = places_for(launch_.plan, launch_.settings);
  bool uses_folder = false;
  for (std::size_t index = 0; index < started_.size(); ++index) {
    const plan::PlannedProcess& planned = launch_.plan.processes[index];
    StartedProcess& process = started_[index];
    const auto fill = [&](const plan::Text& text) {
      std::string filled = text.resolve(endpoints, folder, process.scratch);
      uses_folder = uses_folder || contains(filled, folder.string());
      return filled;
    };
    process.command.output = launch_.log_of(process.name);
    start_private_log(process.command.output);
    std::ranges::transform(planned.argv, std::back_inserter(process.command.argv), fill);
    for (const auto& [name, value] : planned.environment) {
      process.command.environment[name] = fill(value);
    }
    if (names_own_gpus(planned, places[index])) {
      process.command.environment.erase(gpu_list_variable);  // wrap() gives the real ones.
    }
    for (const auto& [name, contents] : planned.files) {
      make_folder(folder);
      write_file(folder / name, process.files[name] = fill(contents));
    }
    for (const std::vector<plan::Text>& command : planned.setup) {
      std::ranges::transform(command, std::back_inserter(process.setup.emplace_back()), fill);
    }
    if (uses_folder || !process.image.handle.empty() || !process.setup.empty()) {
      make_folder(folder);
    }
    remove_quietly(launch_.setup_lock_of(process.venv));  // A requeued job may have left it.
  }
  if (!launch_.kernel_choices.empty()) {
    make_folder(folder);
    write_file(launch_.kernel_choices_file(), launch_.kernel_choices);
  }
}

void Deployment::start() {
  for (std::size_t index = 0; index < started_.size(); ++index) {
    const plan::PlannedProcess& planned = launch_.plan.processes[index];
    if (planned.after.empty() || planned.fits_flags) {
      start_process(index);
    }
  }
}

void Deployment::start_waiting(std::size_t index) {
  if (fitters_.contains(index)) {
    fitters_.at(index).release();
  } else {
    start_process(index);
  }
}

void Deployment::start_process(std::size_t index) {
  const Settings& settings = launch_.settings;
  StartedProcess process = started_[index];
  const plan::PlannedProcess& planned = launch_.plan.processes[index];
  std::vector<Survey> nodes;
  for (const Seat& seat : process.seats) {
    nodes.push_back(nodes_[seat.node].survey);
    for (const std::string& folder : process.folders_on_nodes(settings)) {
      nodes_[seat.node].node->make_scratch(folder);
    }
  }
  const Argv starter = mpi_start_of(planned, settings) == MpiStart::mpirun
                           ? mpirun_starter(planned.mpi_tasks(), process.mpi_session)
                           : Argv();
  if (planned.fits_flags) {
    const FlagFitter& fitter =
        fitters_.try_emplace(index, launch_, planned, process, nodes.front(), starter)
            .first->second;
    process.command.argv = fitter.command(endpoints());
  } else {
    process.command.argv.insert(process.command.argv.begin(), starter.begin(), starter.end());
  }
  restrict_access(process.command, planned, launch_);
  const Wrapped wrapped = wrap(process, planned, launch_, nodes);
  if (!wrapped.container.empty() && settings.is_on_cluster()) {
    containers_[index] = wrapped.container;
  } else if (!wrapped.container.empty()) {
    record_container(launch_.work_folder, wrapped.container,
                     removal_of(*settings.container, wrapped.container));
  }
  running_.try_emplace(index, wrapped.command,
                       settings.slurm ? settings.slurm->controller_seconds : 0);
}

bool Deployment::fit_flags() {
  if (has_fitted_) {
    return true;
  }
  const plan::Endpoints endpoints = this->endpoints();
  for (auto& [index, fitter] : fitters_) {
    if (!fitter.fit(launch_.plan.processes[index], started_[index], endpoints)) {
      return false;
    }
  }
  for (const auto& [index, fitter] : fitters_) {
    if (launch_.plan.processes[index].after.empty()) {
      fitter.release();
    }
  }
  has_fitted_ = true;
  return true;
}

bool Deployment::read_setups() {
  bool all_through = true;
  for (std::size_t index = 0; index < started_.size(); ++index) {
    StartedProcess& process = started_[index];
    if (!process.setup.empty() && running_.contains(index)) {
      const auto outcome = outcome_of_setup(launch_.setup_record_of(process.name),
                                            static_cast<int>(process.seats.size()));
      process.installed = outcome.value_or(std::vector<std::string>());
      all_through = all_through && outcome;
    }
  }
  return all_through;
}

std::vector<std::string> Deployment::end() {
  for (auto& [index, step] : running_) {
    if (has_lost_node_) {
      step.process().kill();  // srun would wait for the node. Slurm ends the job anyway.
    }
    step.process().cut_lifeline();
  }
  std::vector<std::string> survivors;
  for (auto& [index, step] : running_) {
    step.process().stop();
    if (last_line(read_tail(started_[index].command.output, 256)).ends_with(survivors_notice)) {
      survivors.push_back(started_[index].name);
    }
  }
  running_.clear();
  for (const auto& [index, name] : std::exchange(containers_, {})) {
    try {
      nodes_[started_[index].node].node->remove_container(*launch_.settings.container, name);
    } catch (const Error&) {
      continue;  // The node is gone.
    }
  }
  return survivors;
}

std::string Deployment::user_of_gpus() const {
  for (const SurveyedNode& node : nodes_) {
    if (const std::string user = node.node->user_of_gpus(); !user.empty()) {
      return user + (launch_.settings.is_on_cluster() ? " on " + node.survey.host : "");
    }
  }
  return "";
}

std::optional<EndedProcess> Deployment::find_ended(double seconds) {
  if (running_.empty()) {
    sleep_seconds(seconds);
  }
  for (auto& [index, step] : running_) {
    if (auto status = step.wait(seconds / static_cast<double>(running_.size()))) {
      if (mpi_start_of(launch_.plan.processes[index], launch_.settings) == MpiStart::srun) {
        status =
            slurm::first_task_ending_in(read_tail(step.messages(), mebibyte)).value_or(*status);
      }
      const StartedProcess& process = started_[index];
      const bool is_wrapped = launch_.settings.is_on_cluster() || !process.image.handle.empty();
      if (read_tail(process.command.output, 1).empty() && !step.complaint().empty()) {
        File(process.command.output, File::Mode::append).write(step.complaint() + "\n");
      }
      return EndedProcess{process.name, is_wrapped ? status->unwrapped() : *status,
                          process.command.output};
    }
  }
  return std::nullopt;
}

void Deployment::check_nodes() {
  has_lost_node_ = true;
  for (const SurveyedNode& node : nodes_) {
    node.node->clock();
  }
  has_lost_node_ = false;
}

std::string Deployment::foreign_listener_for(const StartedProcess& process) const {
  const auto foreign = nodes_[process.node].node->foreign_listener_on(process.endpoint.port);
  // An image's user may be anybody.
  const bool is_contained = !process.image.handle.empty();
  return !foreign || (is_contained && foreign->is_known_by_user_alone) ? "" : foreign->description;
}

bool Deployment::hides_engine() const {
  const bool has_container = std::ranges::any_of(
      started_, [](const StartedProcess& process) { return !process.image.handle.empty(); });
  return has_container && is_among(launch_.settings.container->runtime, {"docker", "pyxis"});
}

void Deployment::start_watch(int running_servers_port) const {
  for (const SurveyedNode& node : nodes_) {
    if (node.computes || started_.empty()) {
      node.node->start_watch({hides_engine(), running_servers_port});
    }
  }
}

ForeignUse Deployment::stop_watch() const {
  const Settings& settings = launch_.settings;
  ForeignUse all;
  if (hides_engine() && !settings.uses_gpus()) {
    all.why_unknown =
        "the engine's share of the cores cannot be told under " + settings.container->runtime;
  }
  for (const SurveyedNode& node : nodes_) {
    if (!node.computes && !started_.empty()) {
      continue;
    }
    const ForeignUse use_by_others = node.node->stop_watch();
    if (node.computes && !use_by_others.foreign_process.empty()) {
      all.foreign_process = use_by_others.foreign_process +
                            (settings.is_on_cluster() ? " on " + node.survey.host : "");
    }
    all.why_unknown =
        use_by_others.why_unknown.empty() ? all.why_unknown : use_by_others.why_unknown;
    if (use_by_others.contention.loss >= all.contention.loss) {
      all.contention = use_by_others.contention;  // The slowest node sets the pace.
    }
  }
  return all;
}

}  // namespace infersweep::runners
