#include "emulator/fiber.hpp"

#include <memory>
#include <stdexcept>

#include <boost/context/detail/fcontext.hpp>
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>

// Boost's public fiber class announces itself to ASan only on ucontext, which is twenty times
// slower.

namespace infersweep::emulator {
namespace {

namespace context = boost::context::detail;

/// No power of two, so that the tops of the stacks do not share cache sets.
constexpr std::size_t stack_bytes = 128 * 1024 + 17 * 64;
constexpr std::size_t all_stack_bytes = Fiber::most_fibers * stack_bytes;

std::byte* all_stacks() {
  static const auto memory = std::make_unique_for_overwrite<std::byte[]>(all_stack_bytes);
  return memory.get();
}

std::byte* take_stack() {
  static int taken = 0;
  if (taken == Fiber::most_fibers) {
    throw std::logic_error("there are too many fibers");
  }
  return all_stacks() + taken++ * stack_bytes;
}

}  // namespace

struct Fiber::Entry {
  /// Never returns, so ASan must leave no marks in its frame.
  [[gnu::no_sanitize_address]] static void run(context::transfer_t transfer) {
    Fiber& fiber = *static_cast<Fiber*>(transfer.data);
    fiber.caller_ = transfer.fctx;
    fiber.body_();
    fiber.finished_ = true;
    context::jump_fcontext(fiber.caller_, nullptr);
  }
};

Fiber::Fiber() : stack_(take_stack()) {}

void Fiber::reset(void (*body)()) {
  if (!finished_) {
    __asan_unpoison_memory_region(stack_, stack_bytes);
  }
  body_ = body;
  finished_ = false;
  context_ = context::make_fcontext(stack_ + stack_bytes, stack_bytes, Entry::run);
}

void Fiber::resume() {
  context_ = context::jump_fcontext(context_, this).fctx;
}

void Fiber::yield() {
  caller_ = context::jump_fcontext(caller_, nullptr).fctx;
}

// The fibers' code is built without fake stacks, so they have none to keep.

FiberRun::FiberRun() {
  __sanitizer_start_switch_fiber(&fake_stack_, all_stacks(), all_stack_bytes);
  __sanitizer_finish_switch_fiber(nullptr, &own_stack_, &own_stack_bytes_);
}

FiberRun::~FiberRun() {
  __sanitizer_start_switch_fiber(nullptr, own_stack_, own_stack_bytes_);
  __sanitizer_finish_switch_fiber(fake_stack_, nullptr, nullptr);
}

}  // namespace infersweep::emulator
