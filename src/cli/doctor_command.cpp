#include "base/error.hpp"
#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/process.hpp"
#include "cli/commands.hpp"

namespace infersweep::cli {

/// The engine does the looking, in a process of its own, since a broken driver may crash or hang.
int doctor(const std::string& format) {
  constexpr double deadline_seconds = 300;
  Process engine(
      {.argv = {(program_folder() / "infersweep-engine").string(), "doctor", "--format", format}});
  const std::optional<ExitStatus> status = engine.wait(deadline_seconds);
  if (!status) {
    fail("examining the devices took over {} s; a GPU driver may be stuck", deadline_seconds);
  }
  if (status->signal != 0 || status->code != 0) {
    fail("infersweep-engine {} while it examined the devices", status->describe());
  }
  return 0;
}

}  // namespace infersweep::cli
