#include "api/inspect.h"

#include "api/detail/files.h"
#include "backend/output_file.h"
#include "backend/report/report.h"

namespace tessel::api {

bool is_onnx_file(const std::string& path) { return has_extension(path, ".onnx"); }

ModelSummary inspect_model(const std::string& path) {
  return in_file(path, [&] { return summarize_onnx(path); });
}

ProgramReport::ProgramReport(const std::string& program_file)
    : program_file_(program_file), program_(read_program(program_file)) {}

std::string ProgramReport::summary() const { return summarize(*program_); }
std::string ProgramReport::ops() const { return list_instructions(*program_); }
std::string ProgramReport::json() const { return report_json(*program_); }
std::string ProgramReport::html() const { return report_html(*program_); }

void ProgramReport::write_html(const std::string& path) const {
  refuse_to_replace(program_file_, path);
  write_file(path, html());
}

}  // namespace tessel::api
