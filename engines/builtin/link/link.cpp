#include "link/link.hpp"

#include "core/version.hpp"
#include "crypto/job_token.hpp"
#include "platform/clock.hpp"
#include "platform/machine.hpp"

namespace infersweep::link {
namespace {

constexpr double patience_seconds = 5;
constexpr std::size_t secret_size = 64;
constexpr std::size_t shortest_token = 16;

}  // namespace

std::string require_token(std::string_view purpose) {
  const std::string token = environment_variable(job_token_variable).value_or("");
  if (token.size() < shortest_token) {
    fail(
        "{} needs {} to hold the same secret, of at least {} characters, in all of the job's "
        "processes",
        purpose, job_token_variable, shortest_token);
  }
  return token;
}

Link::Link(std::shared_ptr<Connection> connection, Side side, const std::string& token)
    : connection_(std::move(connection)) {
  const double deadline = monotonic_seconds() + patience_seconds;
  const auto say = [&](const std::string& text) {
    connection_->send(std::as_bytes(std::span(text)));
  };
  const auto hear = [&] {
    std::string text(secret_size, ' ');
    connection_->receive(std::as_writable_bytes(std::span(text)), deadline);
    return text;
  };
  const std::string own = random_secret();
  say(own);
  const std::string other = hear();
  const bool is_caller = side == Side::caller;
  const std::string challenges = is_caller ? own + other : other + own;
  const auto proof_of = [&](bool caller) {
    return signature_of(fmt::format("{} {} {} {}", version(), source_commit(), caller, challenges),
                        token);
  };

  // The listener answers a foreign process with noise, so that it signs nothing for anybody.
  if (is_caller) {
    say(proof_of(true));
  }
  const bool is_genuine = are_equal_secrets(hear(), proof_of(!is_caller));
  if (!is_caller) {
    say(is_genuine ? proof_of(false) : random_secret());
  }
  if (!is_genuine) {
    fail("it has another {}, or is another version of the engine", job_token_variable);
  }
}

Link::Link(const std::string& address, const std::string& token)
    : Link(std::make_shared<Connection>(address, patience_seconds), Side::caller, token) {}

void Link::send(Writer& message) const {
  const std::span<const std::byte> bytes = message.framed();
  if (bytes.size() > max_message_bytes) {
    fail("a message of {} bytes is past the limit of {}", bytes.size(), max_message_bytes);
  }
  connection_->send(bytes);
}

Reader Link::receive(std::optional<double> deadline) const {
  Length length = 0;
  connection_->receive(std::as_writable_bytes(std::span(&length, 1)), deadline);
  require(length <= max_message_bytes, "length");
  std::vector<std::byte> bytes(length);
  connection_->receive(bytes, deadline);
  return Reader(std::move(bytes));
}

}  // namespace infersweep::link
