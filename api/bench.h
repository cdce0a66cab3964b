#pragma once

#include "api/inputs.h"
#include "api/listener.h"

namespace tessel::api {

struct BenchOptions {
  int threads = 0;  // 0: one for each core, within the cgroup's quota
  double seconds = 2;
  bool profile = false;
};

struct OpTime {
  std::string op;
  std::string source;      // its ONNX node
  bool generated = false;  // as machine code, by the compiler
  double median_ms = 0;
};

struct BenchResult {
  double median_ms = 0, min_ms = 0, max_ms = 0;
  int64_t runs = 0;
  std::vector<OpTime> ops;  // with `profile`; the costliest first
  bool imitated = false;    // the times are those of imitating a device, and say nothing of the device
};

/// Times a program on this machine. It makes up the inputs that are not given.
BenchResult bench(const std::string& program_file, const Inputs& inputs = {}, const BenchOptions& options = {},
                  const Listener& listener = {});

}  // namespace tessel::api
