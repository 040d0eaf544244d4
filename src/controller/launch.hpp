#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "controller/dispatch.hpp"
#include "controller/fleet.hpp"
#include "controller/launch_queue.hpp"
#include "planning/model_catalogue.hpp"
#include "runners/ledger.hpp"
#include "store/store.hpp"

namespace infersweep::sweep {

struct SweepContext {
  const std::string& run;
  const std::filesystem::path& folder;
  const Policy& policy;
  const Fleet& fleet;
  const results::Store& store;
  runners::Ledger& ledger;
  ModelCatalogue& models;
  const std::vector<results::SentFile>& sent_files;  ///< They are from before the sweep began.
};

/// Resolves a batch's model, and has a worker measure its items. A listener may add to the batch.
/// Returns nothing if the launch served them all.
std::optional<LaunchFailure> launch(const LaunchItems& batch, const SweepContext& context,
                                    const Listeners& listeners);

/// Makes the result of an item for which no worker has sent one.
AttemptResult result_of(const WorkItem& item, const LaunchFailure& failed,
                        const runners::Site& site);

/// Returns the name that an item's folder has, unless it is taken.
std::filesystem::path folder_for(const WorkItem& item, const std::filesystem::path& sweep_folder);

}  // namespace infersweep::sweep
