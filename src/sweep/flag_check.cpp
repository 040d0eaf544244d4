#include "sweep/flag_check.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include <unistd.h>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "runners/containers/images.hpp"
#include "runners/launch/deployment.hpp"
#include "sweep/container_access.hpp"

namespace infersweep::sweep {
namespace {

constexpr double help_seconds = 900;

/// Every word that begins with a dash. Wrapped prose may break one after a dash, but the list of
/// options does not.
std::set<std::string> options_in(std::string_view help) {
  std::string words;
  for (std::size_t at = 0; at < help.size(); ++at) {
    const auto letter = static_cast<unsigned char>(help[at]);
    if (letter == '\x1b') {
      at = std::min(help.find('m', at), help.size());  // A colour.
    }
    words += std::isalnum(letter) != 0 || letter == '-' || letter == '_' ? help[at] : ' ';
  }
  std::set<std::string> options;
  for (const std::string_view word : split(words, ' ')) {
    if (word.starts_with('-')) {
      options.emplace(word);
    }
  }
  return options;
}

std::string run_help(runners::Launch launch) {
  const TemporaryFolder scratch;
  launch.log_folder = scratch.path();
  launch.work_folder = make_new_folder(scratch / fmt::format("infersweep-help-{}", getpid()));
  grant_container_access(launch);
  runners::Deployment deployment(
      launch, [](const std::string& step) { fmt::print(stderr, "{}\n", printable(step, 400)); });
  deployment.start();
  const double deadline = monotonic_seconds() + help_seconds;
  while (monotonic_seconds() < deadline) {
    throw_if_interrupted();
    if (const auto ended = deployment.find_ended(0.1)) {
      std::string text = read_tail(ended->log, 8 * mebibyte);
      if (!ended->status.succeeded()) {
        fail("it {}: {}", ended->status.describe(), printable(last_line(text), 400));
      }
      return text;
    }
  }
  fail("it did not end within {}", format_duration(help_seconds));
}

}  // namespace

std::vector<std::string> flags_missing_from(std::string_view help,
                                            const std::vector<std::string>& flags) {
  const std::set<std::string> options = options_in(help);
  std::vector<std::string> missing;
  for (const std::string& flag : flags) {
    // vLLM takes --some_config.key for a member of --some-config.
    const std::string name = flag.substr(0, flag.find('='));
    const std::string whole = replace_all(name.substr(0, name.find('.')), "_", "-");
    const bool is_listed =
        options.contains(name) || (contains(name, ".") && options.contains(whole));
    if (flag.starts_with('-') && !is_listed) {
      missing.push_back(flag);
    }
  }
  return missing;
}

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
