// Scalars become registers, views become addresses, and each group of ops on tiles becomes a loop nest.

#include "backend/llvm/generator.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "backend/llvm/formulas.h"
#include "backend/llvm/fusion.h"
#include "backend/llvm/nests.h"
#include "compiler/cpu/access.h"
#include "compiler/cpu/tile_ops.h"
#include "runtime/core/error.h"

namespace tessel::codegen {
namespace {

Tile dense(Num pointer, const TensorType& type) {
  return {pointer, type.dtype, type.shape, row_major_strides(type.shape)};
}

class Generator {
 public:
  Generator(const Block& body, Num scratch, const InstructionSet& set) : fusion_(body), scratch_(scratch), set_(set) {}

  int64_t run(const Block& body, Num tensors, Num task) {
    scalars_[body.arguments()[0]] = task;
    // The result is the first tensor among the arguments, and the last among the addresses.
    const int64_t count = std::ssize(body.arguments()) - 1;
    for (int64_t i = 0; i < count; ++i) {
      const Value tensor = body.arguments()[1 + (i + 1) % count];
      tiles_[tensor] = dense(load(advance(tensors, 8 * i), pointer_type()), tensor.type());
    }
    emit(body);
    return most_used_;
  }

 private:
  using Known = std::unordered_map<Value, Num>;

  void emit(const Block& block) {
    for (const Op* op : block.ops()) with_context([&] { return op->name(); }, [&] { emit(*op); });
  }

  void emit(const Op& op) {
    if (fusion_.is_fused(op)) return;
    if (op.is(ops::for_)) return emit_loop(op);
    if (op.is(ops::store)) return emit_nest(op, addressed(op, op.operand(ops::store.tile).shape()));
    require(op.results().size() == 1, "this op must be decomposed before code is generated");
    const Value result = op.result();
    if (op.weight || is_view(op)) {
      tiles_[result] = op.weight ? constant_tile(result) : view(op);
      if (result.rank() == 0 && !scalars_.contains(result)) scalars_[result] = tiles_[result].read({});
    } else if (op.is(ops::check_index)) {
      const Num index = scalars_.at(op.operand(0));
      const int64_t size = op.attrs[attr::size];
      leave_unless((index >= -size) & (index < size), [&] { store(scratch_, index); });
      scalars_[result] = select(index < 0, index + size, index);
    } else if (result.rank() == 0) {
      Known known;
      scalars_[result] = compute(op, {}, known);
    } else {
      emit_nest(op, tiles_[result] = room_for(op));
      owned_.insert(result);
    }
  }

  Tile constant_tile(Value value) {
    const Tensor data = read_weight(value.weight());
    if (value.rank() == 0) {
      scalars_[value] =
          data.dtype() == DType::I64 ? Num(data.ints()[0]) : constant(register_type(data.dtype()), data.reals()[0]);
      return {};
    }
    LLVMValueRef bytes = LLVMConstDataArray(integer_type(8), data.data<char>(), data.bytes());
    LLVMValueRef global = LLVMAddGlobal(current_module(), LLVMTypeOf(bytes), "table");
    LLVMSetInitializer(global, bytes);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetAlignment(global, kCacheLine);
    return dense(global, value.type());
  }

  /// What a `load` or a `store` refers to.
  Tile addressed(const Op& op, const Shape& shape) const {
    const Tile& tensor = tiles_.at(op.operand(0));
    return {advance(tensor.pointer, scalars_.at(op.operand(1)) * element_bytes(tensor.dtype)), tensor.dtype, shape,
            op.attrs[attr::strides]};
  }

  Tile view(const Op& op) {
    const Value x = op.operand(0);
    if (op.is(ops::load)) return addressed(op, op.result().shape());
    Tile source = x.rank() > 0 ? tiles_.at(x) : copy(x);
    std::optional<cpu::Access> moved = cpu::Access{x, source.shape, source.strides}.through(op);
    if (!moved) {
      source = copy(x);
      moved = cpu::Access{x, source.shape, source.strides}.through(op);
    }
    return {advance(source.pointer, moved->offset * element_bytes(source.dtype)), source.dtype, moved->shape,
            moved->strides};
  }

  Num allocate(int64_t bytes) {
    const int64_t start = std::exchange(used_, round_up(used_ + bytes, kCacheLine));
    most_used_ = std::max(most_used_, used_);
    return advance(scratch_, start);
  }

  Tile allocate(const TensorType& type) { return dense(allocate(type.elements() * element_bytes(type.dtype)), type); }

  /// Reuses the memory of a tile that this nest is the last to read, if there is one, so that less must stay in cache.
  Tile room_for(const Op& root) {
    for (Value leaf : fusion_.leaves_of(root)) {
      // A carried tile is kept for the value that takes its place.
      const auto carried = successors_.find(leaf);
      const bool is_free = carried == successors_.end() ? owned_.contains(leaf) : carried->second == root.result();
      if (is_free && fusion_.may_overwrite(root, leaf)) return tiles_.at(leaf);
    }
    return allocate(root.result().type());
  }

  Tile copy(Value x) {
    const Tile target = allocate(x.type());
    if (x.rank() == 0)
      target.write({}, scalars_.at(x));
    else
      fill(target, elements(x), set_);
    return target;
  }

  void emit_loop(const Op& op) {
    const Block& body = *op.body;
    const std::span carried = std::span(body.arguments()).subspan(1);
    for (size_t i = 0; i < carried.size(); ++i) {
      const Value initial = op.operand(i + 1);
      require(initial.rank() > 0, "a loop in a kernel carries only tiles");
      const bool is_free = owned_.contains(initial) && initial.only_user() && &initial.block() == &op.block();
      tiles_[op.result(i)] = tiles_[carried[i]] = is_free ? tiles_.at(initial) : copy(initial);
      owned_.insert(op.result(i));
      successors_[carried[i]] = body.results()[i];
    }
    const int64_t used = used_;
    loop(scalars_.at(op.operand(0)), {}, [&](Num counter, const Nums&) {
      scalars_[body.arguments()[0]] = counter;
      emit(body);
      for (size_t i = 0; i < carried.size(); ++i)
        if (const Tile& home = tiles_.at(carried[i]); home.pointer.value != tiles_.at(body.results()[i]).pointer.value)
          fill(home, elements(body.results()[i]), set_);
      return Nums();
    });
    used_ = used;
  }

  void emit_nest(const Op& root, const Tile& target) {
    require(target.stride(1) == 1 || target.shape.back() == 1, "the last axis of a stored tile must be dense");
    if (root.is(ops::reduce_sum, ops::reduce_max)) return emit_reduction(root, target);
    const Op* dot = fusion_.dot_of(root);
    const auto finish = [&](const Lanes& lanes, Num sums) {
      Known known;
      if (dot) known[dot->result()] = sums;
      return splat(dot == &root ? sums : compute(root, lanes, known), lanes.count);
    };
    if (dot) {
      const Shape& left = dot->operand(0).shape();
      const Product product{elements(dot->operand(0)), elements(dot->operand(1)), Shape(left.begin() + 1, left.end()),
                            finish, prefetch(dot->operand(ops::dot.next))};
      return multiply(target, product, set_);
    }
    const Elements source = [&](const Lanes& lanes) { return finish(lanes, {}); };
    if (runs_down_columns(root))
      fill_transposed(target, source, prefetch(root.is(ops::pack) ? root.operand(ops::pack.next) : Value()), set_);
    else
      fill(target, source, set_);
  }

  void emit_reduction(const Op& op, const Tile& target) {
    const Ints& axes = op.attrs[attr::axes];
    require(axes.size() == 1, "a kernel reduces one axis at a time");
    const Value x = op.operand(0);
    const Reduction largest = op.attrs[attr::skip_nan] ? Reduction::MaxOfNumbers : Reduction::Max;
    reduce(target, elements(x), op.is(ops::reduce_sum) ? Reduction::Sum : largest, axes[0], x.dim(axes[0]), set_);
  }

  bool runs_down_columns(const Op& root) const {
    bool some = false;
    for (Value leaf : fusion_.leaves_of(root)) {
      if (leaf.rank() == 0 || tiles_.at(leaf).stride(1) == 0 || tiles_.at(leaf).stride(2) == 0) continue;
      if (tiles_.at(leaf).stride(2) != 1) return false;
      some = true;
    }
    return some;
  }

  Prefetch prefetch(Value tile) { return tile ? Prefetch(tiles_.at(tile), allocate(8)) : Prefetch(); }

  Elements elements(Value value) {
    return [this, value](const Lanes& lanes) {
      Known known;
      return splat(element(value, lanes, known), lanes.count);
    };
  }

  Num element(Value value, const Lanes& lanes, Known& known) {
    if (value.rank() == 0) return scalars_.at(value);
    if (known.contains(value)) return known[value];
    const auto tile = tiles_.find(value);
    const Num made = tile != tiles_.end() ? tile->second.read(lanes) : compute(*value.op(), lanes, known);
    return known[value] = made;
  }

  Num compute(const Op& op, const Lanes& lanes, Known& known) {
    if (op.is(ops::store)) return element(op.operand(ops::store.tile), lanes, known);
    if (op.is(ops::pack)) return element(op.operand(ops::pack.tile), lanes, known);
    require(op.has(OpDef::kElementwise), "this op cannot be part of a kernel");
    Nums operands;
    for (Value operand : op.operands()) operands.push_back(element(operand, lanes, known));
    return apply_elementwise(op, std::move(operands), op.result().dtype());
  }

  const Fusion fusion_;
  const Num scratch_;
  const InstructionSet& set_;
  Known scalars_;
  std::unordered_map<Value, Tile> tiles_;
  std::unordered_set<Value> owned_;                     // dense tiles in scratch that are no views
  std::unordered_map<Value, Value> successors_;         // of carried tiles
  int64_t used_ = kCacheLine, most_used_ = kCacheLine;  // the first line is for a bad index
};

}  // namespace

int64_t generate(const Block& body, LLVMValueRef function, const InstructionSet& set) {
  const Insertion insertion(function);
  const int64_t scratch_bytes =
      Generator(body, LLVMGetParam(function, 2), set).run(body, LLVMGetParam(function, 0), LLVMGetParam(function, 1));
  LLVMBuildRet(builder(), constant(integer_type(8), 1).value);
  return scratch_bytes;
}

}  // namespace tessel::codegen
