#pragma once

// Each command's arguments, as main.cpp parses them, and the function that calls the library and prints its result.

#include "api/bench.h"
#include "api/compile.h"
#include "api/generate.h"
#include "api/run.h"
#include "api/verify.h"
#include "cli/arguments.h"
#include "cli/console.h"

namespace tessel::cli {

struct CompileArgs {
  ModelArgs model;
  api::CompileOptions options;
  Console::Verbosity verbosity;
};
void compile(const CompileArgs& args);

struct RunArgs {
  std::string program;
  InputArgs inputs;
  api::RunOptions options;
};
void run(const RunArgs& args);

struct BenchArgs {
  std::string program;
  InputArgs inputs;
  api::BenchOptions options;
  bool json = false;
};
void bench(const BenchArgs& args);

struct GenerateArgs {
  std::string program;
  std::vector<std::string> prompts, stop;  // each 1,2,3
  api::GenerateOptions options;
  bool timing = false;
};
void generate(const GenerateArgs& args);

struct VerifyArgs {
  ModelArgs model;
  InputArgs inputs;
  std::vector<std::string> prompts;  // each 1,2,3
  api::VerifyOptions options;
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
  Console::Verbosity verbosity;
};
void opt(const OptArgs& args);

}  // namespace tessel::cli
