#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/clock.hpp"
#include "platform/process.hpp"
#include "power/recorder.hpp"

namespace infersweep::power {
namespace {

constexpr double call_seconds = 20;

using Cells = std::vector<std::string_view>;

/// Without its unit. Empty if there is no such column.
std::string_view cell_of(const Cells& header, const Cells& row, std::string_view ending) {
  const auto found =
      std::ranges::find_if(header, [&](std::string_view name) { return name.ends_with(ending); });
  const auto column = static_cast<std::size_t>(found - header.begin());
  return found == header.end() || column >= row.size() ? "" : split(trim(row[column]), ' ').front();
}

/// One for each row. Lines before the header are advice.
std::vector<PowerReading> read_table(std::string_view text, double time) {
  Cells header;
  std::vector<PowerReading> readings;
  for (const std::string_view line : split(text, '\n')) {
    const Cells row = split(trim(line), ',');
    const std::string_view power = cell_of(header, row, "socket_power");
    if (header.empty() && !cell_of(row, row, "socket_power").empty()) {
      header = row;
    } else if (!power.empty()) {
      const auto watts = parse_number(power);
      if (!watts) {
        fail("amd-smi gives '{}' for a GPU's power", printable(power, 40));
      }
      readings.push_back({time, *watts, parse_number(cell_of(header, row, "gfx_0_clk"))});
      if (const std::string_view state = cell_of(header, row, "throttle_status");
          state.ends_with("THROTTLED")) {
        readings.back().is_throttled = state == "THROTTLED";
      }
    }
  }
  return readings;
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

  std::vector<PowerReading> read() override {
    const std::string table = output_of(argv_, call_seconds);
    // The program spends most of its time starting, and reads last.
    std::vector<PowerReading> readings = read_table(table, unix_seconds());
    if (readings.size() != count_) {
      fail("amd-smi gives the power of {}, not {}", count_of(readings.size(), "GPU"), count_);
    }
    return readings;
  }

  [[nodiscard]] double interval_seconds() const override { return 1; }

 private:
  std::vector<std::string> argv_ = {"amd-smi", "metric", "--power", "--clock", "--csv", "--gpu"};
  std::size_t count_;
};

}  // namespace

std::unique_ptr<Sensor> open_amd_smi(const std::vector<std::string>& devices) {
  return std::make_unique<AmdSmiSensor>(devices);
}

}  // namespace infersweep::power
