#include "api/run.h"

#include <algorithm>
#include <deque>

#include "api/detail/call.h"
#include "api/detail/files.h"
#include "backend/output_file.h"
#include "runtime/core/threads.h"

namespace tessel::api {
namespace {

void dump_tensor(const std::string& folder, ValueId id, const Tensor& tensor) {
  const DType wide = is_float(tensor.dtype()) ? DType::F32 : DType::I32;
  write_file(fmt::format("{}/{}.npy", folder, id), encode_npy(numpy_has(tensor.dtype()) ? tensor : tensor.to(wide)));
}

/// The next run would take such files for inputs, and they may even replace some.
void keep_inputs_apart(const Inputs& inputs, const RunOptions& options, const Entry& entry) {
  const auto holds_inputs = [&](const std::string& folder) {
    std::error_code absent;
    return std::filesystem::equivalent(folder, inputs.folder, absent);
  };
  require(!holds_inputs(options.dump_tensors),
          "the files of --dump-tensors would be taken for inputs; give it another folder than --inputs");
  if (!holds_inputs(options.outputs)) return;
  for (size_t i = 0; i < entry.output_names.size(); ++i)
    require(!std::ranges::contains(entry.input_names, fmt::format("output_{}", i)),
            "a file of --outputs would be taken for the input \"output_{}\"; give it another folder than --inputs", i);
}

/// No file appears until all are written.
void write_outputs(const RunOptions& options, const Entry& entry, const Tensors& outputs) {
  make_folder(options.outputs);
  std::deque<OutputFile> files;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string bytes = options.format == TensorFormat::Pb
                                  ? encode_tensor_proto(entry.output_names[i], outputs[i])
                                  : encode_npy(outputs[i]);
    files.emplace_back(fmt::format("{}/output_{}.{}", options.outputs, i, options.format), std::ssize(bytes))
        .write(0, bytes);
  }
  for (OutputFile& file : files) file.commit();
}

}  // namespace

std::string_view format_as(TensorFormat format) { return format == TensorFormat::Pb ? "pb" : "npy"; }

std::vector<NamedTensor> run(const std::string& program_file, const Inputs& inputs, const RunOptions& options,
                             const Listener& listener) {
  const ThreadCount threads(0);
  const auto program = read_program(program_file);
  const Call call = in_file(program_file, [&] { return read_call(inputs, *program, listener); });
  const Entry& entry = call.entry;

  const Tensors outputs = in_file(program_file, [&] {
    for (ValueId id : entry.code.outputs) {
      const DType dtype = entry.values[id].type.dtype;
      require(options.outputs.empty() || options.format == TensorFormat::Pb || numpy_has(dtype),
              "an output is {}, which a .npy file cannot hold; add --format pb", dtype);
    }
    keep_inputs_apart(inputs, options, entry);
    if (!options.dump_tensors.empty()) make_folder(options.dump_tensors);
    SessionOptions session{options.threads};
    session.after_each = [&](const Instruction& op) {
      if (!op.results.empty())
        listener.on_progress(fmt::format("run {}%", 100 * static_cast<size_t>(op.results[0]) / entry.values.size()));
    };
    if (!options.dump_tensors.empty())
      session.observer = [&](const Instruction&, ValueId id, const Tensor& x) {
        dump_tensor(options.dump_tensors, id, x);
      };
    return Session(program, session).run(call.inputs, entry.name);
  });

  if (!options.outputs.empty()) write_outputs(options, entry, outputs);
  std::vector<NamedTensor> named;
  for (size_t i = 0; i < outputs.size(); ++i) named.push_back({entry.output_names[i], outputs[i]});
  return named;
}

}  // namespace tessel::api
