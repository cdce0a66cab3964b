#include "runtime/device/device.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <ranges>

#include "runtime/core/error.h"
#include "runtime/files/json.h"

namespace tessel {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t kMaxGridSide = 32;

// Programs keep the tables of convolutions and pools in DRAM, so no L1_SMALL is set aside.
// clang-format off
const std::array<Device, 4> kBuiltins{{
    //                      grid      L1         reserved small aligned DRAM banks         GB/s GHz   NoC
    {"n150", "wormhole_b0", {8, 8},   1'499'136, 105'824, 0,    16, 32, 12, 1'072'693'184, 288, 1.0,  32},
    {"n300", "wormhole_b0", {8, 8},   1'499'136, 105'824, 0,    16, 32, 12, 1'072'693'184, 288, 1.0,  32},
    {"p100", "blackhole",   {11, 10}, 1'572'864, 111'744, 0,    16, 64, 7,  4'277'141'376, 448, 1.35, 64},
    {"p150", "blackhole",   {11, 10}, 1'572'864, 111'744, 0,    16, 64, 8,  4'277'141'376, 512, 1.35, 64},
}};
// clang-format on

Json as_object(const Device& device) {
  return {{"name", device.name},
          {"arch", device.arch},
          {"grid", {device.grid.x, device.grid.y}},
          {"l1_bytes", device.l1_bytes},
          {"l1_reserved_bytes", device.l1_reserved_bytes},
          {"l1_small_bytes", device.l1_small_bytes},
          {"l1_alignment", device.l1_alignment},
          {"dram_alignment", device.dram_alignment},
          {"dram_banks", device.dram_banks},
          {"dram_bank_bytes", device.dram_bank_bytes},
          {"dram_gb_per_s", device.dram_gb_per_s},
          {"clock_ghz", device.clock_ghz},
          {"noc_bytes_per_cycle", device.noc_bytes_per_cycle},
          {"costs", device.costs}};
}

int64_t integer(const Json& value, std::string_view name, int64_t low, int64_t high) {
  require(value.is_number_integer() && value >= low && value <= high, "\"{}\" must be a whole number from {} to {}",
          name, low, high);
  return value.get<int64_t>();
}

double positive(const Json& value, std::string_view name) {
  require(value.is_number() && value >= 1e-6 && value <= 1e9, "\"{}\" must be a positive number, from 1e-6 to 1e9",
          name);
  return value.get<double>();
}

/// Replaces the fields of `object` that `given` has.
void update(Json& object, const Json& given) {
  for (const auto& [name, value] : given.items()) {
    require(object.contains(name), "a device description has no field \"{}\"", name);
    require(value.is_object() || !object[name].is_object(), "\"{}\" must be an object", name);
    object[name] = value;
  }
}

std::string text(const Json& object, const char* name) {
  require(object[name].is_string(), "\"{}\" must be a string", name);
  return object[name].get<std::string>();
}

Device from_object(const Json& object) {
  auto count = [&](const char* name, int64_t low, int64_t high) { return integer(object[name], name, low, high); };
  auto rate = [&](const char* name) { return positive(object[name], name); };
  CostConstants costs;
  for (const auto& [name, value] : object["costs"].items()) costs[name] = positive(value, name);
  const Json& grid = object["grid"];
  require(grid.is_array() && grid.size() == 2, "\"grid\" must be [columns, rows]");
  return {text(object, "name"),
          text(object, "arch"),
          {integer(grid[0], "grid", 1, kMaxGridSide), integer(grid[1], "grid", 1, kMaxGridSide)},
          count("l1_bytes", 1, 1 << 30),
          count("l1_reserved_bytes", 0, 1 << 30),
          count("l1_small_bytes", 0, 1 << 30),
          count("l1_alignment", 1, 1024),
          count("dram_alignment", 1, 1024),
          count("dram_banks", 1, kMaxGridSide),
          count("dram_bank_bytes", 1, int64_t{1} << 40),
          rate("dram_gb_per_s"),
          rate("clock_ghz"),
          rate("noc_bytes_per_cycle"),
          costs};
}

const Device& first_with_arch(const std::string& arch) {
  auto found = std::ranges::find(kBuiltins, arch, &Device::arch);
  require(found != kBuiltins.end(), "\"arch\" must be \"wormhole_b0\" or \"blackhole\"");
  return *found;
}

}  // namespace

const Device& builtin_device(std::string_view name) {
  auto found = std::ranges::find(kBuiltins, name, &Device::name);
  if (found != kBuiltins.end()) return *found;
  fail("there is no built-in device \"{}\"; the choices are {}", name,
       fmt::join(kBuiltins | std::views::transform(&Device::name), ", "));
}

Device parse_device(std::string_view json) {
  check_json(json);
  Json given = Json::parse(json);
  require(given.is_object(), "a device description must be a JSON object");
  require(given.contains("base") || given.contains("arch"), "a device description needs a \"base\" or an \"arch\"");
  Json object =
      as_object(given.contains("base") ? builtin_device(text(given, "base")) : first_with_arch(text(given, "arch")));
  object["name"] = "custom";
  given.erase("base");
  update(object, given);
  Device device = from_object(object);
  first_with_arch(device.arch);
  require(std::has_single_bit<uint64_t>(device.l1_alignment) && std::has_single_bit<uint64_t>(device.dram_alignment),
          "alignments must be powers of two");
  require(device.l1_usable_bytes() > 0, "\"l1_bytes\" must exceed \"l1_reserved_bytes\" plus \"l1_small_bytes\"");
  require(device.l1_top() % device.dram_alignment == 0,
          "\"l1_bytes\" less \"l1_small_bytes\" must be a multiple of \"dram_alignment\"");
  return device;
}

std::string to_json(const Device& device) { return as_object(device).dump(); }

}  // namespace tessel
