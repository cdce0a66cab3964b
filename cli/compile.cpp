#include <malloc.h>

#include <filesystem>

#include "backend/llvm/kernels.h"
#include "backend/output_file.h"
#include "backend/report/report.h"
#include "backend/writer.h"
#include "cli/files.h"
#include "cli/progress.h"
#include "compiler/ir/text.h"

namespace tessel::cli {
namespace {

namespace fs = std::filesystem;

std::string last_stage(const CompileArgs& args) {
  if (args.stop_after.empty()) return std::string(stages().back().name);
  try {
    stage_number(args.stop_after);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  return args.stop_after;
}

}  // namespace

void compile(const CompileArgs& args) {
  const std::string& path = args.model.path;
  const std::string last = last_stage(args);
  const std::string output = args.output.empty() ? fs::path(path).stem().string() + ".tsl" : args.output;

  // Weights stream through buffers that would otherwise go back to the system, and be faulted in again, each time.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);

  Progress progress;
  Stopwatch stopwatch;
  auto report_time = [&](std::string_view step) {
    progress.clear();
    if (args.timing) fmt::print(stderr, "{:<9}{:9.1f} ms\n", step, stopwatch.milliseconds());
  };

  Module module = read_module(args.model);
  for (const std::string& input : files_behind(args.model, module)) refuse_to_replace(input, output);
  Remarks remarks;
  auto after_stage = [&] {
    const int64_t number = stage_number(module.stage);
    report_time(module.stage);
    if (args.remarks) print_remarks(path, remarks);
    if (!args.dump_ir.empty()) {
      make_folder(args.dump_ir);
      const std::string dump = fmt::format("{}/{:02}-{}.ir", args.dump_ir, number, module.stage);
      // The input may be this very dump, with the user's comments in it.
      if (std::error_code missing; !fs::equivalent(path, dump, missing)) write_file(dump, print_module(module));
      if (module.options.targets_cpu() && number == std::ssize(stages())) {
        const KernelListing listing = list_kernels(module);
        write_file(args.dump_ir + "/kernels.ll", listing.llvm_ir);
        write_file(args.dump_ir + "/kernels.s", listing.assembly);
      }
    }
    if (number < std::ssize(stages())) progress.show(stages()[number].name);
    stopwatch = {};
  };

  in_file(path, [&] {
    require(stage_number(module.stage) <= stage_number(last), "the stage '{}' has run already", last);
    after_stage();
    run_stages(module, last, remarks, after_stage);
    progress.clear();
    if (!args.stop_after.empty()) {
      if (args.output.empty())
        fmt::print("{}", print_module(module));
      else
        write_file(output, print_module(module));
      return;
    }
    const Assembly assembly = assemble(module);
    if (!assembly.program.machine_code.bytes.empty()) report_time("generate");
    stopwatch = {};
    write_program(assembly, output, [&](double share) { progress.show(fmt::format("write {:.0f}%", 100 * share)); });
    report_time("write");
    fmt::print("{}wrote {}\n", summarize(assembly.program), output);
  });
}

}  // namespace tessel::cli
