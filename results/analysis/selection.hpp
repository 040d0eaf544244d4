#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace infersweep::analysis {

/// The runs that a name stands for.
struct Selection {
  enum class Kind { run, branch, commit };

  std::string name;
  Kind kind = Kind::run;
  std::vector<results::Run> runs;  ///< Newest first. Never empty.
  std::vector<std::string> notes;
};

/// `runs` has the latest first. Those of one branch are put in the order of their commits, where
/// git knows it.
std::vector<results::Run> in_commit_order(std::vector<results::Run> runs,
                                          const std::filesystem::path& repository);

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

}  // namespace infersweep::analysis
