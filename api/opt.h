#pragma once

#include "api/listener.h"
#include "api/model.h"

namespace tessel::api {

struct OptResult {
  std::string ir;
  /// If a pass exists to list things, as `estimate` does, the remarks come here and not to the listener.
  std::vector<std::string> listing;
};

/// Runs stages or other passes, in the order given.
OptResult opt(const Model& model, const std::vector<std::string>& passes, const Listener& listener = {});

}  // namespace tessel::api
