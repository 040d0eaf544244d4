#pragma once

#include <memory>

#include "model/model.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing {

/// A checkpoint on a device, without a server.
struct LoadedModel {
  /// `config` stands in for the folder's config.json.
  LoadedModel(const fs::path& folder, std::unique_ptr<kernels::Device> on,
              const model::Options& options, const std::optional<JsonField>& config = {});

  std::unique_ptr<kernels::Device> device;
  std::unique_ptr<model::Model> model;
};

}  // namespace infersweep::testing
