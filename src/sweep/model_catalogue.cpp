#include "sweep/model_catalogue.hpp"

namespace infersweep::sweep {

const ModelFacts& ModelCatalogue::facts(const matrix::Setup& setup, const std::string& tokenizer,
                                        Progress& progress) {
  const std::tuple key(setup.model_path, setup.revision, tokenizer);
  if (!known_.contains(key)) {
    const auto show = [&](std::string_view activity) { progress.show(activity); };
    text::ModelSource source(setup.model_path, setup.revision,
                             text::HubSettings::from_environment(), show);
    source.require("config.json");
    known_[key] = {source.commit(), tokenizer.empty() ? load::read_model_text(source)
                                                      : load::read_model_text(tokenizer, show)};
  }
  return known_.at(key);
}

}  // namespace infersweep::sweep
