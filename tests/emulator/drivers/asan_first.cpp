// ASan that is merely preloaded starts at the first malloc. That comes inside p11-kit's
// newlocale(), whose lock it then breaks, and the process hangs at its exit. This library is
// initialised first.

extern "C" void
__asan_init();  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

namespace {

[[gnu::constructor]] void start_asan() {
  __asan_init();
}

}  // namespace
