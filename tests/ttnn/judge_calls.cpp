// Reads IR modules of one call each, with an empty line after each. Prints a line of JSON for each: the rules' verdict,
// the addresses that the plan would give, and the Python that `tessel export` would write, even for a refused call.

#include <iostream>
#include <nlohmann/json.hpp>

#include "backend/ttnn/calls.h"
#include "backend/ttnn/python_text.h"
#include "compiler/device/call_types.h"
#include "compiler/ir/text.h"
#include "compiler/plan/allocator.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

using Json = nlohmann::json;

Json as_json(const TensorType& type, int64_t address) {
  return {{"shape", type.shape},
          {"dtype", python::ttnn_dtype(type.dtype)},
          {"layout", python::ttnn_layout(type.layout.page)},
          {"memory", type.layout.on_device() ? python::memory_config(type.layout) : "None"},
          {"address", address}};
}

/// The L1 that a legal call leaves unused. The test fills it first, so that TTNN has not a page more than we planned.
int64_t spare_bytes(const DeviceCall& call, const Verdict& verdict) {
  const int64_t spare = call.device.l1_usable_bytes() - l1_bytes_needed(call, verdict);
  return verdict.legal() ? spare - spare % call.device.dram_alignment : 0;
}

Json answer(const std::string& text) {
  const Module module = parse_module(text);
  const Op& op = *module.entries.front().body().first();
  const CallTypes types(op);
  Device device = builtin_device(module.options.target);
  const DeviceCall call = types.call(device, op, op.config);
  const Verdict verdict = judge_in_empty_l1(call);
  device.l1_small_bytes = spare_bytes(call, verdict);

  L1Allocator l1(device);
  const auto place = [&](const Verdict& needs, std::span<const TensorType> tensors, int64_t viewed) {
    return verdict.legal() ? l1.launch(needs, tensors, viewed).value() : Ints(tensors.size());
  };
  const Ints operand_addresses = place({}, types.operands, 0);
  const Ints result_addresses = place(verdict, types.results, operand_addresses.front());
  Json operands = Json::array(), results = Json::array();
  std::vector<std::string> names;
  for (size_t i = 0; i < types.operands.size(); ++i) {
    operands.push_back(op.operand(i) ? as_json(types.operands[i], operand_addresses[i]) : Json());
    names.push_back(fmt::format("x[{}]", i));
  }
  for (size_t i = 0; i < types.results.size(); ++i) results.push_back(as_json(types.results[i], result_addresses[i]));
  return {{"python", ttnn_call({op, call.operands, call.results, names})},
          {"operands", operands},
          {"results", results},
          {"broken_rule", verdict.broken_rule},
          {"scratch", verdict.scratch_bytes},
          {"temporaries", verdict.temporary_bytes},
          {"view", verdict.view},
          {"spare", device.l1_small_bytes}};
}

}  // namespace
}  // namespace tessel

int main() try {
  std::string text;
  for (std::string line; std::getline(std::cin, line);) {
    text += line + '\n';
    if (!line.empty()) continue;
    try {
      std::cout << tessel::answer(text) << '\n';
    } catch (const tessel::Error& error) {
      std::cout << nlohmann::json{{"malformed", error.what()}} << '\n';
    }
    text.clear();
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
