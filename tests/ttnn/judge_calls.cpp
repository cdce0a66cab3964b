// Reads IR modules of one call each, with an empty line after each. Prints a line of JSON for each: the rules' verdict,
// the addresses that the plan would give, and the Python that `tessel export` would write, even for a refused call.
// Given a folder, it instead runs the call as `tessel run` would, from xN.npy to yN.npy.

#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "backend/ttnn/calls.h"
#include "backend/ttnn/python_text.h"
#include "compiler/ir/text.h"
#include "compiler/tenstorrent/ops/call_types.h"
#include "compiler/tenstorrent/plan/allocator.h"
#include "runtime/card/card_arithmetic.h"
#include "runtime/core/convert.h"
#include "runtime/core/error.h"
#include "runtime/device/padding.h"
#include "runtime/files/tensor_file.h"

namespace tessel {
namespace {

using Json = nlohmann::json;

Json as_json(const TensorType& type, int64_t address) {
  return {{"shape", type.shape},
          {"dtype", python::ttnn_dtype(type.dtype)},
          {"layout", python::ttnn_layout(type.layout.page)},
          {"memory", type.layout.on_device() ? python::memory_config(type.layout) : "None"},
          {"padding", format_as(type.padding)},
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
  CallTypes types(op);
  Device device = builtin_device(module.options.target);
  const DeviceCall call = types.call(device, op, op.config);
  const Verdict verdict = judge_in_empty_l1(call);
  for (size_t i = 0; i < types.operands.size(); ++i)
    if (const PaddingNeed need = padding_use(op, call.operands, i).need; !satisfies(types.operands[i].padding, need))
      types.operands[i].padding = Padding::of(filler(need));
  for (TensorType& result : types.results) result.padding = padding_left(op, call.operands, result);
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
    const Padding& before = types.operands[i].padding;
    const Padding written = padding_use(op, call.operands, i).written.value_or(before);
    if (op.operand(i)) operands.back()["padding_after"] = format_as(either(before, written));
    names.push_back(fmt::format("x[{}]", i));
  }
  for (size_t i = 0; i < types.results.size(); ++i) results.push_back(as_json(types.results[i], result_addresses[i]));
  return {{"python", ttnn_call({op, call.operands, call.results, names}, builtin_device(module.options.target))},
          {"operands", operands},
          {"results", results},
          {"broken_rule", verdict.broken_rule},
          {"scratch", verdict.scratch_bytes},
          {"temporaries", verdict.temporary_bytes},
          {"view", verdict.view},
          {"spare", device.l1_small_bytes}};
}

void imitate(const std::string& text, const std::string& folder) {
  const Module module = parse_module(text);
  const Op& op = *module.entries.front().body().first();
  Tensors operands(std::max<int64_t>(std::ssize(op.operands()), op.def->max_operands)), results;
  for (size_t i = 0; i < operands.size(); ++i)
    if (op.operand(i))
      operands[i] = read_tensor_file(fmt::format("{}/x{}.npy", folder, i)).tensor.to(op.operand(i).dtype());
  for (Value result : op.results()) results.emplace_back(result.dtype(), result.shape());
  run_as_card(op, semantics(op.def).run, operands, results);
  for (size_t i = 0; i < results.size(); ++i)
    std::ofstream(fmt::format("{}/y{}.npy", folder, i)) << encode_npy(results[i].to(wide_dtype(results[i].dtype())));
}

}  // namespace
}  // namespace tessel

int main(int count, char** arguments) try {
  std::string text;
  for (std::string line; std::getline(std::cin, line);) {
    text += line + '\n';
    if (!line.empty()) continue;
    try {
      if (count > 1)
        tessel::imitate(text, arguments[1]);
      else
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
