#include "samples/provenance.hpp"

#include "json/json.hpp"

namespace infersweep::results {

Provenance::Summary Provenance::summary() const {
  const JsonField root = JsonField::parse(json, "the stored provenance");
  const JsonField version = root["engine"]["version"];
  const JsonField settings = root["job"]["settings"];
  const std::string digest = root["image_digest"].string_or("");
  const std::string by_version = version.present() ? "the engine's version " + version.text() : "";
  return {.resume_hash = root["resume_hash"].string_or(""),
          .model_revision = root["model_revision"].string_or(""),
          .engine = digest.empty() ? by_version : "the image " + digest,
          .job_settings = settings.keys().empty() ? "" : settings.text(),
          .slurm_nodes = root["placement"]["slurm_nodes"].string_or(""),
          .took_eval = root["job"]["eval"].present()};
}

}  // namespace infersweep::results
