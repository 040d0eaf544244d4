#include "runners/channel.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"

namespace infersweep::runners {
namespace {

constexpr const char* to_controller = "to-controller";
constexpr const char* jobs_done_file = "jobs-done";

fs::path file_to_worker(const fs::path& work_folder, std::size_t number) {
  return work_folder / fmt::format("to-worker-{}", number);
}

/// Listing a folder is what makes NFS look at it again. Files with a dot are still being written.
std::vector<fs::path> unacknowledged_in(const fs::path& work_folder) {
  std::vector<fs::path> files = list_folder(work_folder / to_controller);
  std::erase_if(files,
                [](const fs::path& file) { return file.filename().native().starts_with('.'); });
  return files;
}

class FolderChannel final : public Channel {
 public:
  explicit FolderChannel(fs::path work_folder) : folder_(std::move(work_folder)) {
    make_folder(folder_ / to_controller);
  }

  void send(const std::string& bytes) override {
    write_file(file_to_worker(folder_, sent_++), bytes);
  }

  void receive(const std::function<void(const std::string&)>& handle) override {
    // A listing can miss a file that came during it and still show a later one. The next cannot.
    const std::vector<fs::path> seen = unacknowledged_in(folder_);
    for (const fs::path& file : seen.empty() ? seen : unacknowledged_in(folder_)) {
      if (file <= seen.back()) {
        handle(read_file(file, SIZE_MAX));
        fs::remove(file);
      }
    }
  }

 private:
  fs::path folder_;
  std::size_t sent_ = 0;
};

}  // namespace

std::unique_ptr<Channel> make_folder_channel(const fs::path& work_folder) {
  return std::make_unique<FolderChannel>(work_folder);
}

// Numbers start at the time, so that a worker that is started again goes on after its own.
WorkerChannel::WorkerChannel(fs::path work_folder)
    : folder_(std::move(work_folder)), next_number_(std::llround(unix_seconds() * 1e6)) {}

std::optional<std::string> WorkerChannel::read(std::size_t number) const {
  const fs::path file = file_to_worker(folder_, number);
  const bool has_come = number == 0 || std::ranges::count(list_folder(folder_), file) > 0;
  return has_come ? std::optional(read_file(file, SIZE_MAX)) : std::nullopt;
}

void WorkerChannel::send(const std::string& bytes) {
  const std::lock_guard lock(mutex_);
  write_file(folder_ / to_controller / fmt::format("{:020}", next_number_++), bytes);
}

void WorkerChannel::wait_for_acknowledgement() const {
  for (const double start = monotonic_seconds(); !unacknowledged_in(folder_).empty();) {
    throw_if_interrupted();
    sleep_seconds(std::clamp((monotonic_seconds() - start) / 10, 0.001, 0.2));
  }
}

void WorkerChannel::save_jobs_done(std::size_t count) const {
  write_file(folder_ / jobs_done_file, std::to_string(count));
}

std::size_t WorkerChannel::jobs_done() const {
  return parse_integer(read_tail(folder_ / jobs_done_file, 32)).value_or(0);
}

}  // namespace infersweep::runners
