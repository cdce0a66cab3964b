#include "api/compile.h"

#include "api/detail/files.h"
#include "api/detail/module.h"
#include "api/detail/stopwatch.h"
#include "backend/llvm/kernels.h"
#include "backend/output_file.h"
#include "backend/report/report.h"
#include "backend/writer.h"
#include "compiler/ir/text.h"
#include "runtime/core/threads.h"

namespace tessel::api {
namespace {

namespace fs = std::filesystem;

std::string last_stage(const CompileOptions& options) {
  if (options.stop_after.empty()) return std::string(stages().back().name);
  in_options([&] { stage_number(options.stop_after); });
  return options.stop_after;
}

void dump_stage(const Module& module, const std::string& folder, const std::string& source) {
  make_folder(folder);
  const std::string dump = fmt::format("{}/{:02}-{}.ir", folder, stage_number(module.stage), module.stage);
  // The source may be this very dump, with the user's comments in it.
  if (std::error_code missing; !fs::equivalent(source, dump, missing)) write_file(dump, print_module(module));
  if (module.stage != stages().back().name) return;
  if (const auto listing = list_kernels(module)) {
    write_file(folder + "/kernels.ll", listing->llvm_ir);
    write_file(folder + "/kernels.s", listing->assembly);
  }
}

CompileResult emit_ir(const Module& module, const std::string& output) {
  if (output.empty()) return {.ir = print_module(module)};
  write_file(output, print_module(module));
  return {.output = output};
}

CompileResult emit_program(const Module& module, const std::string& output, const Listener& listener) {
  Stopwatch stopwatch;
  const Assembly assembly = assemble(module);
  if (!assembly.program.machine_code.bytes.empty()) listener.on_step("generate", stopwatch.milliseconds());
  stopwatch = {};
  write_program(assembly, output,
                [&](double share) { listener.on_progress(fmt::format("write {:.0f}%", 100 * share)); });
  listener.on_step("write", stopwatch.milliseconds());
  return {.output = output, .summary = summarize(assembly.program)};
}

}  // namespace

CompileResult compile(const Model& model, const CompileOptions& options, const Listener& listener) {
  const ThreadCount threads(0);
  const std::string last = last_stage(options);
  const std::string output = options.output.empty() ? fs::path(model.path).stem().string() + ".tsl" : options.output;

  Stopwatch stopwatch;
  Module module = read_module(model, listener);
  for (const std::string& input : files_behind(model, module)) refuse_to_replace(input, output);
  Remarks remarks;
  const auto after_stage = [&] {
    listener.on_step(module.stage, stopwatch.milliseconds());
    for (const std::string& remark : remarks) listener.on_remark(model.path, remark);
    remarks.clear();
    if (!options.dump_ir.empty()) dump_stage(module, options.dump_ir, model.path);
    if (const int64_t next = stage_number(module.stage); next < std::ssize(stages()))
      listener.on_progress(stages()[next].name);
    stopwatch = {};
  };

  return in_file(model.path, [&] {
    require(stage_number(module.stage) <= stage_number(last), "the stage '{}' has run already", last);
    after_stage();
    run_stages(module, last, remarks, after_stage);
    return options.stop_after.empty() ? emit_program(module, output, listener) : emit_ir(module, options.output);
  });
}

}  // namespace tessel::api
