#pragma once

#include <functional>

#include "job/load_options.hpp"
#include "load/model_text.hpp"
#include "load/record.hpp"

namespace infersweep::load {

/// Sends one short request in the way that the load of `options` will: by the same route, with the
/// same form of prompt, headers and fields, and with the same fallbacks if the server refuses it.
/// `on_wait` is called several times a second, and may throw to end the request.
Record probe(LoadOptions options, const ModelText& model, const std::function<void()>& on_wait);

}  // namespace infersweep::load
