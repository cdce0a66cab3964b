#include "backend/verify/whole_numbers.h"

#include <algorithm>
#include <cmath>

namespace tessel {
namespace {

// The marks are chosen so that the sum of the operands' marks is the mark of their sum or product. A whole constant
// does not count by itself: where a comparison chooses it, rounding may choose a real number just beside it.
constexpr double kReal = NAN, kWholeConstant = 0, kWhole = 1;
constexpr int64_t kLargestConstant = 1 << 16;

Tensor filled(const Shape& shape, double mark) {
  Tensor marks(DType::F32, shape);
  std::fill_n(marks.data<float>(), marks.elements(), mark);
  return marks;
}

}  // namespace

WholeNumbers::WholeNumbers(const Program& program, const Entry& entry, const NamedTensors& inputs) : entry_(entry) {
  for (ValueId id = 0; id < std::ssize(entry.values); ++id)
    if (const auto weight = entry.values[id].weight) {
      constants_.insert(id);
      remember(id, program.weights[*weight].data);
    }
  for (size_t i = 0; i < entry.input_names.size(); ++i)
    if (inputs.contains(entry.input_names[i])) remember(entry.code.inputs[i], inputs.at(entry.input_names[i]));
}

void WholeNumbers::observe(const Instruction& op, ValueId id, const Tensor& tensor) {
  const auto is_constant = [&](ValueId x) { return x == kAbsent || constants_.contains(x); };
  if (!op.body && !op.has(OpDef::kStateful) && std::ranges::all_of(op.operands, is_constant))
    constants_.insert(id);
  else if (is_float(tensor.dtype()))
    marks_[id] = marks_of_result(op, tensor.shape());
  remember(id, tensor);
}

Tensor WholeNumbers::marks(ValueId id) const { return marks_.contains(id) ? marks_.at(id) : Tensor(); }

void WholeNumbers::remember(ValueId id, const Tensor& tensor) {
  if (!is_float(tensor.dtype()) || (constants_.contains(id) && tensor.elements() <= kLargestConstant))
    values_[id] = tensor;
}

Tensor WholeNumbers::marks_of_result(const Instruction& op, const Shape& shape) const {
  if (op.is(ops::floor, ops::ceil, ops::round) ||
      (op.is(ops::cast) && !is_float(entry_.values[op.operands[0]].type.dtype)))
    return filled(shape, kWhole);
  if (std::ranges::none_of(op.operands, [&](ValueId x) { return static_cast<bool>(marks(x)); })) return {};
  if (op.is(ops::cast, ops::neg, ops::abs, ops::relu)) return marks(op.operands[0]);
  if (op.is(ops::add, ops::sub, ops::mul, ops::maximum, ops::minimum, ops::mod, ops::fmod) && op.operands.size() == 2) {
    const auto is_real = [&](ValueId x) { return !marks(x) && !values_.contains(x); };
    if (std::ranges::any_of(op.operands, is_real)) return {};
    return evaluate({ops::add}, {{marks_of_operand(op.operands[0]), marks_of_operand(op.operands[1])}})[0];
  }
  const bool moves =
      op.is(ops::reshape, ops::broadcast, ops::transpose, ops::slice, ops::concat, ops::pad, ops::where) ||
      (op.has(OpDef::kIndexed) && !op.attrs.has(attr::reduction));
  return moves ? moved_marks(op) : Tensor();
}

Tensor WholeNumbers::moved_marks(const Instruction& op) const {
  Tensors operands;
  for (ValueId id : op.operands) {
    const bool steers = !is_float(entry_.values[id].type.dtype);
    if (steers && !values_.contains(id)) return {};  // a loop's counter, say
    operands.push_back(steers ? values_.at(id) : marks_of_operand(id));
  }
  OpCall call{op.def, op.attrs.without(attr::dtype)};
  if (op.is(ops::pad)) call.attrs.set({attr::value, kReal});
  return evaluate(call, operands)[0];
}

Tensor WholeNumbers::marks_of_operand(ValueId id) const {
  if (Tensor known = marks(id)) return known;
  const Shape& shape = entry_.values[id].type.shape;
  if (!values_.contains(id)) return filled(shape, kReal);
  std::vector<double> numbers = values_.at(id).reals();
  for (double& number : numbers) number = number == std::trunc(number) ? kWholeConstant : kReal;
  return Tensor::from_reals(DType::F32, shape, numbers);
}

}  // namespace tessel
