#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "backend/report/report.h"
#include "runtime/device/footprint.h"
#include "runtime/device/padding.h"
#include "runtime/program/loader.h"

namespace tessel {
namespace {

using Json = nlohmann::ordered_json;

template <class Items, class Convert>
Json list(const Items& items, Convert convert) {
  Json json = Json::array();
  for (const auto& item : items) json.push_back(convert(item));
  return json;
}

Json attributes_json(const Attributes& attributes) {
  Json json = Json::object();
  for (const Attribute& attribute : attributes)
    std::visit([&](const auto& value) { json[attribute.name] = value; }, attribute.value);
  return json;
}

Json attention_json(const AttentionRecord& block) {
  Json json{{"source", block.source},
            {"causal", block.causal},
            {"kv_heads", block.kv_heads},
            {"lowered_as", block.lowered_as}};
  if (!block.why.empty()) json["why"] = block.why;
  return json;
}

struct EntryReport {
  const Program& program;
  const Device& device;
  const Entry& entry;

  Json value_json(ValueId id) const {
    const ValueInfo& value = entry.values[id];
    const Layout& layout = value.type.layout;
    Json json{{"id", id},
              {"shape", value.type.shape},
              {"dtype", format_as(value.type.dtype)},
              {"layout", format_as(layout.page)}};
    if (value.weight) json["weight"] = program.weights[*value.weight].name;
    if (!layout.on_device()) return json;
    if (has_padding(value.type)) json["padding"] = format_as(value.type.padding);
    Json& memory = json["memory"];
    memory["buffer"] = format_as(layout.buffer);
    memory["kind"] = fmt::format("{}{}", layout.sharding, layout.sharded() ? "_sharded" : "");
    if (layout.sharded()) {
      memory["grid"] = Ints{layout.grid.x, layout.grid.y};
      memory["cores"] = layout.cores;
      memory["shard"] = layout.shard;
      memory["column_major"] = false;  // shards always walk along rows of cores
    }
    memory["bank_bytes"] = bank_bytes(value.type, device);
    if (value.address) memory["address"] = *value.address;
    return json;
  }

  Json ports_json(const std::vector<std::string>& names, const std::vector<ValueId>& ids) const {
    Json json = list(ids, [&](ValueId id) { return value_json(id); });
    for (size_t i = 0; i < names.size(); ++i) json[i]["name"] = names[i];
    return json;
  }

  Json op_json(const Instruction& op) const {
    Json json{{"op", op.name()},
              {"on", runs_on_device(op, entry) ? "device" : "host"},
              {"sources", op.sources},
              {"operands", op.operands},
              {"attributes", attributes_json(op.attrs)},
              {"outputs", list(op.results, [&](ValueId id) { return value_json(id); })}};
    if (op.compute)
      json["compute"] = {{"fidelity", format_as(op.compute->fidelity)},
                         {"f32_accumulation", op.compute->f32_accumulation}};
    if (op.config) json["config"] = {{"kind", op.config.kind}, {"fields", attributes_json(op.config.fields)}};
    if (entry.estimate || runs_on_device(op, entry)) {
      json["frees"] = op.frees;
      json["scratch_bytes"] = op.cost.scratch_bytes;
      json["temporary_bytes"] = op.cost.temporary_bytes;
      json["estimate_us"] = op.cost.estimate_us;
    }
    return json;
  }

  Json entry_json() const {
    Json json{{"name", entry.name},
              {"inputs", ports_json(entry.input_names, entry.code.inputs)},
              {"outputs", ports_json(entry.output_names, entry.code.outputs)},
              {"attention", list(entry.attention, attention_json)}};
    if (const auto& estimate = entry.estimate)
      json["estimate"] = {{"latency_us", estimate->latency_us},
                          {"lower_bound_us", estimate->lower_bound_us},
                          {"dram_bytes", estimate->dram_bytes},
                          {"l1_peak_bytes", estimate->l1_peak_bytes}};
    Json& constants = json["constants"] = Json::array();
    for (ValueId id = 0; id < std::ssize(entry.values); ++id)
      if (entry.values[id].weight) constants.push_back(value_json(id));
    json["ops"] = list(all_instructions(entry.code), [&](const Instruction* op) { return op_json(*op); });
    return json;
  }
};

}  // namespace

std::string report_json(const Program& program) {
  const Device device = program.device.empty() ? Device() : parse_device(program.device);
  Json json{{"format_version", format_version()}, {"target", program.target}};
  if (!program.device.empty()) json["device"] = Json::parse(program.device);
  if (program.kv_cache > 0) json["kv_cache"] = program.kv_cache;
  json["entries"] =
      list(program.entries, [&](const Entry& entry) { return EntryReport{program, device, entry}.entry_json(); });
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tessel
