#pragma once

namespace infersweep {

const char* version();

/// Returns the sources' commit, with "-dirty" if they were edited, or "" if they were not in git.
const char* source_commit();

}  // namespace infersweep
