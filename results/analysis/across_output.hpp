#pragma once

#include <span>
#include <string>

#include "analysis/across.hpp"
#include "tables/table.hpp"

namespace infersweep::analysis {

/// The catalogue shows which offers rest on a point that beats physics.
results::Sheet offers_sheet(std::span<const Offer> offers, fit::Catalogue& catalogue);
std::string offers_as_json(std::span<const Offer> offers, fit::Catalogue& catalogue);

}  // namespace infersweep::analysis
