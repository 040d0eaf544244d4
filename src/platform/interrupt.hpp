#pragma once

namespace infersweep {

/// Makes SIGINT, SIGTERM and SIGHUP only set a flag, which every wait polls, so that the stack
/// unwinds and destructors end what we started. SIGPIPE is ignored for the same reason.
void catch_interrupts();

/// Makes a write to a closed pipe fail instead of ending the process, as catch_interrupts() does.
void outlive_closed_pipes();

/// Returns how often the process has been continued after a stop, since catch_interrupts().
int times_continued();

/// Acts as if one of those signals had arrived. Any thread may call it.
void interrupt();

bool interrupted();

/// Throws Interrupted once one of those signals has arrived.
void throw_if_interrupted();

/// Makes the three signals do nothing.
void ignore_interrupts();

}  // namespace infersweep
