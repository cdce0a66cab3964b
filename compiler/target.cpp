#include "compiler/target.h"

#include <algorithm>

namespace tessel {

std::span<const Target* const> all_targets() {
  static const std::array targets{&cpu_target(), &tenstorrent_target()};
  return targets;
}

const Target& target_of(const Options& options) {
  return **std::ranges::find_if(all_targets(), [&](const Target* target) { return target->is_chosen(options); });
}

}  // namespace tessel
