#include "backend/assemble.h"

#include <unordered_map>

#include "backend/llvm/kernels.h"
#include "compiler/tenstorrent/device.h"
#include "runtime/core/error.h"
#include "runtime/program/launcher.h"

namespace tessel {
namespace {

class Assembler {
 public:
  Assembler(Assembly& assembly, CompiledKernels kernels) : assembly_(assembly), kernels_(std::move(kernels)) {
    assembly.program.machine_code = kernels_.code;
  }

  void add_entry(const Function& function) {
    entry_ = &assembly_.program.entries.emplace_back(Entry{function});
    ids_.assign(function.value_count(), kAbsent);
    entry_->code = sequence(function.body());
  }

 private:
  Sequence sequence(const Block& block) {
    Sequence code{.inputs = define(block.arguments())};
    for (const Op* op : block.ops()) {
      if (op->weight) {
        const ValueId id = define(op->results())[0];
        entry_->values[id].weight = weight_index(op->weight, op->result().type());
        continue;
      }
      Instruction instruction{*op, ids(op->operands())};
      if (op->is(ops::for_)) instruction.body = sequence(*op->body);
      instruction.results = define(op->results());
      instruction.frees = ids(op->frees);
      instruction.cost = op->cost;
      if (op->is(ops::kernel)) attach_code(instruction, kernels_.placements.at(op));
      code.instructions.push_back(std::move(instruction));
    }
    code.outputs = ids(block.results());
    return code;
  }

  void attach_code(Instruction& kernel, CompiledKernels::Placement code) const {
    kernel.attrs.set({attr::code_offset, code.code_offset}).set({attr::scratch_bytes, code.scratch_bytes});
    kernel.attrs.set({attr::checksum, kernel_checksum(kernel, *entry_, code_hash_)});
  }

  std::vector<ValueId> define(const Values& values) {
    for (Value value : values) {
      ids_[value.id()] = static_cast<ValueId>(entry_->values.size());
      entry_->values.push_back({value.type(), value.address()});
    }
    return ids(values);
  }

  std::vector<ValueId> ids(const Values& values) const {
    std::vector<ValueId> result;
    for (Value value : values) result.push_back(value ? ids_[value.id()] : kAbsent);
    return result;
  }

  int32_t weight_index(const Weight& weight, const TensorType& type) {
    std::vector<WeightInfo>& infos = assembly_.program.weights;
    std::vector<int32_t>& alike = weights_by_hash_[hash_weight(weight)];
    for (int32_t index : alike)
      if (infos[index].type == type && same_weight(assembly_.weights[index], weight)) return index;
    alike.push_back(static_cast<int32_t>(infos.size()));
    infos.push_back({weight->name, type});
    assembly_.weights.push_back(weight);
    return alike.back();
  }

  Assembly& assembly_;
  const CompiledKernels kernels_;
  const uint64_t code_hash_ = hash_of(kernels_.code);
  std::unordered_map<size_t, std::vector<int32_t>> weights_by_hash_;
  Entry* entry_ = nullptr;
  std::vector<ValueId> ids_;  // by `Value::id`
};

}  // namespace

Assembly assemble(const Module& module) {
  const Options& options = module.options;
  Assembly assembly{{.target = options.target, .states = module.states, .kv_cache = options.kv_cache}};
  assembly.program.plans_padding = module.stage == "plan";
  if (!options.targets_cpu()) assembly.program.device = to_json(find_device(options.target, options.device));
  Assembler assembler(assembly, compile_kernels(module));
  for (const Function& function : module.entries) assembler.add_entry(function);
  return assembly;
}

std::shared_ptr<const Program> assemble_in_memory(const Module& module) {
  Assembly assembly = assemble(module);
  for (size_t i = 0; i < assembly.weights.size(); ++i)
    assembly.program.weights[i].data = read_weight(assembly.weights[i]);
  return std::make_shared<const Program>(std::move(assembly.program));
}

}  // namespace tessel
