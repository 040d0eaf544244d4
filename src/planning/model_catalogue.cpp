#include "planning/model_catalogue.hpp"

#include "core/error.hpp"
#include "fit/model_shape.hpp"
#include "job/job_load.hpp"
#include "json/json.hpp"
#include "model_config/architecture.hpp"
#include "text/model_source.hpp"

namespace infersweep::sweep {
namespace {

void check_server(const Setup& setup, const Topology& topology) {
  if (topology.tp == 1) {
    return;
  }
  text::ModelSource source(setup.model_path, setup.revision, text::HubSettings::from_environment(),
                           [](std::string_view /*activity*/) {});
  const fit::ModelShape shape =
      fit::read_model_shape(JsonField::load(source.require("config.json")));
  if (topology.ep > 1 && shape.routed_parameters == 0) {
    fail("'ep: {}' needs a model with experts, and {} has none", topology.ep, setup.model);
  }
  if (!topology.dp_attention && topology.tp > shape.query_heads) {
    fail("'tp: {}' is more than the {} attention heads of {}; lower it, or set 'dp-attn: true'",
         topology.tp, shape.query_heads, setup.model);
  }
}

}  // namespace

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

void check_topology(const Job& job) {
  if (job.setup.framework != builtin_framework) {
    return;
  }
  if (!job.roles) {
    check_server(job.setup, job.topology);
    return;
  }
  for (const Workers* workers : {&job.roles->prefill, &job.roles->decode}) {
    if (workers->count > 0) {
      check_server(job.setup, workers->topology);
    }
  }
}

}  // namespace infersweep::sweep
