#pragma once

#include "api/listener.h"
#include "api/model.h"

namespace tessel::api {

struct CompileOptions {
  /// By default a program takes the model's name with `.tsl`, in the current folder, and IR is returned.
  std::string output;
  std::string dump_ir;     // a folder for the IR after every stage
  std::string stop_after;  // a stage, whose IR then takes the place of the program
};

struct CompileResult {
  std::string output;   // the file that was written, if any
  std::string summary;  // of the program, if there is one
  std::string ir;       // with `stop_after`, unless it went to a file
};

CompileResult compile(const Model& model, const CompileOptions& options = {}, const Listener& listener = {});

}  // namespace tessel::api
