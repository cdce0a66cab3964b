#include <algorithm>
#include <deque>
#include <filesystem>

#include "backend/output_file.h"
#include "cli/files.h"
#include "cli/progress.h"
#include "runtime/files/tensor_file.h"

namespace tessel::cli {
namespace {

void dump_tensor(const std::string& folder, ValueId id, const Tensor& tensor) {
  const DType wide = is_float(tensor.dtype()) ? DType::F32 : DType::I32;
  write_file(fmt::format("{}/{}.npy", folder, id), encode_npy(numpy_has(tensor.dtype()) ? tensor : tensor.to(wide)));
}

/// The next run would take such files for inputs, and they may even replace some.
void keep_inputs_apart(const RunArgs& args, const Entry& entry) {
  const auto holds_inputs = [&](const std::string& folder) {
    std::error_code absent;
    return std::filesystem::equivalent(folder, args.inputs.folder, absent);
  };
  require(!holds_inputs(args.dump_tensors),
          "the files of --dump-tensors would be taken for inputs; give it another folder than --inputs");
  if (!holds_inputs(args.outputs)) return;
  for (size_t i = 0; i < entry.output_names.size(); ++i)
    require(!std::ranges::contains(entry.input_names, fmt::format("output_{}", i)),
            "a file of --outputs would be taken for the input \"output_{}\"; give it another folder than --inputs", i);
}

/// No file appears until all are written.
void write_outputs(const RunArgs& args, const Entry& entry, const Tensors& outputs) {
  make_folder(args.outputs);
  std::deque<OutputFile> files;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string bytes =
        args.format == "pb" ? encode_tensor_proto(entry.output_names[i], outputs[i]) : encode_npy(outputs[i]);
    files.emplace_back(fmt::format("{}/output_{}.{}", args.outputs, i, args.format), std::ssize(bytes)).write(0, bytes);
  }
  for (OutputFile& file : files) file.commit();
}

std::string first_values(const Tensor& tensor) {
  const int64_t count = std::min<int64_t>(tensor.elements(), 6);
  std::string text;
  for (double value : tensor.view({count}).reals()) text += fmt::format(" {:.6g}", value);
  return count < tensor.elements() ? text + " ..." : text;
}

}  // namespace

void run(const RunArgs& args) {
  const auto program = read_program(args.program);
  const auto [entry, inputs] = in_file(args.program, [&] { return read_call(args.inputs, *program); });

  const Tensors outputs = in_file(args.program, [&] {
    for (ValueId id : entry.code.outputs) {
      const DType dtype = entry.values[id].type.dtype;
      require(args.outputs.empty() || args.format == "pb" || numpy_has(dtype),
              "an output is {}, which a .npy file cannot hold; add --format pb", dtype);
    }
    keep_inputs_apart(args, entry);
    if (!args.dump_tensors.empty()) make_folder(args.dump_tensors);
    Progress progress;
    SessionOptions options{args.inputs.threads};
    options.after_each = [&](const Instruction& op) {
      if (!op.results.empty())
        progress.show(fmt::format("run {}%", 100 * static_cast<size_t>(op.results[0]) / entry.values.size()));
    };
    if (!args.dump_tensors.empty())
      options.observer = [&](const Instruction&, ValueId id, const Tensor& x) {
        dump_tensor(args.dump_tensors, id, x);
      };
    return Session(program, options).run(inputs, entry.name);
  });

  if (!args.outputs.empty()) write_outputs(args, entry, outputs);
  for (size_t i = 0; i < outputs.size(); ++i)
    fmt::print("output_{} {:?} {}:{}\n", i, entry.output_names[i], outputs[i].type(), first_values(outputs[i]));
}

}  // namespace tessel::cli
