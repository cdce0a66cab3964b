// Branches are resolved and loops unrolled, so that later stages see one straight block.

#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

/// Chooses at run time between results that have both been computed.
Items selected(Node& n, Value condition, const Items& if_true, const Items& if_false) {
  Values results;
  for (size_t i = 0; i < std::min(if_true.size(), if_false.size()); ++i) {
    const Value a = if_true[i].tensor, b = if_false[i].tensor;
    if (!a || !b || a.type() != b.type()) n.constant(condition);  // fails, and says what to bind
    results.push_back(where(reshape(condition, {}), a, b));
  }
  return results;
}

bool holds(Node& n, Value condition) { return n.constant(reshape(condition, {})).ints().front() != 0; }

Items convert_if(Node& n) {
  const Value condition = n.input();
  if (n.is_constant(condition)) return n.run(holds(n, condition) ? "then_branch" : "else_branch", {});
  try {
    return selected(n, condition, n.run("then_branch", {}), n.run("else_branch", {}));
  } catch (const Error&) {
    // Shapes often fit only one branch, as in a merged decoder. The cure is to bind the condition, which this says.
    n.constant(condition);
    throw;
  }
}

/// Runs a body whose results are the next state, followed by one slice for each of `rows`.
void step(Node& n, const Items& arguments, Items& state, std::vector<Values>& rows) {
  Items results = n.run("body", arguments);
  require(results.size() >= state.size(), "its body has too few outputs");
  Items slices;
  slices.assign(results.begin() + std::ssize(state), results.end());
  rows.resize(slices.size());
  const Values tensors = slices.tensors();
  for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(tensors[i]);
  results.resize(state.size());
  state = std::move(results);
}

Items joined(Items first, const Items& second) {
  first.append_range(second);
  return first;
}

Items loop(Node& n) {
  require(n.items().size() >= 2, "it needs at least two inputs");
  const int64_t limit = n.optional(0) ? n.constant_integer(0) : INT64_MAX;
  const bool conditional = static_cast<bool>(n.optional(1));
  Items state;  // the condition, then the carried values
  state.assign(n.items().begin() + 1, n.items().end());
  if (!conditional) state[0].tensor = n.builder().scalar(DType::Bool, 1);
  const auto arguments = [&](int64_t trip) { return joined(n.builder().scalar(DType::I64, trip), state); };

  std::vector<Values> rows;
  const bool has_rows = n.output_count() >= state.size();
  int64_t trips = 0;
  for (; trips < limit; unrolled(++trips)) {
    const Value condition = Items(state[0]).tensors().front();
    // With a bounded count and no stacked outputs, a run-time condition only decides whether a trip counts.
    const bool predicated = conditional && !n.is_constant(condition) && limit <= kMaxUnroll && !has_rows;
    if (conditional && !predicated && !holds(n, condition)) break;
    const Items before = state;
    step(n, arguments(trips), state, rows);
    if (n.optional(0) && (!conditional || state[0].tensor == condition)) unrolled(limit);  // nothing will stop it early
    if (predicated) state = selected(n, condition, state, before);
  }
  if (Items unused = state; trips == 0 && has_rows) step(n, arguments(0), unused, rows);  // for the shapes alone
  state.erase(state.begin());
  for (const Values& row : rows) state.push_back({slice(stack(row, 0), 0, 0, trips)});
  return state;
}

Items scan_once(Node& n, const Values& inputs) {
  const int64_t scanned = n.count("num_scan_inputs"), carried = std::ssize(inputs) - scanned;
  require(carried >= 0, "it has fewer inputs than num_scan_inputs");
  const auto entry = [&](std::string_view list, size_t index) {
    const Ints values = n.ints(list, Ints());
    return index < values.size() ? values[index] : 0;
  };
  Values sources;
  for (int64_t i = 0; i < scanned; ++i) {
    const Value source = move_axis(inputs[carried + i], entry("scan_input_axes", i), 0);
    sources.push_back(entry("scan_input_directions", i) || entry("directions", i) ? reverse(source, 0) : source);
  }

  const int64_t trips = unrolled(sources.front().dim(0));
  const Items initial = Values(inputs.begin(), inputs.begin() + carried);
  Items state = initial;
  std::vector<Values> rows;
  for (int64_t trip = 0; trip < std::max<int64_t>(trips, 1); ++trip) {  // with no trips, once for the shapes alone
    Items arguments = state;
    for (Value source : sources) arguments.push_back({pick(pad(source, 0, 0, trips == 0), 0, trip)});
    step(n, arguments, state, rows);
  }
  if (trips == 0) state = initial;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Value row = slice(stack(rows[i], 0), 0, 0, trips);
    state.push_back(
        {move_axis(entry("scan_output_directions", i) ? reverse(row, 0) : row, 0, entry("scan_output_axes", i))});
  }
  return state;
}

/// In opset 8 every input and output has a batch axis first.
Items scan(Node& n) {
  if (n.opset() >= 9) return scan_once(n, n.inputs());
  require(!n.optional(0), "sequence_lens is not supported");
  std::vector<Values> columns;
  for (int64_t b = 0; b < unrolled(n.input(1).dim(0)); ++b) {
    Values inputs;
    for (size_t i = 1; i < n.items().size(); ++i) inputs.push_back(pick(n.input(i), 0, b));
    const Values results = scan_once(n, inputs).tensors();
    columns.resize(results.size());
    for (size_t i = 0; i < results.size(); ++i) columns[i].push_back(results[i]);
  }
  Items outputs;
  for (const Values& column : columns) outputs.push_back({stack(column, 0)});
  return outputs;
}

}  // namespace

Converters control_flow_converters() { return {{"If", convert_if}, {"Loop", loop}, {"Scan", scan}}; }

}  // namespace tessel::frontend
