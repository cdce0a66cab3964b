#include "compiler/ir/builder.h"

#include <cassert>
#include <utility>

#include "compiler/ir/verifier.h"

namespace tessel {

Builder::Builder(Block& block, std::vector<std::string> op_sources) : Builder(block.terminator()) {
  sources = std::move(op_sources);
}

Builder::Builder(Op& op)
    : sources(op.sources), before_(&op), outer_(std::exchange(op.block().function().builder_, this)) {}

Builder::~Builder() { before_->block().function().builder_ = outer_; }

Builder& Builder::of(Value value) {
  assert(value.block().function().builder_ && "formulas need a Builder in scope");
  return *value.block().function().builder_;
}

Op& Builder::insert(OpCall call, Values operands, Types results) {
  if (call.sources.empty() && !call.is(ops::constant)) call.sources = sources;
  Block& block = before_->block();
  Op& op = block.function().ops_.emplace_back(std::move(call), block, std::move(operands), std::move(results));
  op.link_before(before_);
  return op;
}

Op& Builder::create(OpCall call, Values operands) {
  Types results = infer_types(call, operands);
  return insert(std::move(call), std::move(operands), std::move(results));
}

Value Builder::op(OpType type, Values operands, Attributes attrs) {
  return create({type, std::move(attrs)}, std::move(operands)).result();
}

Value Builder::constant(Weight weight) {
  Op& op = insert({ops::constant}, {}, {weight->type});
  op.weight = std::move(weight);
  return op.result();
}

Values Builder::loop(Value count, const Values& initial, const std::function<Values(Value, const Values&)>& body) {
  Values operands = initial;
  operands.insert(operands.begin(), count);
  Op& op = create({ops::for_}, std::move(operands));
  op.body = std::make_unique<Block>(op.block().function());
  const Value counter = op.body->add_argument({DType::I64, {}});
  Values carried;
  for (Value value : initial) carried.push_back(op.body->add_argument(value.type()));
  const Builder inner(*op.body, sources);
  op.body->set_results(body(counter, carried));
  return op.results();
}

}  // namespace tessel
