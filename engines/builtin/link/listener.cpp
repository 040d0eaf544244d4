#include "link/listener.hpp"

#include <algorithm>

namespace infersweep::link {
namespace {

/// Past this, each newcomer pushes out the one that has taken longest over its proof.
constexpr int most_unknown_guests = 512;

void close(const std::weak_ptr<Connection>& connection) {
  if (const auto open = connection.lock()) {
    open->close();
  }
}

}  // namespace

Listener::Listener(const std::string& host, int port, std::string token)
    : acceptor_(host, port), token_(std::move(token)) {}

Listener::~Listener() {
  stop_accepting();
  for (const Guest& guest : guests_) {
    close(guest.connection);
  }
}

void Listener::stop_accepting() {
  acceptor_.close();
  if (thread_.joinable()) {
    thread_.join();
  }
}

void Listener::finish() {
  stop_accepting();
  for (const Guest& guest : guests_) {
    if (!guest.is_known) {
      close(guest.connection);
    }
  }
  guests_.clear();
}

void Listener::start(Serve serve) {
  serve_ = std::move(serve);
  thread_ = std::thread([this] { accept_all(); });
}

void Listener::make_room() {
  guests_.remove_if([](const Guest& guest) {
    return guest.thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  const auto is_unknown = [](const Guest& guest) { return !guest.is_known; };
  if (std::ranges::count_if(guests_, is_unknown) >= most_unknown_guests) {
    if (const auto oldest = std::ranges::find_if(guests_, is_unknown); oldest != guests_.end()) {
      close(oldest->connection);
      guests_.erase(oldest);
    }
  }
}

void Listener::accept_all() {
  while (std::shared_ptr<Connection> connection = acceptor_.accept()) {
    make_room();
    Guest& guest = guests_.emplace_back();
    guest.connection = connection;
    guest.thread = std::async(std::launch::async, [this, &guest, connection]() mutable {
      try {
        auto link = std::make_shared<Link>(std::move(connection), Link::Side::listener, token_);
        guest.is_known = true;
        serve_(std::move(link));
      } catch (const Error&) {
        close(guest.connection);
      }
    });
  }
}

}  // namespace infersweep::link
