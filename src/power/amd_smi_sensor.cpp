#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/process.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "power/sensor.hpp"

namespace infersweep::power {
namespace {

constexpr double call_seconds = 20;

/// The watts of each row. Lines before the header are advice.
std::vector<double> read_table(std::string_view text) {
  std::optional<std::size_t> column;
  std::vector<double> watts;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> cells = split(trim(line), ',');
    if (!column) {
      const auto found = std::ranges::find_if(
          cells, [](std::string_view name) { return name.ends_with("socket_power"); });
      column = found == cells.end() ? column : found - cells.begin();
    } else if (*column < cells.size() && !trim(line).empty()) {
      const auto value = parse_number(split(trim(cells[*column]), ' ').front());
      if (!value) {
        fail("amd-smi gives '{}' for a GPU's power", printable(cells[*column], 40));
      }
      watts.push_back(*value);
    }
  }
  return watts;
}

class AmdSmiSensor final : public Sensor {
 public:
  explicit AmdSmiSensor(const std::vector<std::string>& devices) : count_(devices.size()) {
    for (const std::string& device : devices) {
      if (device.empty() || device.starts_with('-')) {
        fail("'{}' names no GPU", printable(device, 40));
      }
      argv_.push_back(to_lower(device));
    }
  }

  std::vector<PowerSample> read() override {
    const std::vector<double> watts = read_table(output_of(argv_, call_seconds));
    if (watts.size() != count_) {
      fail("amd-smi gives the power of {}, not {}", count_of(watts.size(), "GPU"), count_);
    }
    // The program spends most of its time starting, and reads last.
    const double time = unix_seconds();
    std::vector<PowerSample> samples;
    samples.reserve(count_);
    for (const double each : watts) {
      samples.push_back({time, each});
    }
    return samples;
  }

  [[nodiscard]] double interval_seconds() const override { return 1; }

 private:
  std::vector<std::string> argv_ = {"amd-smi", "metric", "--power", "--csv", "--gpu"};
  std::size_t count_;
};

}  // namespace

std::unique_ptr<Sensor> open_amd_smi(const std::vector<std::string>& devices) {
  return std::make_unique<AmdSmiSensor>(devices);
}

}  // namespace infersweep::power
