#pragma once

#include "api/listener.h"
#include "api/model.h"

namespace tessel::api {

struct VerifyOptions {
  Inputs inputs;                    // those that are not given are made up
  int threads = 0;                  // 0: one for each core, within the cgroup's quota
  std::optional<double> tolerance;  // the largest relative error; by default it suits each output's precision

  // For a model with `kv_cache`, which generates text unless `inputs` asks for one call.
  std::vector<Ints> prompts;
  std::optional<int64_t> max_new;
  std::optional<double> agreement;  // the least share of steps in which the top token agrees
};

struct Measurement {
  std::string subject;  // such as `the output "y"`
  std::string measure;  // such as "relative error 0.2, beyond 0.05"
  bool passed = true;
  double error = 0;           // the least tolerance that lets it pass; infinite if none does
  double share_of_limit = 0;  // above 1 if it fails
};

struct StageReport {
  std::string stage;
  std::vector<Measurement> measurements;
  bool is_last = false;  // it has failed, or no stage follows it
};

struct VerifyFailure {
  std::optional<std::string> node;  // the first one to depart
  std::string advice;
  std::string message;  // all of it, for a person
};

struct VerifyResult {
  std::vector<StageReport> stages;
  std::optional<VerifyFailure> failure;  // of the last of them
};

/// Hears of each stage as soon as it is checked, as finding the cause of a failure may take long.
using StageListener = std::function<void(const StageReport&)>;

/// Compiles the model, and compares each stage's results with the imported graph's. A stage that departs from them is
/// a result, and not an error.
[[nodiscard]] VerifyResult verify(const Model& model, const VerifyOptions& options = {}, const Listener& listener = {},
                                  const StageListener& on_stage = {});

}  // namespace tessel::api
