#pragma once

#include <span>
#include <string>

#include "analysis/ranking.hpp"
#include "tables/table.hpp"

namespace infersweep::analysis {

results::Sheet rankings_sheet(std::span<const Ranking> rankings);

std::string rankings_as_json(std::span<const Ranking> rankings);

}  // namespace infersweep::analysis
