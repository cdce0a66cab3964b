#include "compiler/ir/weight.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/error.h"

namespace tessel {
namespace {

/// Operands up to this size are read for a small result, as when positions are cut from a stored range.
constexpr int64_t kCheapElements = 16384;
/// Bounds the recursion over an expression, and the work that sharing can hide in it.
constexpr int64_t kMaxNodes = 1024;
constexpr size_t kHashedBytes = 2048;
/// A step of an expression may make this much, plus what its largest stored tensor could widen to: 2 bits to 32.
constexpr int64_t kMaxFoldedBytes = int64_t{1} << 28, kMaxWidening = 16;

Weight share(WeightNode node) { return std::make_shared<const WeightNode>(std::move(node)); }

std::string_view bytes_of(const Tensor& values) { return {values.data<char>(), static_cast<size_t>(values.bytes())}; }

int64_t largest_stored_bytes(const Weight& weight) {
  if (!weight || std::holds_alternative<Tensor>(weight->content)) return 0;
  const auto* computation = std::get_if<Computation>(&weight->content);
  if (!computation) return weight->type.elements() * element_bytes(weight->type.dtype);
  int64_t largest = 0;
  for (const Weight& operand : computation->operands) largest = std::max(largest, largest_stored_bytes(operand));
  return largest;
}

Tensor read_within(const Weight& weight, int64_t max_bytes) {
  if (const auto* values = std::get_if<Tensor>(&weight->content)) return *values;
  const TensorType& type = weight->type;
  if (const auto* range = std::get_if<FileRange>(&weight->content)) {
    const std::byte* data = range->file->bytes().data() + range->offset;
    if (type.elements() > 0 && range->offset % element_bytes(type.dtype) == 0)
      return {type.dtype, type.shape, data, range->file};
    Tensor aligned(type.dtype, type.shape);
    std::copy_n(data, aligned.bytes(), aligned.data());
    return aligned;
  }
  const auto& computation = std::get<Computation>(weight->content);
  require(type.elements() * element_bytes(type.dtype) <= max_bytes,
          "folding a constant of {} is beyond the limit of {} bytes", type, max_bytes);
  Tensors operands;
  for (const Weight& operand : computation.operands)
    operands.push_back(operand ? read_within(operand, max_bytes) : Tensor());
  return evaluate(computation.call, operands)[0];
}

}  // namespace

Weight inline_weight(Tensor values, std::string name) {
  TensorType type = values.type();
  return share({std::move(name), std::move(type), std::move(values)});
}

Weight file_weight(DType dtype, Shape shape, FileRange range, std::string name) {
  check_shape(shape);
  const int64_t bytes = element_count(shape) * element_bytes(dtype);
  const int64_t size = std::ssize(range.file->bytes());
  require(range.offset >= 0 && range.offset <= size - bytes,
          "{} has {} bytes, too few for a tensor of {} bytes at offset {}", range.file->path(), size, bytes,
          range.offset);
  return share({std::move(name), {dtype, std::move(shape)}, std::move(range)});
}

Weight deferred_weight(const OpCall& call, std::vector<Weight> operands, std::string name) {
  std::vector<const TensorType*> types;
  int64_t nodes = 1;
  for (const Weight& operand : operands) {
    types.push_back(operand ? &operand->type : nullptr);
    if (operand) nodes += operand->nodes;
  }
  require(semantics(call.def).run != nullptr, "{} cannot compute a weight", call.name());
  Types results = infer_types(call, types);
  require(results.size() == 1, "{} cannot compute a weight", call.name());
  Weight weight =
      share({std::move(name), std::move(results[0]), Computation{{call.def, call.attrs}, std::move(operands)}, nodes});
  return nodes > kMaxNodes ? inline_weight(read_weight(weight), weight->name) : weight;
}

Weight computed_weight(const OpCall& call, std::vector<Weight> operands) {
  const WeightNode* largest = nullptr;
  bool cheap = true;
  for (const Weight& operand : operands) {
    if (!operand) continue;
    if (!largest || operand->type.elements() > largest->type.elements()) largest = operand.get();
    cheap &= operand->type.elements() <= kCheapElements && operand->nodes <= 8;
  }
  Weight weight = deferred_weight(call, std::move(operands), largest ? largest->name : "");
  return cheap && weight->type.elements() <= kSmallElements ? inline_weight(read_weight(weight), weight->name) : weight;
}

bool same_weight(const Weight& a, const Weight& b) {
  if (a == b) return true;
  if (!a || !b || a->type != b->type || a->content.index() != b->content.index()) return false;
  if (const auto* values = std::get_if<Tensor>(&a->content))
    return bytes_of(*values) == bytes_of(std::get<Tensor>(b->content));
  if (const auto* range = std::get_if<FileRange>(&a->content)) {
    const auto& other = std::get<FileRange>(b->content);
    return range->file == other.file && range->offset == other.offset;
  }
  const auto& x = std::get<Computation>(a->content);
  const auto& y = std::get<Computation>(b->content);
  return x.call.def == y.call.def && x.call.attrs == y.call.attrs &&
         std::ranges::equal(x.operands, y.operands, same_weight);
}

size_t hash_weight(const Weight& weight) {
  if (!weight) return 0;
  size_t hash = weight->type.elements();
  if (const auto* values = std::get_if<Tensor>(&weight->content))
    return hash + std::hash<std::string_view>()(bytes_of(*values).substr(0, kHashedBytes));
  if (const auto* range = std::get_if<FileRange>(&weight->content)) return range->offset;
  for (const Weight& operand : std::get<Computation>(weight->content).operands) hash = hash * 31 + hash_weight(operand);
  return hash;
}

Tensor read_weight(const Weight& weight) {
  return read_within(weight, kMaxFoldedBytes + kMaxWidening * largest_stored_bytes(weight));
}

}  // namespace tessel
