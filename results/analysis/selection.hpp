#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "results/store.hpp"

namespace infersweep::analysis {

/// The runs that a name stands for.
struct Selection {
  enum class Kind { run, branch, commit };

  std::string name;
  Kind kind = Kind::run;
  std::vector<results::Run> runs;  ///< Newest first. Never empty.
  std::vector<std::string> notes;
};

/// `name` is that of a run, or else a branch, or else a commit. Throws if it is none of them.
Selection select(const results::Store& store, const std::string& name,
                 const std::filesystem::path& repository);

/// The same for the base of `head`: of a branch, only the runs at or before their merge base.
Selection select_base(const results::Store& store, const std::string& name, const Selection& head,
                      const std::filesystem::path& repository);

/// The runs of the base's branch up to the base, newest first, without those of the head.
std::vector<results::Run> history_of(const results::Store& store, const Selection& base,
                                     const Selection& head,
                                     const std::filesystem::path& repository);

enum class Newest {
  valid,  ///< A run in which a point failed gives way to an earlier one in which it did not.
  any,
};

/// For each point and config key, its samples from the first of `runs` that has it.
std::vector<results::Sample> newest_samples(const results::Store& store,
                                            std::span<const results::Run> runs, Newest which);

}  // namespace infersweep::analysis
