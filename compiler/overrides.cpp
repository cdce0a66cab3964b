#include "compiler/overrides.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "compiler/ir/text.h"
#include "runtime/core/error.h"
#include "runtime/files/json.h"

namespace tessel {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t kLargestNumber = 1 << 24;

int64_t number(const Json& value, std::string_view name, int64_t least = 1) {
  if (value.is_boolean()) return value.get<bool>();
  require(value.is_number_integer() && value >= least && value <= kLargestNumber,
          "\"{}\" must be a whole number from {} to {}", name, least, kLargestNumber);
  return value.get<int64_t>();
}

std::array<int64_t, 2> two_numbers(const Json& value, std::string_view name) {
  require(value.is_array() && value.size() == 2, "\"{}\" must be a list of two numbers", name);
  return {number(value[0], name), number(value[1], name)};
}

std::string text(const Json& value, std::string_view name) {
  require(value.is_string(), "\"{}\" must be a string", name);
  return value.get<std::string>();
}

/// `inspect` writes "block_sharded" for what IR text calls "block", so both are taken.
template <class Enum>
Enum one_of(const Json& value, std::string_view name, std::initializer_list<Enum> choices) {
  for (Enum choice : choices)
    if (value == format_as(choice) || value == fmt::format("{}_sharded", choice)) return choice;
  fail("\"{}\" must be one of {}", name, fmt::join(choices.begin(), choices.end(), ", "));
}

auto members(const Json& value, std::string_view name) {
  require(value.is_object(), "{} must be a JSON object", name);
  return value.items();
}

void read_memory(const Json& memory, Pins& pins) {
  using enum Sharding;
  for (const auto& [name, value] : members(memory, "\"memory\"")) {
    if (name == "buffer") {
      pins.buffer = one_of(value, name, {Buffer::Dram, Buffer::L1});
    } else if (name == "kind") {
      pins.sharding = one_of(value, name, {Interleaved, Height, Width, Block});
    } else if (name == "grid") {
      pins.grid = {two_numbers(value, name)[0], two_numbers(value, name)[1]};
    } else if (name == "cores") {
      pins.cores = number(value, name);
    } else if (name == "shard") {
      pins.shard = two_numbers(value, name);
    } else if (name == "column_major") {
      require(value == false, "shards always walk the grid along its rows");
    } else {  // what follows from the plan may be pasted in too
      require(name == "address" || name == "bank_bytes",
              "\"memory\" has no field {}; it has buffer, kind, grid, cores and shard", quote(name));
    }
  }
}

void read_config(const Json& config, Pins& pins) {
  for (const auto& [name, value] : members(config, "\"config\"")) {
    if (name == "kind") {
      pins.config.kind = text(value, name);
    } else if (name == "fields") {  // as `inspect` nests them
      for (const auto& [field, size] : members(value, "\"fields\""))
        pins.config.fields.set({field, number(size, field, 0)});
    } else {
      pins.config.fields.set({name, number(value, name, 0)});
    }
  }
}

Override read_override(const std::string& pattern, const Json& fields) {
  using enum Fidelity;
  Override entry{pattern};
  for (const auto& [name, value] : members(fields, "it")) {
    if (name == "op") {
      entry.op = text(value, name);
    } else if (name == "memory") {
      read_memory(value, entry.pins);
    } else if (name == "config") {
      read_config(value, entry.pins);
    } else if (name == "dtype") {
      entry.pins.dtype = one_of(value, name, {DType::F32, DType::BF16, DType::BFP8});
    } else if (name == "on") {
      require(value == "host", R"("on" must be "host")");
      entry.pins.on_host = true;
    } else if (name == "weights") {
      entry.pins.weights = one_of(value, name, {DType::BF16, DType::BFP8, DType::BFP4});
    } else {
      require(name == "fidelity",
              "there is no pin {}; the pins are op, on, memory, config, dtype, weights and fidelity", quote(name));
      entry.pins.fidelity = one_of(value, name, {LoFi, HiFi2, HiFi3, HiFi4});
    }
  }
  return entry;
}

}  // namespace

int64_t Pins::misses(const Layout& layout) const {
  auto differs = [](const auto& pin, const auto& value) { return pin && *pin != value ? 1 : 0; };
  return differs(buffer, layout.buffer) + differs(sharding, layout.sharding) + differs(grid, layout.grid) +
         differs(cores, layout.cores) + differs(shard, layout.shard);
}

void Pins::merge(const Pins& later) {
  auto take = [&](auto... members) { ((this->*members = later.*members ? later.*members : this->*members), ...); };
  take(&Pins::buffer, &Pins::sharding, &Pins::grid, &Pins::cores, &Pins::shard, &Pins::dtype, &Pins::weights,
       &Pins::fidelity);
  on_host |= later.on_host;
  if (later.config) config.kind = later.config.kind;
  for (const Attribute& field : later.config.fields) config.fields.set(field);
}

// After a mismatch, only the last star need take one more character.
bool Override::names(std::string_view node) const {
  size_t at = 0, star = std::string::npos, taken = 0;
  for (size_t i = 0; i < node.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      star = at++;
      taken = i;
    } else if (at < pattern.size() && (pattern[at] == '?' || pattern[at] == node[i])) {
      ++at;
      ++i;
    } else if (star != std::string::npos) {
      at = star + 1;
      i = ++taken;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string::npos;
}

bool Override::matches(const OpCall& call) const {
  return (op.empty() || call.name() == op) &&
         std::ranges::any_of(call.sources, [&](auto& node) { return names(node); });
}

Pins pins_for(const OpCall& call, std::span<const Override> overrides) {
  Pins pins;
  for (const Override& entry : overrides)
    if (entry.matches(call)) pins.merge(entry.pins);
  return pins;
}

std::vector<Override> parse_overrides(std::string_view json) {
  std::vector<Override> overrides;
  if (json.empty()) return overrides;
  check_json(json);
  const Json given = Json::parse(json);
  require(given.is_object(), "overrides must be a JSON object, from node names to pins");
  for (const auto& item : given.items())
    overrides.push_back(with_context([&] { return "the override of " + quote(item.key()); },
                                     [&] { return read_override(item.key(), item.value()); }));
  return overrides;
}

}  // namespace tessel
