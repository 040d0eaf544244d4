// RAPL's counters, which Linux shows for Intel and AMD processors under one name.

#include <set>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "power/recorder.hpp"

namespace infersweep::power {
namespace {

constexpr double rapl_interval = 0.1;
constexpr std::size_t max_file_bytes = 4096;

std::string read_line(const fs::path& path) {
  return std::string(trim(read_file(path, max_file_bytes)));
}

std::int64_t read_count(const fs::path& path) {
  const auto count = parse_integer(read_line(path));
  if (!count) {
    fail("{} holds no number", path.string());
  }
  return *count;
}

std::set<std::string> our_packages(const fs::path& sys) {
  return to_set(allowed_cpus(), [&](const int cpu) {
    return "package-" + read_line(sys / fmt::format("devices/system/cpu/cpu{}", cpu) /
                                  "topology/physical_package_id");
  });
}

class RaplSensor final : public Sensor {
 public:
  explicit RaplSensor(const fs::path& sys) {
    const fs::path zones = sys / "class/powercap";
    if (!is_folder(zones / "intel-rapl:0")) {
      fail("this machine has no RAPL counters");
    }
    const std::set<std::string> packages = our_packages(sys);
    for (const fs::path& zone : fs::directory_iterator(zones)) {
      if (!zone.filename().string().starts_with("intel-rapl:")) {
        continue;
      }
      // A package of several dies has a zone for each, as in "package-0-die-1".
      const std::string name = read_line(zone / "name");
      if (packages.contains(name.substr(0, name.find("-die")))) {
        counters_.push_back({zone / "energy_uj", read_count(zone / "max_energy_range_uj"),
                             read_count(zone / "energy_uj")});
      }
    }
    last_time_ = unix_seconds();
    sleep_seconds(rapl_interval / 2);
  }

  /// The mean since the last reading, dated halfway between the two.
  std::vector<PowerReading> read() override {
    std::int64_t microjoules = 0;
    for (Counter& counter : counters_) {
      const std::int64_t value = read_count(counter.path);
      microjoules += value - counter.last + (value < counter.last ? counter.range : 0);
      counter.last = value;
    }
    const double time = unix_seconds();
    const double seconds = time - std::exchange(last_time_, time);
    return {{time - seconds / 2, static_cast<double>(microjoules) / 1e6 / seconds}};
  }

  [[nodiscard]] double interval_seconds() const override { return rapl_interval; }

 private:
  struct Counter {
    fs::path path;
    std::int64_t range;  ///< It wraps here.
    std::int64_t last;
  };

  std::vector<Counter> counters_;
  double last_time_ = 0;
};

}  // namespace

std::unique_ptr<Sensor> open_rapl() {
  return std::make_unique<RaplSensor>(sysfs_folder());
}

}  // namespace infersweep::power
