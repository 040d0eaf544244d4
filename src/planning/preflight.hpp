#pragma once

#include <cstddef>

#include "planning/prepare.hpp"

namespace infersweep::sweep {

void print_warnings(const Problems& warnings);

/// Says on standard error which curves do not suit their GPUs.
void warn_about_fit(const std::vector<matrix::Row>& rows);

/// Plans every job. Says on standard error, once for each cause, which cannot run as written or
/// will run in a way that their labels do not show. Returns the number that have no plan, and
/// throws for mistakes in recipes and overrides.
std::size_t check_plans(std::span<JobGroup> groups, const runners::Site& site,
                        const Preparation& preparation);

}  // namespace infersweep::sweep
