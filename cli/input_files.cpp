// From --inputs and --input to the tensors of one call.

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "cli/files.h"

namespace tessel::cli {
namespace {

namespace fs = std::filesystem;

/// The `input_N.npy` and `input_N.pb` files, by N.
std::multimap<int64_t, std::string> numbered_inputs(const std::string& folder) {
  constexpr std::string_view kPrefix = "input_";
  std::multimap<int64_t, std::string> files;
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, error)) {
    const fs::path& path = file.path();
    const std::string stem = path.stem();
    if (!stem.starts_with(kPrefix) || (path.extension() != ".npy" && path.extension() != ".pb")) continue;
    if (const auto number = parse_size(stem.substr(kPrefix.size()))) files.emplace(*number, path);
  }
  require(!error, "cannot read the folder: {}", error.message());
  return files;
}

void read_input_folder(const std::string& folder, const Entry& entry, NamedTensors& inputs,
                       std::map<std::string, std::string>& origins) {
  const auto files = in_file(folder, [&] { return numbered_inputs(folder); });
  // Numbers count the bound inputs too, unless the files are numbered for just the inputs that remain.
  std::vector<std::string> names = entry.input_names;
  auto bound = entry.bound_inputs;
  std::ranges::sort(bound, {}, &std::pair<std::string, int64_t>::second);
  if (!files.empty() && files.rbegin()->first >= std::ssize(names))
    for (const auto& [name, position] : bound)
      names.insert(names.begin() + std::clamp<int64_t>(position, 0, std::ssize(names)), name);
  auto is_bound = [&](const std::string& name) { return std::ranges::count(bound | std::views::keys, name) != 0; };

  for (const auto& [number, path] : files) {
    auto [name, tensor] = read_tensor(path);
    in_file(path, [&] {
      if (!is_bound(name) && !std::ranges::count(names, name)) {
        require(number < std::ssize(names), "the program has only {} inputs, and none is named {:?}", names.size(),
                name);
        name = names[number];
      }
      if (is_bound(name)) return;
      origins[name] = path;
      require(inputs.emplace(name, tensor).second, "another file in the folder holds the input {:?} too", name);
    });
  }
}

}  // namespace

Call read_call(const InputArgs& args, const Program& program) {
  const Entry* entry = args.entry.empty() ? &program.entries.front() : &find_entry(program, args.entry);
  NamedTensors inputs;
  std::map<std::string, std::string> origins;
  if (!args.folder.empty()) read_input_folder(args.folder, *entry, inputs, origins);
  for (const std::string& text : args.files) {
    const auto [name, path] = split_assignment("--input", text);
    inputs[name] = read_tensor(path).tensor;
    origins[name] = path;
  }
  if (args.entry.empty()) entry = &entry_for(program, inputs);
  for (const auto& [name, path] : origins) in_file(path, [&] { check_input(*entry, name, inputs[name]); });
  return {*entry, inputs};
}

}  // namespace tessel::cli
