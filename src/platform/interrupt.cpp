#include "platform/interrupt.hpp"

#include <atomic>
#include <csignal>

#include "core/error.hpp"

namespace infersweep {
namespace {

// A signal handler can reach nothing but a global.
std::atomic<bool> signal_arrived{false};
std::atomic<int> continue_signals{0};

void note_continuation(int /*number*/) {
  ++continue_signals;
}

void note_signal(int /*number*/) {
  interrupt();
}

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);

  struct sigaction hang_up{};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) {  // Under nohup the user wants us to outlive the terminal.
    sigaction(SIGHUP, &action, nullptr);
  }
  action.sa_handler = note_continuation;
  sigaction(SIGCONT, &action, nullptr);
  outlive_closed_pipes();
}

void outlive_closed_pipes() {
  std::signal(SIGPIPE, SIG_IGN);
}

int times_continued() {
  return continue_signals.load();
}

void interrupt() {
  signal_arrived.store(true);
}

bool interrupted() {
  return signal_arrived.load();
}

void throw_if_interrupted() {
  if (interrupted()) {
    throw Interrupted();
  }
}

void ignore_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    std::signal(number, SIG_IGN);
  }
}

}  // namespace infersweep
