#pragma once

namespace infersweep {

const char* version();

/// Of the sources, with "-dirty" if they were edited. Empty if they were not in git.
const char* source_commit();

}  // namespace infersweep
