#include "emulator/fiber.hpp"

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

}  // namespace

struct Fiber::Entry {
  /// Never returns, so ASan must leave no marks in its frame.
  [[gnu::no_sanitize_address]] static void run(context::transfer_t transfer) {
    Fiber& fiber = *static_cast<Fiber*>(transfer.data);
    fiber.arrive(transfer.fctx);
    fiber.body_();
    fiber.finished_ = true;
    __sanitizer_start_switch_fiber(nullptr, fiber.caller_stack_, fiber.caller_stack_bytes_);
    context::jump_fcontext(fiber.caller_, nullptr);
  }
};

Fiber::Fiber() : stack_(std::make_unique_for_overwrite<std::byte[]>(stack_bytes)) {}

void Fiber::reset(void (*body)()) {
  if (!finished_) {
    __asan_unpoison_memory_region(stack_.get(), stack_bytes);
  }
  body_ = body;
  finished_ = false;
  context_ = context::make_fcontext(stack_.get() + stack_bytes, stack_bytes, Entry::run);
}

void Fiber::arrive(void* caller) {
  caller_ = caller;
  __sanitizer_finish_switch_fiber(nullptr, &caller_stack_, &caller_stack_bytes_);
}

void Fiber::resume() {
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, stack_.get(), stack_bytes);
  context_ = context::jump_fcontext(context_, this).fctx;
  __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

// The fibers' code is built without fake stacks, so there is none to keep.
void Fiber::yield() {
  __sanitizer_start_switch_fiber(nullptr, caller_stack_, caller_stack_bytes_);
  arrive(context::jump_fcontext(caller_, nullptr).fctx);
}

}  // namespace infersweep::emulator
