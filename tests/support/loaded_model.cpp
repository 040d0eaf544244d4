#include "support/loaded_model.hpp"

namespace infersweep::testing {

LoadedModel::LoadedModel(const fs::path& folder, std::unique_ptr<kernels::Device> on,
                         const model::Options& options, const std::optional<JsonField>& config)
    : device(std::move(on)) {
  text::ModelSource source(folder, "", {}, {});
  const model::Config shape = config ? model::read_config(*config) : model::load_config(source);
  const model::Capacity capacity =
      model::plan_capacity(shape, options, *device, device->available_bytes());
  model =
      std::make_unique<model::Model>(shape, capacity, *weights::open_checkpoint(source), *device);
}

}  // namespace infersweep::testing
