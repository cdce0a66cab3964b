#include "compiler/tenstorrent/layout/padding.h"

#include <map>

#include "compiler/ir/rewriter.h"
#include "compiler/tenstorrent/lower/copies.h"
#include "compiler/tenstorrent/ops/call_types.h"
#include "runtime/core/convert.h"
#include "runtime/device/padding.h"

namespace tessel {
namespace {

PaddingUse use_of(const Op& op, size_t index) { return padding_use(op, CallTypes(op).operand_types(), index); }

Value on_device(OpType name, Value x, DType dtype, Attributes attrs = {}) {
  return emit_on_device({name, std::move(attrs)}, {x}, dtype).result();
}

class PaddingSetter {
 public:
  PaddingSetter(Function& function, const Device& device) : function_(function), device_(device) {}

  void run() {
    std::vector<Op*> ops = function_.all_ops();
    std::erase_if(ops, [](const Op* op) { return !op->touches_device(); });
    for (Op* op : ops) note_writes(*op);
    for (Op* op : ops) {
      for (size_t i = 0; i < op->operands().size(); ++i) meet_need(*op, i);
      record(*op);
    }
    remove_dead_ops(function_);
    for (Op* copy : copies_) {
      if (!is_private(copy->operand(0))) continue;
      copy->result().replace_uses_with(copy->operand(0));
      copy->erase();
    }
  }

 private:
  bool is_view(const Op& op) const {
    return op.operand(0) && has_padding(op.operand(0).type()) && judge(op, device_).view;
  }

  /// Whether its one reader is the only op that can reach its buffer.
  bool is_private(Value value) const {
    const Op *source = value.op(), *reader = value.only_user();
    if (!source || !reader || &reader->block() != &source->block()) return false;
    if (source->weight || source->body || source->has(OpDef::kStateful)) return false;
    return !is_view(*source) || is_private(source->operand(0));
  }

  /// The first value whose padding is this one's. Views that write start afresh, as their operands are private.
  Value origin(Value value) const {
    while (value.op() && is_view(*value.op()) && !use_of(*value.op(), 0).written) value = value.op()->operand(0);
    return value;
  }

  /// The copy is taken out again if nothing else turns out to read the original.
  Value private_copy(Value value) {
    const Value copy = on_device(ops::copy, value, value.dtype());
    copies_.push_back(copy.op());
    return record(*copy.op());
  }

  void note_writes(Op& op) {
    for (size_t i = 0; i < op.operands().size(); ++i) {
      if (!op.operand(i) || !has_padding(op.operand(i).type())) continue;
      const std::optional<Padding> written = use_of(op, i).written;
      if (!written) continue;
      if (is_view(op)) {  // its result counts on what it writes
        const Builder builder(op);
        op.set_operand(i, private_copy(op.operand(i)));
      } else {
        Padding& all = written_.try_emplace(origin(op.operand(i)), *written).first->second;
        all = either(all, *written);
      }
    }
  }

  void meet_need(Op& op, size_t index) {
    const Value operand = op.operand(index);
    if (!operand || !has_padding(operand.type())) return;
    const PaddingNeed need = use_of(op, index).need;
    if (satisfies(operand.type().padding, need)) return;
    const Builder builder(op);
    Value& known = filled_[{operand.id(), &op.block(), filler(need)}];
    if (!known) known = filled(operand, filler(need));
    op.set_operand(index, known);
  }

  /// The host pads weights and uploads as it tilizes them, which costs nothing.
  Value filled(Value value, double number) {
    if (const Op* source = value.op(); source && (source->weight || source->is(ops::to_device))) {
      Op& again = Builder::of(value).insert(*source, source->operands(), {value.type()});
      again.weight = source->weight;
      again.result().set_padding(Padding::of(number));
      return again.result();
    }
    const bool widens = is_block_float(value.dtype());
    Value result = widens ? record(*on_device(ops::cast, value, DType::BF16).op()) : private_copy(value);
    result = record(*on_device(ops::fill_padding, result, result.dtype(), {{attr::value, number}}).op());
    return widens ? record(*on_device(ops::cast, result, value.dtype()).op()) : result;
  }

  /// Returns the first result.
  Value record(const Op& op) {
    for (Value result : op.results()) {
      if (!has_padding(result.type())) continue;
      const Padding left = padding_left(op, CallTypes(op).operand_types(), result.type());
      const auto written = written_.find(origin(result));
      result.set_padding(written == written_.end() ? left : either(left, written->second));
    }
    return op.results().empty() ? Value() : op.result();
  }

  Function& function_;
  const Device& device_;
  std::unordered_map<Value, Padding> written_;  // what ops may put into the padding of each origin
  std::map<std::tuple<int64_t, const Block*, double>, Value> filled_;
  std::vector<Op*> copies_;
};

}  // namespace

void set_padding(Function& function, const Device& device) { PaddingSetter(function, device).run(); }

}  // namespace tessel
