#pragma once

#include <string>
#include <vector>

#include "fit/catalogue.hpp"
#include "samples/slo.hpp"
#include "store/store.hpp"

namespace infersweep::report {

/// Returns Markdown that says how these stored samples were made, with a section for each config.
std::string recipe_page(const results::Store& store, std::vector<results::Sample> samples,
                        const std::optional<results::Slo>& slo, fit::Catalogue& catalogue);

}  // namespace infersweep::report
