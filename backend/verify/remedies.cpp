#include "backend/verify/remedies.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "compiler/cpu/processor.h"
#include "compiler/target.h"

namespace tessel {
namespace {

using Json = nlohmann::ordered_json;

/// The remedy with one more flag.
Remedy with(Remedy remedy, std::string_view flag, std::string Options::* option, std::string_view value) {
  remedy.advice += fmt::format("{}{} {}", remedy.advice.empty() ? "" : " ", flag, value);
  remedy.options.*option = value;
  return remedy;
}

/// Takes back each flag that trades precision for speed.
Remedy in_full_precision(Remedy remedy) {
  const Options options = remedy.options;
  if (options.weights.starts_with("bfp")) remedy = with(remedy, "--weights", &Options::weights, "bf16");
  if (options.activations == "bfp8") remedy = with(remedy, "--activations", &Options::activations, "bf16");
  if (options.fidelity == "lofi" || options.fidelity == "hifi2")
    remedy = with(remedy, "--fidelity", &Options::fidelity, "hifi3");
  if (options.sums != "f32") remedy = with(remedy, "--sums", &Options::sums, "f32");
  return remedy;
}

Remedy pinned(Options options, const std::string& node, const char* pin, const char* value) {
  const auto text = [](const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); };
  const bool has_file = !options.overrides.empty();
  Json all = has_file ? Json::parse(options.overrides) : Json::object();
  all[node][pin] = value;
  options.overrides = text(all);
  const std::string entry = fmt::format(R"({}: {{"{}": "{}"}})", text(node), pin, value);
  return {has_file ? fmt::format("adding {} to the file of --override", entry)
                   : fmt::format("--override FILE, where FILE holds {{{}}}", entry),
          options};
}

std::vector<Remedy> for_cpu(const Options& options) {
  if (options.weights.empty()) return {with({"", options}, "--cpu", &Options::cpu, cpu::kNoVectors)};
  Remedy wide{"leaving out --weights", options};
  wide.options.weights.clear();
  return {wide};
}

Remedy on_cpu(const Options& options) {
  return {options.weights.empty() ? "--target cpu" : "--target cpu, without --weights",
          {.target = "cpu", .kv_cache = options.kv_cache}};
}

}  // namespace

std::vector<Remedy> remedies(const Options& options, std::string_view start, std::string_view stage,
                             const std::optional<std::string>& node) {
  if (stage_number(stage) < stage_number("lower")) return {};  // no flag changes those stages
  const bool is_lowered = stage_number(start) >= stage_number("lower");
  if (cpu_target().is_chosen(options)) return is_lowered ? std::vector<Remedy>() : for_cpu(options);
  const Remedy unchanged{"", options}, precise = in_full_precision(unchanged);
  std::vector<Remedy> all;
  if (stage != "lower" && options.layout_policy != "dram")
    all.push_back(with(unchanged, "--layout-policy", &Options::layout_policy, "dram"));
  if (is_lowered) return all;
  if (options.weights == "bfp4") all.push_back(with(unchanged, "--weights", &Options::weights, "bfp8"));
  if (!precise.advice.empty()) all.push_back(precise);
  if (node) all.push_back(pinned(options, *node, "dtype", "f32"));
  if (node) all.push_back(pinned(options, *node, "on", "host"));
  if (!options.overrides.empty()) {
    all.push_back({"leaving out --override", options});
    all.back().options.overrides.clear();
  }
  if (options.activations != "f32")
    all.push_back(in_full_precision(with(unchanged, "--activations", &Options::activations, "f32")));
  all.push_back(on_cpu(options));
  return all;
}

}  // namespace tessel
