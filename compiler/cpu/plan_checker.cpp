#include "compiler/cpu/plan_checker.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "runtime/core/error.h"
#include "runtime/program/arena.h"

namespace tessel::cpu {
namespace {

int64_t size_of(Value value) { return value.elements() * element_bytes(value.dtype()); }

void require_no_address(const Values& values, std::string_view what) {
  for (Value value : values)
    require(!value.address(), "{} cannot lie in the arena, but is planned at {}", what, value.address().value_or(0));
}

class Checker {
 public:
  void check(const Function& function) {
    require_no_address(function.body().arguments(), "an input");
    check(function.body());
    require(end_ <= total_, "the arena ends at {}, but all of its values together take only {} bytes", end_, total_);
  }

 private:
  /// What one op has put into the arena.
  struct Write {
    int64_t begin, end;
    const Op* overwritten_by = nullptr;
  };

  void check(const Block& block) {
    for (const Op* op = block.first(); op; op = op->next())
      with_context([&] { return describe(*op); }, [&] { check(*op); });
  }

  void check(const Op& op) {
    for (Value operand : op.operands()) read(operand);
    if (op.is(ops::return_)) return require_no_address(op.operands(), "a returned value");
    if (op.is(ops::store_state)) return require_no_address(op.operands(), "a state");
    if (op.is(ops::load_state)) return require_no_address(op.results(), "a state");
    if (op.is(ops::constant)) return require_no_address(op.results(), "a weight");
    if (op.is(ops::for_)) return check_loop(op);

    for (Value result : op.results()) check_bounds(result);
    const bool same_dtype = op.operand(0) && op.operand(0).dtype() == op.result().dtype();
    const bool same_address = op.operand(0) && op.operand(0).address() == op.result().address();
    if (op.has(OpDef::kView) && same_dtype) {
      require(same_address, "a view must have the address of its operand");
      if (const auto found = write_of_.find(op.operand(0)); found != write_of_.end())
        write_of_.emplace(op.result(), found->second);
      return;
    }

    // An op reads and writes in any order, so its operands and results must all survive it.
    for (Value result : op.results()) write(result, op);
    const bool in_place = op.is(ops::update_slice) && same_dtype && same_address;
    for (Value operand : std::span(op.operands()).subspan(in_place ? 1 : 0)) read(operand);
    for (Value result : op.results()) read(result);
  }

  void check_loop(const Op& loop) {
    for (const Values* values : {&loop.operands(), &loop.body->arguments(), &loop.results()})
      require_no_address(*values, "a loop's count or carried value");
    const size_t earlier_writes = writes_.size(), earlier_reads = reads_.size();
    check(*loop.body);
    // The next iteration reads the same values from outside the loop.
    for (const size_t number : std::span(reads_).subspan(earlier_reads))
      if (number < earlier_writes) require_intact(writes_[number]);
  }

  void check_bounds(Value value) {
    if (!value.address()) return;
    const int64_t address = *value.address();
    require(address >= 0 && address <= kMaxElements - size_of(value), "its result at {} is outside the arena", address);
    require(address % kArenaAlignment == 0, "its result at {} is not aligned to {} bytes", address, kArenaAlignment);
    end_ = std::max(end_, address + size_of(value));
    total_ = std::min(total_ + round_up(size_of(value), kArenaAlignment), kMaxElements);
  }

  void write(Value value, const Op& op) {
    if (!value.address() || size_of(value) == 0) return;
    const int64_t begin = *value.address(), end = begin + size_of(value);
    for (auto old = intact_.upper_bound(begin); old != intact_.end() && writes_[old->second].begin < end;) {
      writes_[old->second].overwritten_by = &op;
      old = intact_.erase(old);
    }
    intact_[end] = write_of_[value] = writes_.size();
    writes_.push_back({begin, end});
  }

  void read(Value value) {
    const auto found = write_of_.find(value);
    if (found == write_of_.end()) return;
    reads_.push_back(found->second);
    require_intact(writes_[found->second]);
  }

  static void require_intact(const Write& data) {
    if (data.overwritten_by)
      fail("it needs the value at {} to {}, which {} overwrites", data.begin, data.end, describe(*data.overwritten_by));
  }

  std::vector<Write> writes_;
  // These hold indices into `writes_`.
  std::unordered_map<Value, size_t> write_of_;
  std::map<int64_t, size_t> intact_;  // by where they end
  std::vector<size_t> reads_;

  int64_t end_ = 0;
  int64_t total_ = 0;
};

}  // namespace

void check_plan(const Module& module) {
  for (const Function& function : module.entries)
    with_context([] { return "the memory plan is wrong"; }, [&] { Checker().check(function); });
}

}  // namespace tessel::cpu
