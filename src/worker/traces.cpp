#include "worker/traces.hpp"

#include "core/error.hpp"
#include "platform/files.hpp"

namespace infersweep::sweep {
namespace {}  // namespace

TraceFolder::TraceFolder(fs::path path) : path_(std::move(path)) {
  make_folder(path_);
  for (const fs::path& trace : list_folder(path_)) {
    earlier_[trace] = last_written(trace);
  }
}

void TraceFolder::move_to(const fs::path& destination) const {
  std::vector<fs::path> traces = list_folder(path_);
  std::erase_if(traces, [&](const fs::path& trace) {
    return earlier_.contains(trace) && earlier_.at(trace) == last_written(trace);
  });
  if (traces.empty()) {
    fail("the engine wrote none where its recipe says; it may have one of its own");
  }
  make_folder(destination);
  for (const fs::path& trace : traces) {
    std::error_code error;
    fs::rename(trace, destination / trace.filename(), error);
    if (error) {
      // The container chose where a link leads, so we do not read through one.
      fs::copy(trace, destination / trace.filename(),
               fs::copy_options::recursive | fs::copy_options::copy_symlinks, error);
    }
    if (error) {
      fail("cannot move or copy {}: {}", trace.string(), error.message());
    }
  }
}

}  // namespace infersweep::sweep
