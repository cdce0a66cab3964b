#pragma once

#include "compiler/tenstorrent/ops/legality.h"

namespace tessel {

/// How widely to look for ways to run an op.
enum class Tuning : uint8_t {
  Defaults,  // no program config, unless TTNN's own choice would not launch
  Recipes,   // the one config that tt-mlir's recipe gives each layout
  Tuned,     // every config that may be the fastest
};

/// Offers the configs that suit a call's layouts, preferred ones first, until `take` returns true. They need not be
/// legal. An empty one stands for no config. The call's own config holds the fields that are pinned.
void offer_configs(const DeviceCall& call, Tuning tuning, const std::function<bool(const ProgramConfig&)>& take);

/// The kinds of config that an op takes, and how `offer_configs` finds them for it.
struct ConfigFamily {
  std::vector<std::string_view> kinds;
  void (*offer)(const DeviceCall&, Tuning, const std::function<bool(const ProgramConfig&)>& take);
};

extern const ConfigFamily kProductConfigs, kSdpaConfigs, kNormConfigs, kConvConfigs;

}  // namespace tessel
