#pragma once

#include "frontend/summary.h"
#include "runtime/program/program.h"

namespace tessel::api {

/// Whether the file is for `inspect_model`, going by its name.
bool is_onnx_file(const std::string& path);

/// What an ONNX model declares, and what it takes to compile it.
ModelSummary inspect_model(const std::string& path);

/// What a compiled program holds. Each form is made only when it is asked for.
class ProgramReport {
 public:
  explicit ProgramReport(const std::string& program_file);

  const Program& program() const { return *program_; }

  /// A few lines for each entry.
  std::string summary() const;
  /// One line for each op.
  std::string ops() const;
  /// docs/commands.md describes the fields.
  std::string json() const;
  /// One page that needs no other file.
  std::string html() const;
  void write_html(const std::string& path) const;

 private:
  std::string program_file_;
  std::shared_ptr<const Program> program_;
};

}  // namespace tessel::api
