#include "api/detail/module.h"

#include <utility>

#include "api/detail/files.h"
#include "backend/llvm/processors.h"
#include "compiler/ir/text.h"
#include "compiler/overrides.h"
#include "compiler/target.h"
#include "frontend/decoder.h"

namespace tessel::api {
namespace {

/// One for each combination of the sizes that `dims` lists.
std::vector<ImportOptions> import_options(const Model& model) {
  constexpr size_t kMaxEntries = 64;
  std::vector<ImportOptions> entries(1);
  entries[0].input_shapes = model.input_shapes;
  for (const auto& [name, source] : model.bindings) entries[0].bindings[name] = tensor_of(source);
  for (const auto& [name, list] : model.dims) {
    const std::set<int64_t> sizes(list.begin(), list.end());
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

Module import_model(const Model& model, const Listener& listener) {
  const std::vector<ImportOptions> entries = import_options(model);
  if (!model.kv_cache) return import_onnx(model.path, entries);
  if (entries.size() > 1) throw UsageError("with --kv-cache, --dim takes one size");
  Module module = build_generator(open_decoder(model.path, entries[0]), *model.kv_cache, model.prefill_chunk);
  if (module.options.kv_cache < *model.kv_cache)
    listener.on_note(model.path, fmt::format("the model has only {} positions, so the cache holds that many tokens",
                                             module.options.kv_cache));
  return module;
}

Module parse_ir_file(const Model& model) {
  if (!model.dims.empty() || !model.input_shapes.empty() || !model.bindings.empty() || model.kv_cache)
    throw UsageError(
        "an .ir file has its shapes already; --dim, --input-shape, --bind and --kv-cache are for ONNX models");
  const std::string text = read_text(model.path);
  try {
    return parse_module(text);
  } catch (const Error& error) {
    // The parser starts its messages with "LINE:COLUMN: ".
    const std::string_view message = error.what();
    const size_t cause = message.find_first_not_of("0123456789:");
    if (cause == 0) throw;
    throw FileError(fmt::format("{}:{}", model.path, message.substr(0, cause - 1)), message.substr(cause + 1));
  }
}

TargetChoice resolve_target(const std::string& target) {
  if (has_extension(target, ".json")) return in_file(target, [&] { return parse_target(read_text(target)); });
  return in_options([&] { return TargetChoice{target_of({.target = target}).resolve_name(target)}; });
}

/// A module's options are text, as IR files hold them.
template <class Choice>
std::optional<std::string> spelled(const std::optional<Choice>& choice) {
  return choice.transform([](Choice value) { return std::string(format_as(value)); });
}

void apply_options(const Model& model, Module& module) {
  auto set = [&]<class T>(T& option, const std::optional<T>& value, std::string_view flag, std::string_view stage) {
    if (!value || *value == option) return;
    require(module.stage == "import" || stage_number(module.stage) < stage_number(stage),
            "{} cannot change once the stage '{}' has run; start from an earlier dump", flag, stage);
    option = *value;
  };
  Options& options = module.options;
  if (model.target) {
    const auto [name, description] = resolve_target(*model.target);
    set(options.target, {name}, "--target", "lower");
    set(options.device, {description}, "--target", "lower");
  }
  if (model.cpu && !target_of(options).used_options().processor) throw UsageError("--cpu needs --target cpu");
  if (model.cpu) set(options.cpu, {resolve_processor(*model.cpu)}, "--cpu", "lower");
  set(options.weights, spelled(model.weights), "--weights", "lower");
  set(options.activations, spelled(model.activations), "--activations", "lower");
  set(options.fidelity, spelled(model.fidelity), "--fidelity", "lower");
  set(options.sums, spelled(model.sums), "--sums", "lower");
  set(options.layout_policy, spelled(model.layout_policy), "--layout-policy", "layout");
  if (model.override_file) {
    const std::string overrides = in_file(*model.override_file, [&] {
      std::string json = read_text(*model.override_file);
      require(!json.empty(), "the file is empty");
      parse_overrides(json);
      return json;
    });
    set(options.overrides, {overrides}, "--override", "layout");
  }
  set(options.max_legal_layouts, model.max_legal_layouts, "--max-legal-layouts", "layout");
}

void note_unused_choices(const Model& model, const Options& options, const Listener& listener) {
  const UsedOptions used = target_of(options).used_options();
  const std::pair<const char*, bool> flags[] = {
      {"--activations", !used.arithmetic && model.activations.value_or(DType::F32) != DType::F32},
      {"--fidelity", !used.arithmetic && model.fidelity},
      {"--sums", !used.arithmetic && model.sums.value_or(DType::F32) != DType::F32},
      {"--layout-policy", !used.layouts && model.layout_policy},
      {"--max-legal-layouts", !used.layouts && model.max_legal_layouts},
      {"--override", !used.layouts && model.override_file}};
  for (const auto& [flag, is_unused] : flags)
    if (is_unused)
      listener.on_note(model.path,
                       fmt::format("{} is for cards, and has no effect on a {} program", flag, options.target));
}

}  // namespace

Module read_module(const Model& model, const Listener& listener) {
  check_choices(model);
  return in_file(model.path, [&] {
    Module module = has_extension(model.path, ".ir") ? parse_ir_file(model) : import_model(model, listener);
    apply_options(model, module);
    note_unused_choices(model, module.options, listener);
    return module;
  });
}

std::set<std::string> files_behind(const Model& model, const Module& module) {
  std::set<std::string> files{model.path, model.target.value_or(""), model.override_file.value_or("")};
  for (const auto& [name, source] : model.bindings) files.insert(path_of(source));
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

}  // namespace tessel::api
