// From --inputs and --input to the tensors of one call.

#include <fmt/ranges.h>

#include "cli/files.h"
#include "cli/input_folder.h"

namespace tessel::cli {

Call read_call(const InputArgs& args, const Program& program) {
  const Entry* entry = args.entry.empty() ? &program.entries.front() : &find_entry(program, args.entry);
  InputFiles files = args.folder.empty() ? InputFiles() : read_input_folder(args.folder, *entry);
  for (const auto& [name, path] : split_assignments("--input", args.files)) {
    if (files.contains(name)) print_note(files[name].path, fmt::format("not used, as --input gives {:?}", name));
    files[name] = {path, read_tensor(path).tensor};
  }
  NamedTensors inputs;
  for (const auto& [name, file] : files) inputs[name] = file.tensor;
  if (args.entry.empty()) entry = &entry_for(program, inputs);
  for (const auto& [name, file] : files) in_file(file.path, [&] { check_input(*entry, name, file.tensor); });
  return {*entry, inputs};
}

void note_made_up_inputs(const std::string& path, const Call& call) {
  std::vector<std::string> missing = call.entry.input_names;
  std::erase_if(missing, [&](const std::string& name) { return call.inputs.contains(name); });
  if (missing.empty()) return;
  print_note(path, fmt::format("the values of {:?} are made up; give real ones with --inputs DIR or --input NAME=FILE",
                               fmt::join(missing, ", ")));
}

}  // namespace tessel::cli
