#pragma once

#include "peers/protocol.hpp"

namespace infersweep::peers {

/// Offers an engine on one link, until that ends or breaks the protocol. Its generations are then
/// aborted. A prefill worker hands all of them over.
void serve_peer(const link::Link& link, const Hello& hello, scheduler::Generator& engine);

}  // namespace infersweep::peers
