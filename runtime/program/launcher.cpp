#include "runtime/program/launcher.h"

#include <omp.h>
#include <sys/mman.h>

#include <cstring>

#include "runtime/core/error.h"
#include "runtime/core/instruction_set.h"
#include "runtime/core/pages.h"

namespace tessel {
namespace {

/// FNV-1a.
uint64_t hash_bytes(std::string_view bytes, uint64_t hash = 0xcbf29ce484222325) {
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace

Launcher::Launcher(const MachineCode& code) {
  if (code.bytes.empty()) return;
  const InstructionSet& set = *find_instruction_set(code.instruction_set);
  require(set.runs_here(), "this machine lacks {} ({}), which the program was compiled for; compile it again here",
          set.vectors, set.name);
  code_ = allocate_pages(std::ssize(code.bytes));
  char* const start = reinterpret_cast<char*>(code_.get());
  __builtin___clear_cache(start, start + code.bytes.copy(start, code.bytes.size()));
  if (mprotect(start, code.bytes.size(), PROT_READ | PROT_EXEC) != 0)
    fail("cannot make the program's code executable: {}", std::strerror(errno));
}

Launcher::Launch Launcher::prepare(const Instruction& op) const {
  return {&op, reinterpret_cast<KernelFunction>(code_.get() + op.attrs[attr::code_offset]), op.attrs[attr::tasks],
          op.attrs[attr::scratch_bytes]};
}

void Launcher::run(const Launch& launch, std::byte* const* tensors) {
  constexpr int64_t kPage = 4096;
  const int64_t threads = launch.tasks > 1 ? omp_get_max_threads() : 1;
  const int64_t share = round_up(launch.scratch_bytes + 1, kPage);
  if (share * threads > scratch_bytes_) {
    scratch_ = allocate_pages(share * threads);
    scratch_bytes_ = share * threads;
  }
  const std::byte* const failure =
      threads == 1 ? run_alone(launch, tensors) : run_in_team(launch, tensors, threads, share);
  if (failure)
    fail("index {} is out of range for {}", *reinterpret_cast<const int64_t*>(failure),
         launch.op->attrs.get(attr::indexed, "its axis"));
}

const std::byte* Launcher::run_alone(const Launch& launch, std::byte* const* tensors) {
  for (int64_t task = 0; task < launch.tasks; ++task)
    if (!launch.function(tensors, task, scratch_.get())) return scratch_.get();
  return nullptr;
}

const std::byte* Launcher::run_in_team(const Launch& launch, std::byte* const* tensors, int64_t threads,
                                       int64_t share) {
  if (threads > std::ssize(queues_)) queues_ = std::vector<Queue>(threads);
  for (int64_t i = 0; i < threads; ++i) {
    queues_[i].next.store(launch.tasks * i / threads, std::memory_order_relaxed);
    queues_[i].end = launch.tasks * (i + 1) / threads;
  }

  std::atomic<const std::byte*> failure = nullptr;
  const auto work = [&](int64_t thread) {
    std::byte* const scratch = scratch_.get() + thread * share;
    for (int64_t i = 0; i < threads; ++i) {
      Queue& queue = queues_[(thread + i) % threads];
      for (int64_t task; (task = queue.next.fetch_add(1, std::memory_order_relaxed)) < queue.end;)
        if (!launch.function(tensors, task, scratch)) return failure.store(scratch);
    }
  };
#pragma omp parallel
  work(omp_get_thread_num());
  return failure;
}

uint64_t hash_of(const MachineCode& code) { return hash_bytes(code.bytes, hash_bytes(code.instruction_set)); }

int64_t kernel_checksum(const Instruction& op, const Entry& entry, uint64_t code_hash) {
  std::string facts;
  for (const auto& name : {attr::code_offset, attr::tasks, attr::scratch_bytes})
    facts += fmt::format("{} ", op.attrs[name]);
  for (const auto* ids : {&op.operands, &op.results})
    for (ValueId id : *ids) facts += format_as(entry.values[id].type);
  return static_cast<int64_t>(hash_bytes(facts, code_hash) >> 11);  // exact even as a JSON number
}

}  // namespace tessel
