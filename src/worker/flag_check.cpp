#include "worker/flag_check.hpp"

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "runners/launch/deployment.hpp"
#include "terminal/diagnostics.hpp"
#include "worker/container_access.hpp"

namespace infersweep::sweep {
namespace {

constexpr double help_seconds = 900;

std::string run_help(runners::Launch launch) {
  const TemporaryFolder scratch;
  launch.log_folder = scratch.path();
  launch.work_folder =
      make_new_folder(scratch / fmt::format("infersweep-help-{}", own_process_id()));
  grant_container_access(launch);
  runners::Deployment deployment(
      launch, [](const std::string& step) { print_diagnostic("{}\n", printable(step, 400)); });
  deployment.start();
  const double deadline = monotonic_seconds() + help_seconds;
  while (monotonic_seconds() < deadline) {
    throw_if_interrupted();
    if (const auto ended = deployment.find_ended(0.1)) {
      std::string text = read_log_tail(ended->log, 8 * mebibyte);
      if (!ended->status.succeeded()) {
        fail("it {}: {}", ended->status.describe(), printable(last_line(text), 400));
      }
      return text;
    }
  }
  fail("it did not end within {}", format_duration(help_seconds));
}

}  // namespace

const HelpReader::Answer& HelpReader::help_of(const JobPlan& plan,
                                              const plan::PlannedProcess& process) {
  runners::Launch launch{.settings = plan.settings};
  launch.settings.slurm.reset();
  launch.settings.device = "cpu";
  launch.settings.rdma_devices.clear();
  const bool is_contained = !plan.settings.container_image_for(process.image).empty();
  plan::PlannedProcess& asker = launch.plan.processes.emplace_back(
      plan::PlannedProcess{.name = "help", .image = process.image});
  for (const plan::Text& word : process.help) {
    asker.argv.push_back(word.has_endpoint() ? plan::Text::of("0") : word);
  }
  if (is_contained) {
    asker.setup = process.setup;
  }
  const auto [answer, is_new] =
      answers_.try_emplace(plan::describe(launch.plan, [&](const std::string& image) {
        return plan.settings.describe_home_of(image);
      }));
  try {
    if (is_new && is_contained && plan.settings.container->runtime == "pyxis") {
      fail("Pyxis runs only within an allocation; give doctor a site file with another runtime");
    }
    if (is_new) {
      answer->second.text = run_help(launch);
    }
  } catch (const Error& error) {
    answer->second.problem = error.what();
  }
  return answer->second;
}

}  // namespace infersweep::sweep
