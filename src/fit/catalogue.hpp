#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "fit/model_shape.hpp"
#include "job/job.hpp"

namespace infersweep::fit {

struct Format {
  double weight_bytes;  ///< It includes the scales of the blocks.
  double cache_bytes;
  const char* needs;  ///< It names the matrix instructions. It is null if any chip will do.
};

/// Returns null for a precision that we do not know.
const Format* format_of(const std::string& precision);

struct Gpu {
  std::string name;
  double memory_bytes = 0;
  double bytes_per_second = 0;
  std::map<std::string, double> flops;  ///< The keys are the precisions of its matrix instructions.
};

struct KnownModel {
  std::string name;
  ModelShape shape;
};

/// The hardware facts and model shapes that come with the program.
class Catalogue {
 public:
  Catalogue();

  /// Looks up a runner's label. Returns null if it is not known.
  [[nodiscard]] const Gpu* gpu_of(std::string_view label) const;

  /// Looks up the very key, since "h100-pcie" may be another chip than "h100".
  [[nodiscard]] const Gpu* gpu_named(const std::string& key) const;

  /// Looks up the driver's name for a GPU, such as "NVIDIA H100 80GB HBM3".
  [[nodiscard]] const Gpu* gpu_of_device(std::string_view device_name) const;

  /// Finds the model's config.json: in its own folder, or else here by its name or its prefix.
  [[nodiscard]] std::optional<std::filesystem::path> folder_of(const Setup& setup) const;

  /// Returns null if the model is not known.
  const KnownModel* model_of(const Setup& setup);

 private:
  void read_gpus(const std::filesystem::path& file);
  void read_index(const std::filesystem::path& file);

  std::map<std::string, Gpu> gpus_;
  std::set<std::string> name_endings_;
  std::map<std::string, std::filesystem::path> folders_by_name_;
  std::map<std::string, std::filesystem::path> folders_by_prefix_;
  std::map<std::filesystem::path, std::optional<KnownModel>> models_;  ///< Each is read on demand.
};

}  // namespace infersweep::fit
