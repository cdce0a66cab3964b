#include "compiler/ir/ir.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "compiler/ir/text.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

void collect_ops(const Block& block, std::vector<Op*>& ops) {
  for (Op* op = block.first(); op->next(); op = op->next()) {
    if (op->body) collect_ops(*op->body, ops);
    ops.push_back(op);
  }
}

}  // namespace

Op* Value::defined_by(OpType type) const { return storage_ && op() && op()->is(type) ? op() : nullptr; }

Weight Value::weight() const { return storage_ && op() ? op()->weight : nullptr; }

void Value::replace_uses_with(Value other) const {
  while (other != *this && !users().empty()) {
    Op& user = *users().back();
    user.set_operand(std::ranges::find(user.operands(), *this) - user.operands().begin(), other);
  }
}

Op::Op(OpCall call, Block& block, Values operands, Types results)
    : OpCall(std::move(call)), operands_(std::move(operands)), block_(&block) {
  while (!operands_.empty() && !operands_.back()) operands_.pop_back();
  for (Value operand : operands_)
    if (operand) operand.storage_->users.push_back(this);
  for (TensorType& type : results) results_.push_back(block.function().new_value(std::move(type), block, this));
}

Op::~Op() = default;

void Op::set_operand(size_t index, Value value) {
  if (index >= operands_.size()) operands_.resize(index + 1);
  if (Value old = std::exchange(operands_[index], value)) {
    std::vector<Op*>& users = old.storage_->users;
    *std::find(users.rbegin(), users.rend(), this) = users.back();
    users.pop_back();
  }
  if (value) value.storage_->users.push_back(this);
  while (!operands_.empty() && !operands_.back()) operands_.pop_back();
}

bool Op::touches_device() const {
  auto on_device = [](Value value) { return value && value.layout().on_device(); };
  return std::ranges::any_of(operands_, on_device) || std::ranges::any_of(results_, on_device);
}

void Op::link_before(Op* next) {
  next_ = next;
  previous_ = std::exchange(next ? next->previous_ : block_->last_, this);
  (previous_ ? previous_->next_ : block_->first_) = this;
}

void Op::unlink() {
  (previous_ ? previous_->next_ : block_->first_) = next_;
  (next_ ? next_->previous_ : block_->last_) = previous_;
}

void Op::move_before(Op& other) {
  assert(block_ == other.block_ && this != &other);
  unlink();
  link_before(&other);
}

void Op::erase() {
  assert(std::ranges::all_of(results_, [](Value result) { return result.users().empty(); }));
  while (body && body->last_) body->last_->erase();
  while (!operands_.empty()) set_operand(operands_.size() - 1, {});
  unlink();
  weight.reset();
  erased_ = true;
}

Block::Block(Function& function) : function_(&function) {
  function.ops_.emplace_back(OpCall{ops::return_}, *this, Values{}, Types{}).link_before(nullptr);
}

Value Block::add_argument(TensorType type) {
  return arguments_.emplace_back(function_->new_value(std::move(type), *this, nullptr));
}

void Block::set_results(const Values& values) const {
  for (size_t i = std::max(values.size(), results().size()); i-- > 0;)
    last_->set_operand(i, i < values.size() ? values[i] : Value());
}

std::vector<Op*> Block::ops() const {
  std::vector<Op*> ops;
  for (Op* op = first_; op != last_; op = op->next()) ops.push_back(op);
  return ops;
}

Function::Function(std::string entry_name) : EntryInfo{.name = std::move(entry_name)}, body_(*this) {}

Value Function::new_value(TensorType type, Block& block, Op* op) {
  return Value(&values_.emplace_back(std::move(type), &block, op, value_count()));
}

Value Function::add_input(std::string input_name, TensorType type) {
  input_names.push_back(std::move(input_name));
  return body_.add_argument(std::move(type));
}

void Function::add_output(std::string output_name, Value value) {
  body_.terminator().set_operand(output_names.size(), value);
  output_names.push_back(std::move(output_name));
}

std::vector<Op*> Function::all_ops() const {
  std::vector<Op*> ops;
  collect_ops(body_, ops);
  return ops;
}

}  // namespace tessel
