#include <algorithm>
#include <cstring>

#include "backend/assemble.h"
#include "backend/departure.h"
#include "backend/sample_inputs.h"
#include "cli/files.h"
#include "cli/progress.h"

namespace tessel::cli {
namespace {

/// The error that rounding may add up to over a deep model, from the coarsest arithmetic in the program.
double tolerance_for(const Program& program) {
  using enum DType;
  static const std::map<DType, double> kByDType{{F16, 1e-2}, {BF16, 5e-2}, {BFP8, 0.1}, {BFP4, 0.5}};
  const Entry& entry = program.entries.front();
  double tolerance = 1e-4;
  for (const ValueInfo& value : entry.values)
    if (kByDType.contains(value.type.dtype)) tolerance = std::max(tolerance, kByDType.at(value.type.dtype));
  for (const Instruction& op : entry.code.instructions)
    if (op.compute && op.compute->fidelity == Fidelity::LoFi) tolerance = std::max(tolerance, 0.25);
  return tolerance;
}

}  // namespace

void verify(const VerifyArgs& args) {
  Module module = read_module(args.model);
  in_file(args.model.path, [&] {
    require(!module.entries.empty(), "there is no entry to run");
    Progress progress;
    const SessionOptions options{
        args.inputs.threads, [&](const Instruction&, ValueId, const Tensor&) { progress.show("run " + module.stage); }};
    const auto reference = assemble_in_memory(module);
    const auto [entry, given] = read_call(args.inputs, *reference);
    NamedTensors inputs = with_sample_inputs(given, entry);
    // The cache starts empty, and so must the text.
    if (module.options.kv_cache > 0 && !given.contains("position"))
      std::memset(inputs["position"].data(), 0, inputs["position"].bytes());
    const Tensors expected = Session(reference, options).run(inputs, entry.name);

    Remarks remarks;
    run_stages(module, stages().back().name, remarks, [&] {
      const auto program = assemble_in_memory(module);
      const Tensors actual = with_context([&] { return fmt::format("after the stage '{}'", module.stage); },
                                          [&] { return Session(program, options).run(inputs, entry.name); });
      const double tolerance = args.tolerance.value_or(tolerance_for(*program));
      double largest = 0;
      for (size_t i = 0; i < expected.size(); ++i) {
        const double error = relative_error(actual[i], expected[i]);
        largest = std::max(largest, error);
        if (error <= tolerance) continue;
        const auto departure = first_departure(reference, program, inputs, tolerance);
        fail("after the stage '{}' the output {:?} has a relative error of {:.2g}, beyond the tolerance of {:g}{}",
             module.stage, entry.output_names[i], error, tolerance,
             departure ? fmt::format("\n  note: the first node to depart is {:?}, by {:.2g}", departure->node,
                                     departure->error)
                       : "");
      }
      progress.clear();
      fmt::print("{:<9} relative error {:.2g}, within {:g}\n", module.stage, largest, tolerance);
    });
  });
}

}  // namespace tessel::cli
