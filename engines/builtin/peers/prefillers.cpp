#include "peers/prefillers.hpp"

namespace infersweep::peers {

std::shared_ptr<scheduler::Generator> Prefillers::connect(const std::string& address) {
  PeerSettings settings = settings_;
  settings.on_change = [this, address](const std::string& failure) { note(address, failure); };
  return std::make_shared<RemoteEngine>(address, "prefill", std::move(settings));
}

void Prefillers::note(const std::string& address, const std::string& failure) {
  const std::scoped_lock lock(mutex_);
  if (failure.empty()) {
    failures_.erase(address);
    return;
  }
  // The first cause stays, since later attempts to connect fail with a vaguer one.
  if (failures_.emplace(address, failure).second && settings_.on_change) {
    settings_.on_change(failure);
  }
}

std::string Prefillers::trouble() const {
  const std::scoped_lock lock(mutex_);
  return failures_.empty() ? "" : failures_.begin()->second;
}

void Prefillers::forget() {
  const std::scoped_lock lock(mutex_);
  failures_.clear();
}

}  // namespace infersweep::peers
