#pragma once

#include <string>

namespace tessel {

/// What `--cpu` names, as `Options::cpu` spells it (compiler/cpu/processor.h). Fails for an unknown name.
std::string resolve_processor(const std::string& name);

}  // namespace tessel
