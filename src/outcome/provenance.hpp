#pragma once

#include "job/job.hpp"
#include "outcome/outcome.hpp"

namespace infersweep::sweep {

/// Returns a sentence for each planned flag that was left out, replaced or could not be checked.
std::vector<std::string> notes_on_flags(const std::vector<runners::StartedProcess>& processes);

/// Returns those of this process's variables that may bear on an engine's speed.
std::map<std::string, std::string> inherited_variables();

/// Returns the part that is known before any job: this program, this machine and its variables.
results::Provenance provenance_of_machine();

/// Says how a job was run, with all that is needed to run it again. docs/database.md has the keys.
results::Provenance provenance_of(const Job& job, const Outcome& outcome);

}  // namespace infersweep::sweep
