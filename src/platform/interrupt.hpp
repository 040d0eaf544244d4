#pragma once

namespace infersweep {

/// From now on SIGINT, SIGTERM and SIGHUP only set a flag, which every wait polls, so that the
/// stack unwinds and destructors end what we started. SIGPIPE is ignored for the same reason.
void catch_interrupts();

/// Makes a write to a pipe whose reader has gone fail, instead of ending the process.
/// catch_interrupts() does this too.
void outlive_closed_pipes();

/// Returns how often the process has been continued after a stop, since catch_interrupts().
int times_continued();

/// Acts as if one of them had arrived. Any thread may call it.
void interrupt();

bool interrupted();

/// Throws Interrupted once one of those signals has arrived.
void throw_if_interrupted();

/// From now on the three signals do nothing.
void ignore_interrupts();

}  // namespace infersweep
