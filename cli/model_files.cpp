// From a model and the flags that steer it to a module.

#include <utility>

#include "backend/llvm/processors.h"
#include "cli/files.h"
#include "cli/numbers.h"
#include "compiler/ir/text.h"
#include "compiler/overrides.h"
#include "compiler/tenstorrent/device.h"
#include "frontend/decoder.h"

namespace tessel::cli {
namespace {

std::string read_text(const std::string& path) {
  return in_file(path, [&] { return std::string(MappedFile::open(path)->text()); });
}

/// One for each combination of the sizes that --dim lists.
std::vector<ImportOptions> import_options(const ModelArgs& args) {
  constexpr size_t kMaxEntries = 64;
  std::vector<ImportOptions> entries(1);
  for (const auto& [name, sizes] : split_assignments("--input-shape", args.input_shapes))
    entries[0].input_shapes[name] = parse_sizes("--input-shape", sizes, 'x');
  for (const auto& [name, path] : split_assignments("--bind", args.bindings))
    entries[0].bindings[name] = read_tensor(path).tensor;
  std::map<std::string, std::set<int64_t>> dims;
  for (const auto& [name, list] : split_assignments("--dim", args.dims)) {
    const Ints sizes = parse_sizes("--dim", list, ',');
    if (sizes.empty()) throw UsageError(fmt::format("--dim {}= has no size", name));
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
    print_note(args.path, fmt::format("the model has only {} positions, so the cache holds that many tokens",
                                      module.options.kv_cache));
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
  if (!has_extension(target, ".json")) {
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
  set(options.sums, args.sums, "--sums", "lower");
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

void note_flags_for_cards(const ModelArgs& args) {
  const std::pair<const char*, bool> flags[] = {{"--activations", args.activations.value_or("f32") != "f32"},
                                                {"--fidelity", args.fidelity.has_value()},
                                                {"--sums", args.sums.value_or("f32") != "f32"},
                                                {"--layout-policy", args.layout_policy.has_value()},
                                                {"--max-legal-layouts", args.max_legal_layouts.has_value()},
                                                {"--override", args.override_file.has_value()}};
  for (const auto& [flag, given] : flags)
    if (given) print_note(args.path, fmt::format("{} is for cards, and has no effect on a cpu program", flag));
}

}  // namespace

Module read_module(const ModelArgs& args) {
  return in_file(args.path, [&] {
    Module module = has_extension(args.path, ".ir") ? parse_ir_file(args) : import_model(args);
    apply_options(args, module);
    if (module.options.targets_cpu()) note_flags_for_cards(args);
    return module;
  });
}

std::set<std::string> files_behind(const ModelArgs& args, const Module& module) {
  std::set<std::string> files{args.path, args.target.value_or(""), args.override_file.value_or("")};
  for (const auto& [name, path] : split_assignments("--bind", args.bindings)) files.insert(path);
  std::vector<Weight> pending;
  for (const Function& entry : module.entries)
    for (const Op* op : entry.all_ops()) pending.push_back(op->weight);
  while (!pending.empty()) {
    const Weight weight = std::move(pending.back());
    pending.pop_back();
    if (!weight) continue;
    if (const auto* range = std::get_if<FileRange>(&weight->content)) files.insert(range->file->path());
    if (const auto* computation = std::get_if<Computation>(&weight->content))
      pending.append_range(computation->operands);
  }
  return files;
}

}  // namespace tessel::cli
