#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "power/energy.hpp"
#include "power/sensor.hpp"

namespace infersweep::power {

struct Recording {
  SensorChoice sensor;
  PowerLog log;
  std::string problem;  ///< Why a reading is missing, if one is.

  /// Over the window of a raw result, which should be that of `devices` devices.
  [[nodiscard]] Energy energy(const Json& raw, long devices) const;

  /// In the form that `infersweep process` reads.
  [[nodiscard]] std::string to_csv() const;
};

/// Samples on a thread of its own. The samples reach from before its construction ends to after
/// the call of stop().
class Recorder {
 public:
  /// Throws if the sensor gives no first reading.
  explicit Recorder(SensorChoice choice);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  Recording stop();

 private:
  /// Returns the time of the earliest of the new samples.
  double take_samples();
  void sample_until_stopped();

  std::unique_ptr<Sensor> sensor_;
  Recording recording_;
  std::mutex mutex_;
  std::condition_variable stopping_;
  std::optional<double> stop_time_;  ///< Guarded by `mutex_`.
  std::thread thread_;
};

}  // namespace infersweep::power
