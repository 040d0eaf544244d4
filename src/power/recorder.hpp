#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "power/energy.hpp"
#include "power/power_log.hpp"

namespace infersweep::power {

class Sensor {
 public:
  virtual ~Sensor() = default;

  /// Returns one reading for each device, in order. Throws if any is unreadable.
  virtual std::vector<PowerReading> read() = 0;

  [[nodiscard]] virtual double interval_seconds() const = 0;
};

struct SensorChoice {
  std::string kind;                  ///< It is "nvml", "amd-smi" or "rapl".
  std::vector<std::string> devices;  ///< Each is an index, UUID or PCI address, or "cpu" for RAPL.
};

/// Throws, with the cause, if there is no such sensor or it cannot be read.
std::unique_ptr<Sensor> open_sensor(const SensorChoice& choice);

std::unique_ptr<Sensor> open_nvml(const std::vector<std::string>& devices);
std::unique_ptr<Sensor> open_amd_smi(const std::vector<std::string>& devices);

/// Reads the processor packages on which this process may run, as one device.
std::unique_ptr<Sensor> open_rapl();

struct Recording {
  SensorChoice sensor;
  PowerLog log;
  std::string problem;  ///< It says why a reading is missing, if one is.

  /// Integrates over the window. The log should have `devices` devices.
  [[nodiscard]] Energy energy(const BenchmarkWindow& window, long devices) const {
    return measure_energy(log, sensor.kind, window, devices);
  }

  /// Returns the form that `infersweep process` reads.
  [[nodiscard]] std::string to_csv() const;
};

/// It reads on its own thread, from before its construction ends until after stop() is called.
class Recorder {
 public:
  /// Throws if the sensor gives no first reading.
  explicit Recorder(SensorChoice choice);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  Recording stop();

 private:
  /// Returns the time of the earliest of the new readings.
  double take_readings();
  void read_until_stopped();

  std::unique_ptr<Sensor> sensor_;
  Recording recording_;
  std::mutex mutex_;
  std::condition_variable stopping_;
  std::optional<double> stop_time_;  ///< `mutex_` guards it.
  std::thread thread_;
};

/// Records the devices of one measurement, wherever they are.
class Meter {
 public:
  virtual ~Meter() = default;

  /// Throws if there is no first reading.
  virtual void start() = 0;
  virtual Recording stop() = 0;
};

class LocalMeter final : public Meter {
 public:
  explicit LocalMeter(SensorChoice choice) : choice_(std::move(choice)) {}

  void start() override { recorder_ = std::make_unique<Recorder>(choice_); }
  Recording stop() override { return recorder_->stop(); }

 private:
  SensorChoice choice_;
  std::unique_ptr<Recorder> recorder_;
};

}  // namespace infersweep::power
