#include "power/recorder.hpp"

#include <cmath>

#include "core/error.hpp"
#include "platform/clock.hpp"

namespace infersweep::power {

std::string Recording::to_csv() const {
  std::string text = "timestamp,index,power_w\n";
  for (const auto& [device, readings] : log.readings) {
    for (const PowerReading& reading : readings) {
      text += fmt::format("{:.6f},{},{:.3f}\n", reading.time, device, reading.watts);
    }
  }
  return text;
}

Recorder::Recorder(SensorChoice choice)
    : sensor_(open_sensor(choice)), recording_{.sensor = std::move(choice)} {
  take_readings();
  thread_ = std::thread([this] { read_until_stopped(); });
}

Recorder::~Recorder() {
  stop();
}

Recording Recorder::stop() {
  if (thread_.joinable()) {
    {
      const std::lock_guard lock(mutex_);
      stop_time_ = unix_seconds();
    }
    stopping_.notify_one();
    thread_.join();
  }
  return std::move(recording_);
}

double Recorder::take_readings() {
  const std::vector<PowerReading> readings = sensor_->read();
  for (std::size_t index = 0; index < readings.size(); ++index) {
    // Virtual machines have sensors that read zero.
    if (!(readings[index].watts > 0) || !std::isfinite(readings[index].watts)) {
      fail("{} reads {:g} W", recording_.sensor.kind, readings[index].watts);
    }
    recording_.log.readings[std::to_string(index)].push_back(readings[index]);
  }
  return readings.front().time;
}

void Recorder::read_until_stopped() {
  constexpr double shortest_pause = 0.02;  // A counter needs some time to move.
  const std::chrono::duration<double> interval(sensor_->interval_seconds());
  try {
    std::optional<double> stop_time;
    double newest = 0;
    while (!stop_time || newest < *stop_time) {
      sleep_seconds(shortest_pause);
      std::unique_lock lock(mutex_);
      stopping_.wait_for(lock, interval, [&] { return stop_time_.has_value(); });
      stop_time = stop_time_;
      lock.unlock();
      newest = take_readings();
    }
  } catch (const std::exception& error) {
    recording_.problem = error.what();
    recording_.log.reasons.emplace_back("invalid_power_sample");
  }
}

std::unique_ptr<Sensor> open_sensor(const SensorChoice& choice) {
  if (choice.kind == "rapl") {
    return open_rapl();
  }
  return choice.kind == "nvml" ? open_nvml(choice.devices) : open_amd_smi(choice.devices);
}

}  // namespace infersweep::power
