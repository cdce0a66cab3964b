#include "api/detail/call.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "api/detail/files.h"
#include "api/detail/input_folder.h"

namespace tessel::api {

Call read_call(const Inputs& given, const Program& program, const Listener& listener) {
  const Entry* entry = given.entry.empty() ? &program.entries.front() : &find_entry(program, given.entry);
  InputFiles files = given.folder.empty() ? InputFiles() : read_input_folder(given.folder, *entry, listener);
  for (const auto& [name, source] : given.tensors) {
    if (files.contains(name)) listener.on_note(files[name].path, fmt::format("not used, as --input gives {:?}", name));
    files[name] = {path_of(source), tensor_of(source)};
  }
  NamedTensors inputs;
  for (const auto& [name, file] : files) inputs[name] = file.tensor;
  if (given.entry.empty()) entry = &entry_for(program, inputs);
  for (const auto& [name, file] : files) {
    if (file.path.empty())
      check_input(*entry, name, file.tensor);
    else
      in_file(file.path, [&] { check_input(*entry, name, file.tensor); });
  }
  return {*entry, inputs};
}

void note_made_up_inputs(const std::string& path, const Call& call, const Listener& listener) {
  std::vector<std::string> missing = call.entry.input_names;
  std::erase_if(missing, [&](const std::string& name) { return call.inputs.contains(name); });
  if (missing.empty()) return;
  listener.on_note(path,
                   fmt::format("the values of {:?} are made up; give real ones with --inputs DIR or --input NAME=FILE",
                               fmt::join(missing, ", ")));
}

void check_prompts(std::span<const Ints> prompts) {
  if (std::ranges::any_of(prompts, &Ints::empty)) throw UsageError("--tokens needs at least one token");
}

}  // namespace tessel::api
