#include "planning/model_catalogue.hpp"

#include "job/job_load.hpp"
#include "json/json.hpp"
#include "model_config/architecture.hpp"

namespace infersweep::sweep {

ModelFacts read_model(const Job& job, const text::DownloadProgress& progress) {
  const std::string tokenizer = load_options_of(job).tokenizer;
  text::ModelSource source(job.setup.model_path, job.setup.revision,
                           text::HubSettings::from_environment(), progress);
  const std::string format = model::plain_format_of(JsonField::load(source.require("config.json")));
  return {source.commit(),
          tokenizer.empty() ? load::read_model_text(source)
                            : load::read_model_text(tokenizer, progress),
          format};
}

ModelFacts model_if_known(const Job& job, const text::DownloadProgress& progress) {
  if (const std::string tokenizer = load_options_of(job).tokenizer; !tokenizer.empty()) {
    return {.text = load::read_model_text(tokenizer, progress)};
  }
  try {
    return read_model(job, progress);
  } catch (const Error& error) {
    return {.text = {.why_no_tokenizer = error.what()}};
  }
}

std::string ModelCatalogue::commit_for(const Job& job, const text::DownloadProgress& progress) {
  const std::lock_guard lock(mutex_);
  const std::pair model(job.setup.model_path, job.setup.revision);
  const std::tuple files(model.first, model.second, load_options_of(job).tokenizer);
  if (!read_.contains(files)) {
    Job pinned = job;
    pinned.setup.revision = commits_.contains(model) ? commits_.at(model) : model.second;
    commits_[model] = read_model(pinned, progress).commit;
    read_.insert(files);
  }
  return commits_.at(model);
}

void ModelCatalogue::pin(const Setup& setup, const std::string& commit) {
  const std::lock_guard lock(mutex_);
  commits_.try_emplace({setup.model_path, setup.revision}, commit);
}

}  // namespace infersweep::sweep
