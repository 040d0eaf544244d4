#pragma once

#include <deque>
#include <mutex>

#include "channel/messages.hpp"
#include "inferencex/result_row.hpp"
#include "platform/clock.hpp"
#include "runners/runner.hpp"

namespace infersweep::testing {

/// What becomes of one attempt at a job. With nothing set, it succeeds.
struct Fate {
  std::optional<runners::Failure> failure;  ///< The worker reports this, and ends.
  sweep::Phase phase = sweep::Phase::load;
  std::optional<runners::Ending> ending;  ///< The worker ends like this, with no report.
  bool hangs = false;
};

/// A cluster that exists only in memory. It has no process and no shared folder, and its figures
/// are made up.
struct FakeCluster {
  /// It gets each job with the number of the attempt at it, from 1.
  std::function<Fate(const Job&, int attempt)> decide = [](const Job&, int) { return Fate(); };
  int lanes = 1;

  std::mutex mutex;
  std::map<std::filesystem::path, std::vector<std::string>> sent;  ///< The keys are work folders.
  std::map<std::filesystem::path, std::deque<std::string>> replies;
  std::map<std::string, int> attempts;
  /// Each launch lists the jobs that it began, as "a2" for concurrency 2 of the config "a".
  std::vector<std::string> launches;
  int live = 0;
};

class FakeChannel final : public runners::Channel {
 public:
  FakeChannel(FakeCluster& cluster, std::filesystem::path folder)
      : cluster_(cluster), folder_(std::move(folder)) {}

  void send(const std::string& bytes) override {
    const std::lock_guard lock(cluster_.mutex);
    cluster_.sent[folder_].push_back(bytes);
  }

  void receive(const std::function<void(const std::string&)>& handle) override {
    std::unique_lock lock(cluster_.mutex);
    const std::deque<std::string> replies = std::exchange(cluster_.replies[folder_], {});
    lock.unlock();
    std::ranges::for_each(replies, handle);
  }

 private:
  FakeCluster& cluster_;
  std::filesystem::path folder_;
};

/// Its worker does one job each time that it is waited for.
class FakeAllocation final : public runners::Allocation {
 public:
  FakeAllocation(FakeCluster& cluster, std::filesystem::path folder)
      : cluster_(cluster), folder_(std::move(folder)) {
    const std::lock_guard lock(cluster_.mutex);
    jobs_ = sweep::decode_launch_spec(cluster_.sent.at(folder_).front()).jobs;
    number_ = cluster_.launches.size();
    cluster_.launches.emplace_back();
    ++cluster_.live;
  }

  FakeAllocation(const FakeAllocation&) = delete;
  FakeAllocation& operator=(const FakeAllocation&) = delete;

  ~FakeAllocation() override {
    const std::lock_guard lock(cluster_.mutex);
    --cluster_.live;
  }

  std::optional<runners::Ending> wait(double seconds) override {
    if (hangs_) {
      sleep_seconds(seconds);
      return std::nullopt;
    }
    const std::lock_guard lock(cluster_.mutex);
    for (const auto& sent = cluster_.sent.at(folder_); read_ < sent.size(); ++read_) {
      jobs_.push_back(sweep::decode_job_spec(sent[read_]));
    }
    return next_ < jobs_.size() ? run_job(next_++) : runners::Ending{"the worker has ended"};
  }

  void note_news(bool /*is_last*/) override {}
  [[nodiscard]] std::string last_words() const override { return ""; }

 private:
  std::optional<runners::Ending> run_job(std::size_t index) {
    const sweep::JobSpec& spec = jobs_[index];
    const std::string name = fmt::format("{}{}", spec.job.setup.config_key, spec.job.concurrency);
    cluster_.launches[number_] += (index == 0 ? "" : " ") + name;
    const Fate fate = cluster_.decide(spec.job, ++cluster_.attempts[name]);
    sweep::Message message{.job = index, .phase = fate.phase};
    cluster_.replies[folder_].push_back(encode(message));
    hangs_ = fate.hangs;
    if (fate.ending || fate.hangs) {
      return fate.ending;
    }

    message.kind = sweep::Message::Kind::result;
    message.result = {.sample = results::sample_for(spec.job),
                      .failure = fate.failure,
                      .ends_launch = fate.failure.has_value()};
    results::Sample& sample = message.result.sample;
    sample.provenance = {fmt::format(R"({{"resume_hash":"{}"}})", spec.resume_hash)};
    if (fate.failure) {
      sample.phase = name_of(fate.phase);
      sample.reason = fate.failure->reason;
      sample.conditions.failure_class = name_of(fate.failure->kind);
    } else {
      sample.status = results::Status::ok;
      sample.metrics = {{{"tput_per_gpu", 100}, {"median_ttft", spec.job.concurrency}}};
    }
    cluster_.replies[folder_].push_back(encode(message));
    return fate.failure ? std::optional(runners::Ending{"the worker has ended"}) : std::nullopt;
  }

  FakeCluster& cluster_;
  std::filesystem::path folder_;
  std::vector<sweep::JobSpec> jobs_;
  std::size_t number_ = 0;
  std::size_t read_ = 1;
  std::size_t next_ = 0;
  bool hangs_ = false;
};

class FakeRunner final : public runners::Runner {
 public:
  explicit FakeRunner(FakeCluster& cluster) : cluster_(cluster) {}

  [[nodiscard]] runners::Capabilities capabilities() const override {
    return {"fake", cluster_.lanes};
  }

  [[nodiscard]] std::unique_ptr<runners::Channel> open_channel(
      const std::filesystem::path& work_folder) const override {
    return std::make_unique<FakeChannel>(cluster_, work_folder);
  }

  void check(const plan::LaunchPlan& /*plan*/) override {}

  [[nodiscard]] std::unique_ptr<runners::Allocation> start(
      const runners::Request& request) const override {
    return std::make_unique<FakeAllocation>(cluster_, request.work_folder);
  }

 private:
  FakeCluster& cluster_;
};

}  // namespace infersweep::testing
