#include "sweep/model_catalogue.hpp"

#include "base/json.hpp"
#include "text/model_source.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::sweep {

const ModelFacts& ModelCatalogue::facts(const matrix::Setup& setup, Progress& progress) {
  const std::pair key(setup.model_path, setup.revision);
  if (!known_.contains(key)) {
    text::ModelSource source(setup.model_path, setup.revision,
                             text::HubSettings::from_environment(),
                             [&](std::string_view activity) { progress.show(activity); });
    const JsonField config = JsonField::load(source.require("config.json"));
    const JsonField vocabulary = config["text_config"]["vocab_size"].or_else(config["vocab_size"]);
    known_[key] = {source.commit(), vocabulary.int32(1, text::max_vocabulary)};
  }
  return known_.at(key);
}

}  // namespace infersweep::sweep
