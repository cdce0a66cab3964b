#pragma once

// The one IR of every stage: typed SSA ops in blocks, in the entries of a module.

#include <deque>

#include "compiler/ir/weight.h"
#include "compiler/options.h"
#include "runtime/program/program.h"

namespace tessel {

class Block;
class Builder;
class Function;
class Op;

/// A handle to a block argument or an op's result. A default one stands for an absent operand.
class Value {
 public:
  struct Storage {
    TensorType type;
    Block* block = nullptr;
    Op* op = nullptr;
    int64_t id = 0;
    std::vector<Op*> users{};
    std::optional<int64_t> address{};
  };

  Value() = default;
  explicit Value(Storage* storage) : storage_(storage) {}

  explicit operator bool() const { return storage_ != nullptr; }
  bool operator==(const Value&) const = default;

  const TensorType& type() const { return storage_->type; }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int64_t rank() const { return type().rank(); }
  int64_t dim(int64_t axis) const { return type().dim(axis); }
  int64_t elements() const { return type().elements(); }
  const Layout& layout() const { return type().layout; }
  void set_layout(const Layout& layout) const { storage_->type.layout = layout; }
  void set_padding(const Padding& padding) const { storage_->type.padding = padding; }
  /// In each L1 bank, or in the cpu's arena, once planned.
  std::optional<int64_t>& address() const { return storage_->address; }

  /// Unique in the function, and below `Function::value_count()`.
  int64_t id() const { return storage_->id; }
  Block& block() const { return *storage_->block; }
  /// The op that defines it; null for a block argument.
  Op* op() const { return storage_->op; }
  /// The op that defines it, if the value is present and that op is of this type.
  Op* defined_by(OpType type) const;
  /// Its content, if it is the result of a `constant`.
  Weight weight() const;

  /// One entry for each use, in no particular order. A block's `return` is a user too.
  const std::vector<Op*>& users() const { return storage_->users; }
  Op* only_user() const { return users().size() == 1 ? users().front() : nullptr; }
  void replace_uses_with(Value other) const;

 private:
  friend class Op;
  Storage* storage_ = nullptr;
};

using Values = std::vector<Value>;

/// Ops are made by a `Builder`. They stay in memory as long as their function, so a pointer to an erased op is safe.
class Op : public OpCall {
 public:
  Op(OpCall call, Block& block, Values operands, Types results);
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  ~Op();

  /// Without trailing absent ones.
  const Values& operands() const { return operands_; }
  /// Absent beyond the last one.
  Value operand(size_t index) const { return index < operands_.size() ? operands_[index] : Value(); }
  void set_operand(size_t index, Value value);
  const Values& results() const { return results_; }
  Value result(size_t index = 0) const { return results_[index]; }
  /// Whether it reads or writes a tensor on the device.
  bool touches_device() const;

  Block& block() const { return *block_; }
  Op* previous() const { return previous_; }
  Op* next() const { return next_; }
  /// `other` is in the same block.
  void move_before(Op& other);
  /// Its results must have no users.
  void erase();
  bool erased() const { return erased_; }

  Weight weight;                // of a `constant`
  std::unique_ptr<Block> body;  // of a `for` or a `kernel`
  Values frees;                 // from the plan: released once the op has run; these are not uses
  OpCost cost;                  // from the plan

 private:
  friend class Block;
  friend class Builder;
  void link_before(Op* next);
  void unlink();

  Values operands_;
  Values results_;
  Block* block_;
  Op* previous_ = nullptr;
  Op* next_ = nullptr;
  bool erased_ = false;
};

/// Arguments, then ops in order. The last op is always a `return`, whose operands are the block's results.
class Block {
 public:
  explicit Block(Function& function);

  Function& function() const { return *function_; }
  const Values& arguments() const { return arguments_; }
  Value add_argument(TensorType type);
  Op& terminator() const { return *last_; }
  const Values& results() const { return last_->operands(); }
  void set_results(const Values& values) const;

  Op* first() const { return first_; }
  /// A snapshot without the `return`, so the block may change while it is walked.
  std::vector<Op*> ops() const;

 private:
  friend class Op;
  Function* function_;
  Values arguments_;
  Op* first_ = nullptr;
  Op* last_ = nullptr;
};

/// An entry. Its body's arguments and results are host tensors with the model's own dtypes and shapes at every stage.
class Function : public EntryInfo {
 public:
  explicit Function(std::string entry_name);
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;

  Block& body() { return body_; }
  const Block& body() const { return body_; }
  Value add_input(std::string input_name, TensorType type);
  void add_output(std::string output_name, Value value);

  /// Like `Block::ops`, with the ops of each loop body before their loop.
  std::vector<Op*> all_ops() const;
  int64_t value_count() const { return std::ssize(values_); }

 private:
  friend class Block;
  friend class Builder;
  friend class Op;
  Value new_value(TensorType type, Block& block, Op* op);

  std::deque<Value::Storage> values_;
  std::deque<Op> ops_;
  Builder* builder_ = nullptr;
  Block body_;
};

struct Module {
  std::string stage = "import";  // the last one that has run
  Options options;
  std::vector<State> states;
  std::deque<Function> entries;
};

inline bool moves_data(const OpCall& op) { return op.has(OpDef::kMovesData); }
inline bool is_gather(const OpCall& op) { return op.is(ops::gather, ops::gather_elements); }
/// The reductions whose result lies within the range of their operand, or of its sum.
inline bool is_reduction(const OpCall& op) { return op.has(OpDef::kReduction) && !op.is(ops::reduce_prod); }

/// The op as messages name it: `"/fc/MatMul" (matmul)`.
std::string describe(const OpCall& op);

}  // namespace tessel

template <>
struct std::hash<tessel::Value> {
  size_t operator()(tessel::Value value) const { return value ? value.id() + 1 : 0; }
};
