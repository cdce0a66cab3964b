#pragma once

#include "api/inputs.h"
#include "api/listener.h"
#include "runtime/files/tensor_file.h"

namespace tessel::api {

enum class TensorFormat : uint8_t { Npy, Pb };
/// The extension of its files, without the dot.
std::string_view format_as(TensorFormat format);

struct RunOptions {
  int threads = 0;      // 0: one for each core, within the cgroup's quota
  std::string outputs;  // a folder for the files output_N
  TensorFormat format = TensorFormat::Npy;
  std::string dump_tensors;  // a folder for every op's results
};

/// Loads a program, runs it once, and returns its outputs in order. To run it many times, keep a `Session`.
std::vector<NamedTensor> run(const std::string& program_file, const Inputs& inputs, const RunOptions& options = {},
                             const Listener& listener = {});

}  // namespace tessel::api
