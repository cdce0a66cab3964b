#include "cli/files.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <ranges>
#include <set>
#include <utility>

#include "backend/llvm/processors.h"
#include "compiler/ir/text.h"
#include "compiler/overrides.h"
#include "frontend/decoder.h"
#include "runtime/device/device.h"
#include "runtime/files/tensor_file.h"
#include "runtime/program/loader.h"

namespace tessel::cli {
namespace {

namespace fs = std::filesystem;

/// Names and paths may both hold '=': the split is the last one that leaves an existing file, or else the last of all.
std::pair<std::string, std::string> split_assignment(std::string_view flag, const std::string& text) {
  size_t split = text.rfind('=');
  if (split == std::string::npos) throw UsageError(fmt::format("{} takes NAME=VALUE, not {:?}", flag, text));
  std::error_code ignored;
  for (size_t at = 0; (at = text.find('=', at + 1)) != std::string::npos;)
    if (fs::exists(text.substr(at + 1), ignored)) split = at;
  return {text.substr(0, split), text.substr(split + 1)};
}

std::optional<int64_t> parse_size(std::string_view text) {
  int64_t size = -1;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  return error == std::errc() && end == text.end() && size >= 0 ? std::optional(size) : std::nullopt;
}

NamedTensor read_tensor(const std::string& path) {
  return in_file(path, [&] { return read_tensor_file(path); });
}

std::string read_text(const std::string& path) {
  return in_file(path, [&] { return std::string(MappedFile::open(path)->text()); });
}

/// One for each combination of the sizes that --dim lists.
std::vector<ImportOptions> import_options(const ModelArgs& args) {
  constexpr size_t kMaxEntries = 64;
  std::vector<ImportOptions> entries(1);
  for (const std::string& text : args.input_shapes) {
    const auto [name, sizes] = split_assignment("--input-shape", text);
    entries[0].input_shapes[name] = parse_sizes("--input-shape", sizes, 'x');
  }
  for (const std::string& text : args.bindings) {
    const auto [name, path] = split_assignment("--bind", text);
    entries[0].bindings[name] = read_tensor(path).tensor;
  }
  std::map<std::string, std::set<int64_t>> dims;
  for (const std::string& text : args.dims) {
    const auto [name, list] = split_assignment("--dim", text);
    const Ints sizes = parse_sizes("--dim", list, ',');
    if (sizes.empty()) throw UsageError(fmt::format("--dim {} has no size", text));
    dims[name] = {sizes.begin(), sizes.end()};
  }
  for (const auto& [name, sizes] : dims) {
    if (entries.size() * sizes.size() > kMaxEntries)
      throw UsageError(fmt::format("--dim asks for more than {} entries", kMaxEntries));
    for (const ImportOptions& before : std::exchange(entries, {}))
      for (const int64_t size : sizes) {
        ImportOptions& entry = entries.emplace_back(before);
        entry.dims[name] = size;
        if (sizes.size() > 1)
          entry.entry = fmt::format("{}{}={}", before.entry == "main" ? "" : before.entry + ",", name, size);
      }
  }
  return entries;
}

Module import_model(const ModelArgs& args) {
  const std::vector<ImportOptions> entries = import_options(args);
  if (args.kv_cache == 0) return import_onnx(args.path, entries);
  if (entries.size() > 1) throw UsageError("with --kv-cache, --dim takes one size");
  Module module = build_generator(open_decoder(args.path, entries[0]), args.kv_cache, args.prefill_chunk);
  if (module.options.kv_cache < args.kv_cache)
    fmt::print(stderr, "{}: note: the model has only {} positions, so the cache holds that many tokens\n", args.path,
               module.options.kv_cache);
  return module;
}

Module parse_ir_file(const ModelArgs& args) {
  if (!args.dims.empty() || !args.input_shapes.empty() || !args.bindings.empty() || args.kv_cache != 0)
    throw UsageError(
        "an .ir file has its shapes already; --dim, --input-shape, --bind and --kv-cache are for ONNX models");
  try {
    return parse_module(read_text(args.path));
  } catch (const Error& error) {
    const std::string_view message = error.what();
    const size_t place = message.find_first_not_of("0123456789:");
    throw FileError(fmt::format("{}:{} error: {}", args.path, message.substr(0, place),
                                message.substr(place == 0 ? 0 : place + 1)));
  }
}

/// The target's name, and its description if it is not built in.
std::pair<std::string, std::string> resolve_target(const std::string& target) {
  if (!target.ends_with(".json")) {
    try {
      return {target == "cpu" ? target : builtin_device(target).name, ""};
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
  }
  return in_file(target, [&] {
    const Device device = parse_device(read_text(target));
    require(device.name != "cpu", "a device cannot be named \"cpu\"");
    return std::pair(device.name, to_json(device));
  });
}

void apply_options(const ModelArgs& args, Module& module) {
  auto set = [&]<class T>(T& option, const std::optional<T>& value, std::string_view flag, std::string_view stage) {
    if (!value || *value == option) return;
    require(module.stage == "import" || stage_number(module.stage) < stage_number(stage),
            "{} cannot change once the stage '{}' has run; start from an earlier dump", flag, stage);
    option = *value;
  };
  Options& options = module.options;
  if (args.target) {
    const auto [name, description] = resolve_target(*args.target);
    set(options.target, {name}, "--target", "lower");
    set(options.device, {description}, "--target", "lower");
  }
  if (args.cpu && !options.targets_cpu()) throw UsageError("--cpu needs --target cpu");
  if (args.cpu) set(options.cpu, {resolve_processor(*args.cpu)}, "--cpu", "lower");
  set(options.weights, args.weights, "--weights", "lower");
  set(options.activations, args.activations, "--activations", "lower");
  set(options.fidelity, args.fidelity, "--fidelity", "lower");
  set(options.layout_policy, args.layout_policy, "--layout-policy", "layout");
  if (args.override_file) {
    const std::string overrides = in_file(*args.override_file, [&] {
      std::string json = read_text(*args.override_file);
      require(!json.empty(), "the file is empty");
      parse_overrides(json);
      return json;
    });
    set(options.overrides, {overrides}, "--override", "layout");
  }
  set(options.max_legal_layouts, args.max_legal_layouts, "--max-legal-layouts", "layout");
}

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

Module read_module(const ModelArgs& args) {
  return in_file(args.path, [&] {
    Module module = args.path.ends_with(".ir") ? parse_ir_file(args) : import_model(args);
    apply_options(args, module);
    return module;
  });
}

std::set<std::string> files_behind(const ModelArgs& args, const Module& module) {
  std::set<std::string> files{args.path, args.target.value_or(""), args.override_file.value_or("")};
  for (const std::string& text : args.bindings) files.insert(split_assignment("--bind", text).second);
  std::vector<Weight> pending;
  for (const Function& entry : module.entries)
    for (const Op* op : entry.all_ops()) pending.push_back(op->weight);
  while (!pending.empty()) {
    const Weight weight = std::move(pending.back());
    pending.pop_back();
    if (!weight) continue;
    if (const auto* range = std::get_if<FileRange>(&weight->content)) files.insert(range->file->path());
    if (const auto* computation = std::get_if<Computation>(&weight->content))
      pending.insert(pending.end(), computation->operands.begin(), computation->operands.end());
  }
  return files;
}

std::shared_ptr<const Program> read_program(const std::string& path) {
  return in_file(path, [&] { return load_program(path); });
}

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

Ints parse_sizes(std::string_view flag, std::string_view text, char separator) {
  Ints sizes;
  for (const auto part : std::views::split(text, separator)) {
    std::string_view digits(part.begin(), part.end());
    digits.remove_prefix(std::min(digits.find_first_not_of(" ["), digits.size()));
    const auto size = parse_size(digits.substr(0, digits.find_last_not_of(" ]\r\n") + 1));
    if (!size)
      throw UsageError(fmt::format("{} takes whole numbers with '{}' between them, not {:?}", flag, separator, text));
    sizes.push_back(*size);
  }
  return sizes;
}

void refuse_to_replace(const std::string& input, const std::string& output) {
  if (std::error_code missing; fs::equivalent(input, output, missing))
    throw UsageError(fmt::format("the output would replace {}; name another file", input));
}

void print_remarks(const std::string& path, Remarks& remarks) {
  for (const std::string& remark : remarks) fmt::print(stderr, "{}: remark: {}\n", path, remark);
  remarks.clear();
}

}  // namespace tessel::cli
