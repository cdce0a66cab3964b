#include "compiler/generation/positions.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "compiler/generation/cache.h"
#include "compiler/ops/build.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

/// The most indices for each token that a lookup of positions has.
constexpr int64_t kWidestLookup = 256;

struct Use {
  Op* op = nullptr;
  size_t index = 0;

  Value value() const { return op->operand(index); }
};

std::string node_of(const Op& op) { return op.sources.empty() ? "" : op.sources.front(); }

/// The nodes that look positions up in a table of the model's own. They stay in the graph, as a table of their results
/// would be a second copy.
std::set<std::string> stored_lookups(const Function& function) {
  std::set<std::string> nodes;
  for (const Op* op : function.body().ops()) {
    const Weight table = op->is(ops::gather) ? op->operand(0).weight() : nullptr;
    if (table && !std::holds_alternative<Tensor>(table->content) && op->operand(1).rank() == 2 &&
        op->operand(1).dim(0) == token_input(function).dim(0))
      nodes.insert(node_of(*op));
  }
  return nodes;
}

/// The places where what depends on an input meets what does not.
std::map<UseKey, Use> constant_uses(const Function& function, const std::set<std::string>& lookups) {
  const Values& inputs = function.body().arguments();
  std::unordered_set<Value> varying(inputs.begin(), inputs.end());
  std::map<UseKey, Use> uses;
  for (Op* op : function.body().ops()) {
    if (!(op->is(ops::gather) && lookups.contains(node_of(*op))) &&
        std::ranges::none_of(op->operands(), [&](Value x) { return varying.contains(x); }))
      continue;
    varying.insert(op->results().begin(), op->results().end());
    // What these two make of the past's length is for the cache to prove.
    if (op->is(ops::sdpa, ops::update_slice)) continue;
    for (size_t i = 0; i < op->operands().size(); ++i) {
      if (!op->operand(i) || varying.contains(op->operand(i))) continue;
      UseKey key{node_of(*op), op->def, i, 0};
      while (!uses.emplace(key, Use{op, i}).second) ++std::get<int>(key);
    }
  }
  return uses;
}

Ints axis_first(int64_t axis, int64_t rank) {
  Ints order = int_range(0, rank);
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  return order;
}

Weight as_rows(Value value, int64_t axis, ConstantFinder& constants) {
  const Value rows = transpose(value, axis_first(axis, value.rank()));
  const Weight weight = constants.find(reshape(rows, {value.dim(axis), value.elements() / value.dim(axis)}));
  require(weight != nullptr, "{} does not depend on the tokens, but cannot be computed ahead", describe(*value.op()));
  return weight;
}

/// Whether each of the `count` equal parts of `bytes` is the same.
bool repeats(const std::byte* data, int64_t bytes, int64_t count) {
  return std::memcmp(data, data + bytes / count, bytes - bytes / count) == 0;
}

/// Vector kernels may round the last elements of a tensor otherwise than the rest.
bool same_values(const Tensor& a, const Tensor& b) {
  const double tolerance = !is_float(a.dtype()) ? 0 : element_bytes(a.dtype()) < 4 ? 1e-2 : 1e-5;
  return std::ranges::equal(a.reals(), b.reals(), [&](double x, double y) {
    return x == y || std::abs(x - y) <= tolerance * (1 + std::abs(x));
  });
}

}  // namespace

Positions::Positions(const DecoderImport& import, int64_t capacity) {
  // In the second, a token axis is two shorter and a key axis one.
  Module whole = import(0, capacity), shorter = import(1, capacity - 2);
  Function& text = whole.entries.front();
  stored_lookups_ = stored_lookups(shorter.entries.front());
  const auto others = constant_uses(shorter.entries.front(), stored_lookups_);
  ConstantFinder constants, other_constants;
  std::unordered_map<Value, std::shared_ptr<const Table>> made;
  const auto uses = constant_uses(text, stored_lookups_);
  const Builder builder(text.body());
  for (const auto& [key, use] : uses) {
    const auto other = others.find(key);
    const Value value = use.value();
    if (other == others.end() || other->second.value().rank() != value.rank()) continue;
    const Shape& shape = other->second.value().shape();
    const int64_t axis = std::ranges::mismatch(shape, value.shape()).in1 - shape.begin();
    if (axis == value.rank()) {
      require(same_weight(constants.find(value), other_constants.find(other->second.value())),
              "{} depends on the length of the whole text", describe(*use.op));
    } else if (shape[axis] == capacity - 2 &&
               std::equal(shape.begin() + axis + 1, shape.end(), &value.shape()[axis] + 1)) {
      auto& table = made[value];
      if (!table) table = std::make_shared<Table>(make_table(value, axis, token_input(text).dim(0), constants));
      tables_[key] = table;
    }
  }
}

Positions::Table Positions::make_table(Value whole, int64_t axis, int64_t batch, ConstantFinder& constants) {
  Table table{.axis = axis, .weight = as_rows(whole, axis, constants)};
  table.rows = read_weight(table.weight);
  const int64_t length = table.rows.dim(0), row_bytes = table.rows.bytes() / length;
  table.shared_by_batch =
      axis > 0 && whole.dim(0) == batch && std::ranges::all_of(int_range(0, length), [&](int64_t i) {
        return repeats(table.rows.data() + i * row_bytes, row_bytes, batch);
      });
  if (table.shared_by_batch) table.weight = as_rows(slice(whole, 0, 0, 1), axis, constants);
  if (repeats(table.rows.data(), table.rows.bytes(), length)) table.weight = nullptr;
  return table;
}

void Positions::look_up_at_run_time(Function& step, int64_t past, int64_t tokens) {
  const auto uses = constant_uses(step, stored_lookups_);
  const int64_t batch = token_input(step).dim(0);
  const bool by_row = tokens == 1 && batch > 1;
  const Value position = step.add_input("position", {DType::I64, tokens == 1 ? Shape{batch} : Shape{}});
  ConstantFinder constants;
  std::unordered_set<Value> checked;
  for (const auto& [key, use] : uses) {
    if (!tables_.contains(key)) continue;
    const Table& table = *tables_[key];
    const Value baked = use.value();
    Builder builder(*use.op);
    const int64_t width = table.rows.dim(1);
    const bool fits =
        table.axis < baked.rank() && baked.dim(table.axis) == tokens && baked.elements() == tokens * width;
    if (!fits || (checked.insert(baked).second && !same_values(read_weight(as_rows(baked, table.axis, constants)),
                                                               table.rows.view({tokens, width}, past * width))))
      fail("{} treats a token after a past of {} otherwise than in a whole text", describe(*use.op), past);
    if (!table.weight) continue;

    const Value indices = tokens == 1 ? position : position + iota(position, tokens);
    const Value rows = gather(builder.constant(table.weight), indices, 0);
    Shape shape = baked.shape();
    if (table.shared_by_batch) shape[0] = 1;
    if (!by_row) {
      const Ints order = axis_first(table.axis, baked.rank());
      const Value found = transpose(reshape(rows, permuted(shape, order)), inverse_permutation(order));
      use.op->set_operand(use.index, broadcast(found, baked.shape()));
      continue;
    }
    const Value result = use.op->result();
    const bool broadcasts = use.op->has(OpDef::kElementwise) || use.op->is(ops::rotary);
    if (broadcasts) shape = padded_to_rank(shape, result.rank());
    if (shape[0] != 1 || result.dim(0) != batch || !(broadcasts || table.shared_by_batch))
      fail("{} cannot take a position for each row of a batch; compile for a batch of 1", describe(*use.op));
    shape[0] = batch;
    use.op->set_operand(use.index, reshape(rows, shape));
  }
}

void check_table_lookups(const Function& function) {
  ConstantFinder constants;
  const int64_t most = kWidestLookup * token_input(function).elements();
  for (const Op* op : function.body().ops()) {
    const bool is_lookup = (op->is(ops::gather, ops::gather_elements)) && op->operand(1).elements() <= most;
    const Weight indices = is_lookup ? constants.find(op->operand(1)) : nullptr;
    if (!indices || indices->type.elements() == 0) continue;
    const int64_t rows = op->operand(0).dim(op->attrs[attr::axis]);
    require(std::ranges::max(read_weight(indices).ints()) < rows, "{} has only {} positions", describe(*op), rows);
  }
}

}  // namespace tessel
