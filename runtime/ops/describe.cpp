#include "runtime/ops/describe.h"

#include <fmt/format.h>

namespace tessel {

std::string describe(const OpCall& op) {
  return op.sources.empty() ? std::string(op.name()) : fmt::format("{:?} ({})", op.sources.front(), op.name());
}

}  // namespace tessel
