#include "samples/metrics.hpp"

#include "core/strings.hpp"
#include "samples/point.hpp"

namespace infersweep::results {
namespace {

/// InferenceX divides output among the decode GPUs alone, where there are any.
std::optional<double> output_per_working_gpu(const Fields& row) {
  const std::optional<double> output = row.amount("output_tput_per_gpu");
  if (!output || !row.has("prefill_tp")) {
    return output;
  }
  const Point point = read_point(row);
  const bool decodes_apart = point.roles && point.roles->decode_gpus > 0;
  return decodes_apart ? *output * static_cast<double>(point.roles->decode_gpus) / point.gpus()
                       : output;
}

std::optional<double> per_allocated_gpu(const Fields& row, std::optional<double> per_working_gpu) {
  if (!per_working_gpu || !row.has("num_allocated_gpu")) {
    return std::nullopt;
  }
  return *per_working_gpu * read_point(row).gpus() / row.whole("num_allocated_gpu", 1);
}

}  // namespace

std::optional<double> metric_of(const Fields& row, std::string_view key) {
  if (const std::optional<double> value = row.amount(key)) {
    return value;
  }
  if (key.ends_with("_intvty")) {
    const std::optional<double> tpot = row.amount(replace_all(key, "intvty", "tpot"));
    return tpot > 0.0 ? std::optional(1 / *tpot) : std::nullopt;
  }
  if (key == "output_tput_per_working_gpu") {
    return output_per_working_gpu(row);
  }
  if (key == "tput_per_allocated_gpu") {
    return per_allocated_gpu(row, row.amount("tput_per_gpu"));
  }
  if (key == "output_tput_per_allocated_gpu") {
    return per_allocated_gpu(row, output_per_working_gpu(row));
  }
  return std::nullopt;
}

}  // namespace infersweep::results
