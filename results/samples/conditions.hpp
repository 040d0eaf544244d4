#pragma once

// The keys of a row that say under what conditions it was measured.

#include <array>
#include <optional>
#include <string>
#include <utility>

#include "core/contention.hpp"
#include "json/fields.hpp"
#include "samples/sample.hpp"

namespace infersweep::results {

inline constexpr std::array contention_keys = {
    std::pair("contention_other_processes", &Contention::other_processes),
    std::pair("contention_stolen_time", &Contention::stolen_time),
    std::pair("contention_throttling", &Contention::throttling),
    std::pair("contention_loss", &Contention::loss)};

/// It is true if a running server had been sent the prompts before, and reported no cache.
inline constexpr const char* may_be_cached_key = "may_be_cached";

/// It holds the checkpoint's own format, if the engine rounded the weights when it loaded them.
inline constexpr const char* quantised_key = "quantised_at_load";

/// A row that does not say has none.
Contention contention_in(const Fields& row);

/// Returns "other processes took 45% of its cores, which can have cost up to 70% of its speed", or
/// "" if the loss is too small to be worth telling.
std::string describe(const Contention& contention);

bool may_be_cached(const Fields& row);

/// Returns the format from which the sample's weights were quantised at load, or "".
std::string quantised_from(const Sample& sample);

}  // namespace infersweep::results
