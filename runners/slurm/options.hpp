#pragma once

// The options of sbatch and srun come from us, from a plan and from the site. Slurm and Pyxis
// refuse some pairs of them, so the later source's option takes the earlier one's place.

#include <string>
#include <string_view>
#include <vector>

namespace infersweep::runners::slurm {

using Options = std::vector<std::string>;

/// Returns "--mem" for "--mem=0", and "--partition" for "-pbatch".
std::string name_of_option(std::string_view word);

/// Returns the value that the last option of that name has, or "".
std::string value_of_option(const Options& options, std::string_view name);

/// Returns those of `earlier` that none of `later` repeats or excludes, followed by `later`.
Options overlaid(const Options& earlier, const Options& later);

}  // namespace infersweep::runners::slurm
