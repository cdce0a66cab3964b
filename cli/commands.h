#pragma once

// Each command's arguments, as main.cpp parses them, and the function that carries it out.

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace tessel::cli {

/// Bad input, with the file that it is in at the start of the message. Exit status 1, like any other error.
struct FileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A command line that makes no sense whatever the files hold. Exit status 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A model or an IR file, and how to compile it. A choice that is not given keeps the value that the module has.
struct ModelArgs {
  std::string path;
  std::vector<std::string> dims, input_shapes, bindings;  // each NAME=VALUE
  std::optional<std::string> target, cpu, layout_policy, override_file, weights, activations, fidelity, sums;
  std::optional<int64_t> max_legal_layouts;
  int64_t kv_cache = 0;
  int64_t prefill_chunk = 128;
};

struct InputArgs {
  std::string folder;
  std::vector<std::string> files;  // each NAME=FILE
  std::string entry;
  int threads = 0;
};

struct CompileArgs {
  ModelArgs model;
  std::string output, dump_ir, stop_after;
  bool remarks = false;
  bool timing = false;
};
void compile(const CompileArgs& args);

struct RunArgs {
  std::string program;
  InputArgs inputs;
  std::string outputs, dump_tensors;
  std::string format = "npy";
};
void run(const RunArgs& args);

struct BenchArgs {
  std::string program;
  InputArgs inputs;
  double seconds = 2;
  bool profile = false;
  bool json = false;
};
void bench(const BenchArgs& args);

struct GenerateArgs {
  std::string program;
  std::vector<std::string> prompts;  // each 1,2,3
  int64_t max_new = 32;
  std::vector<std::string> stop;  // each 1,2
  std::string logits;
  int threads = 0;
  bool timing = false;
};
void generate(const GenerateArgs& args);

struct VerifyArgs {
  ModelArgs model;
  InputArgs inputs;
  std::optional<double> tolerance;
  std::vector<std::string> prompts;  // each 1,2,3
  std::optional<int64_t> max_new;
  std::optional<double> agreement;
};
void verify(const VerifyArgs& args);

struct InspectArgs {
  std::string path, html;
  bool json = false;
  bool ops = false;
};
void inspect(const InspectArgs& args);

struct ExportArgs {
  std::string program, ttnn;
};
void export_program(const ExportArgs& args);

struct OptArgs {
  ModelArgs model;
  std::vector<std::string> passes;
  bool remarks = false;
};
void opt(const OptArgs& args);

}  // namespace tessel::cli
