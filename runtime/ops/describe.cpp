#include "runtime/ops/describe.h"

#include <fmt/format.h>

namespace tessel {

std::string describe(const OpCall& op) {
  if (op.sources.empty()) return std::string(op.name());
  return fmt::format("{:?} ({})", op.attrs.get(attr::source, op.sources.front()), op.name());
}

}  // namespace tessel
