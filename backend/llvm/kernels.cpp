#include "backend/llvm/kernels.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

#include <map>

#include "backend/llvm/generator.h"
#include "backend/llvm/linker.h"
#include "compiler/cpu/processor.h"
#include "compiler/ir/text.h"
#include "compiler/target.h"
#include "runtime/core/error.h"
#include "runtime/core/parallel.h"

namespace tessel {
namespace {

template <auto dispose, class T>
auto owned(T* thing) {
  return std::unique_ptr<T, decltype([](T* dead) { dispose(dead); })>(thing);
}

bool register_targets() {
  for (const auto add : {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC,
                         LLVMInitializeX86AsmPrinter, LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target,
                         LLVMInitializeAArch64TargetMC, LLVMInitializeAArch64AsmPrinter})
    add();
  return true;
}

/// One kernel as an LLVM module. Each has a context of its own, so that several can be compiled at once.
class Translation {
 public:
  Translation(const Op& kernel, size_t number, const cpu::Processor& processor) : set_(*processor.set) {
    const std::string name = fmt::format("kernel_{}", number);
    module_ = LLVMModuleCreateWithNameInContext(name.c_str(), context_.get());
    LLVMSetTarget(module_, std::string(set_.triple).c_str());
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context_.get(), 0);
    LLVMTypeRef parameters[] = {pointer, LLVMInt64TypeInContext(context_.get()), pointer};
    LLVMValueRef function = LLVMAddFunction(
        module_, name.c_str(), LLVMFunctionType(LLVMInt8TypeInContext(context_.get()), parameters, 3, false));
    LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", processor.tuning.c_str());
    LLVMAddTargetDependentFunctionAttr(function, "prefer-vector-width", std::to_string(32 * set_.lanes).c_str());
    LLVMAddTargetDependentFunctionAttr(function, "no-builtins", "");
    const unsigned no_unwinding = LLVMGetEnumAttributeKindForName("nounwind", 8);
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(context_.get(), no_unwinding, 0));
    scratch_bytes =
        with_context([&] { return describe(kernel); }, [&] { return codegen::generate(*kernel.body, function, set_); });
    char* problem = nullptr;
    const bool broken = LLVMVerifyModule(module_, LLVMReturnStatusAction, &problem) != 0;
    const auto message = owned<LLVMDisposeMessage>(problem);
    require(!broken, "{} cannot be compiled: {}", describe(kernel), problem);
  }

  std::string text() const { return owned<LLVMDisposeMessage>(LLVMPrintModuleToString(module_)).get(); }

  /// The loops are vectorised and unrolled already, so they go straight to instruction selection.
  std::string emit(LLVMCodeGenFileType type) const {
    [[maybe_unused]] static const bool registered = register_targets();
    LLVMTargetRef target = nullptr;
    const std::string triple(set_.triple), processor(&set_ == &kNeon ? "generic" : set_.name);
    LLVMGetTargetFromTriple(triple.c_str(), &target, nullptr);
    const auto machine = owned<LLVMDisposeTargetMachine>(LLVMCreateTargetMachine(
        target, triple.c_str(), processor.c_str(), "", LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall));
    char* problem = nullptr;
    LLVMMemoryBufferRef buffer = nullptr;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module_, type, &problem, &buffer) != 0)
      fail("LLVM cannot compile a kernel: {}", owned<LLVMDisposeMessage>(problem).get());
    const auto bytes = owned<LLVMDisposeMemoryBuffer>(buffer);
    return {LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
  }

  int64_t scratch_bytes = 0;

 private:
  const InstructionSet& set_;
  std::shared_ptr<LLVMOpaqueContext> context_{LLVMContextCreate(), LLVMContextDispose};
  LLVMModuleRef module_;  // the context owns it
};

/// The module's kernels, grouped by their bodies, in the order that they first appear.
std::vector<std::vector<const Op*>> equal_kernels(const Module& module) {
  std::vector<std::vector<const Op*>> groups;
  std::map<std::string, size_t> numbers;
  for (const Function& function : module.entries)
    for (const Op* op : function.all_ops()) {
      if (!op->is(ops::kernel)) continue;
      const auto [entry, is_new] = numbers.try_emplace(print_block(*op->body), groups.size());
      if (is_new) groups.emplace_back();
      groups[entry->second].push_back(op);
    }
  return groups;
}

}  // namespace

CompiledKernels compile_kernels(const Module& module) {
  const auto groups = equal_kernels(module);
  if (groups.empty()) return {};
  const cpu::Processor processor = cpu::require_processor(module.options.cpu);
  std::vector<std::pair<std::string, int64_t>> objects(groups.size());
  parallel_for(std::ssize(groups), kMaxElements, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const Translation translation(*groups[i].front(), i, processor);
      objects[i] = {translation.emit(LLVMObjectFile), translation.scratch_bytes};
    }
  });

  CompiledKernels compiled{{std::string(processor.set->name)}};
  for (size_t i = 0; i < groups.size(); ++i) {
    const int64_t offset = codegen::link(objects[i].first, compiled.code.bytes);
    for (const Op* op : groups[i]) compiled.placements[op] = {offset, objects[i].second};
  }
  return compiled;
}

std::optional<KernelListing> list_kernels(const Module& module) {
  if (!cpu_target().is_chosen(module.options)) return std::nullopt;
  KernelListing listing;
  for (size_t number = 0; const auto& group : equal_kernels(module)) {
    const Translation translation(*group.front(), number++, cpu::require_processor(module.options.cpu));
    const std::string title = fmt::format("{}, used {} times\n", describe(*group.front()), group.size());
    listing.llvm_ir += "; " + title + translation.text() + "\n";
    listing.assembly += "// " + title + translation.emit(LLVMAssemblyFile) + "\n";
  }
  return listing;
}

}  // namespace tessel
