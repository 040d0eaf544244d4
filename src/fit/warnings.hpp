#pragma once

#include <vector>

#include "fit/catalogue.hpp"
#include "matrix/rows.hpp"
#include "yaml/problems.hpp"

namespace infersweep::fit {

/// Warns of each curve whose model cannot run on its GPUs as written, if the catalogue knows them.
void warn_about_rows(const std::vector<matrix::Row>& rows, Catalogue& catalogue,
                     Problems& warnings);

}  // namespace infersweep::fit
