#pragma once

// A launch as its sample's provenance holds it: a recipe with all but the machine's values filled
// in.

#include "outcome/stored_job.hpp"

namespace infersweep::sweep {

Json recipe_record(const Job& job, const Outcome& outcome);

/// Sets the stored job's recipe, and notes which of its secrets were left out.
void read_recipe(const JsonField& record, StoredJob& stored);

}  // namespace infersweep::sweep
