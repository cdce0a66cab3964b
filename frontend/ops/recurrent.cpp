// Recurrences, unrolled over their static length.

#include "frontend/ops/activations.h"
#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

/// The node's activations for one direction. Their parameters are listed for just those that have one.
std::vector<Activation> activations(Node& n, int64_t direction, const std::vector<std::string>& defaults) {
  const std::vector<std::string> names = n.texts("activations");
  const std::vector<double> alphas = n.reals("activation_alpha"), betas = n.reals("activation_beta");
  auto alpha = alphas.begin(), beta = betas.begin();
  std::vector<Activation> all;
  for (size_t i = 0; i < (direction + 1) * defaults.size(); ++i) {
    Activation& function = all.emplace_back(activation(i < names.size() ? names[i] : defaults[i % defaults.size()]));
    if (!function.alpha.attribute.empty() && alpha != alphas.end()) function.alpha.value = *alpha++;
    if (!function.beta.attribute.empty() && beta != betas.end()) function.beta.value = *beta++;
  }
  return {all.end() - std::ssize(defaults), all.end()};
}

/// One direction of a layer. `recurrent` is `[hidden, gates*hidden]`.
struct Cell {
  int64_t hidden;
  Value recurrent, recurrent_bias, peepholes;
  std::vector<Activation> functions;
  double clip;

  Value f(size_t index, Value x) const { return functions[index](clip > 0 ? clamp(x, -clip, clip) : x); }

  Value gate(Value all, int64_t index, int64_t count = 1) const {
    return slice(all, -1, index * hidden, count * hidden);
  }
  /// The share of the state `h` in some of the gates.
  Value feedback(Value h, int64_t index, int64_t count = 1) const {
    return plus(matmul(h, gate(recurrent, index, count)),
                recurrent_bias ? gate(recurrent_bias, index, count) : Value());
  }
};

/// Each step takes the input's share of the gates and the state, whose first part is the output.
using Step = Values (*)(Node&, const Cell&, Value x, const Values& state);

Values rnn_step(Node&, const Cell& cell, Value x, const Values& state) {
  return {cell.f(0, x + cell.feedback(state[0], 0))};
}

Values gru_step(Node& n, const Cell& cell, Value x, const Values& state) {
  const Value h = state[0], gates = cell.f(0, cell.gate(x, 0, 2) + cell.feedback(h, 0, 2));
  const Value update = cell.gate(gates, 0), reset = cell.gate(gates, 1);
  const Value memory = n.flag("linear_before_reset") ? reset * cell.feedback(h, 2) : cell.feedback(reset * h, 2);
  return {(1 - update) * cell.f(1, cell.gate(x, 2) + memory) + update * h};
}

Values lstm_step(Node& n, const Cell& cell, Value x, const Values& state) {
  const Value gates = x + cell.feedback(state[0], 0, 4);
  const auto open = [&](int64_t index, Value c) {
    return cell.f(0, plus(cell.gate(gates, index), cell.peepholes ? cell.gate(cell.peepholes, index) * c : Value()));
  };
  const Value input = open(0, state[1]), forget = n.flag("input_forget") ? 1 - input : open(2, state[1]);
  const Value c = forget * state[1] + input * cell.f(1, cell.gate(gates, 3));
  return {open(1, c) * cell.functions[2](c), c};
}

struct Layer {
  Step step;
  size_t states;
  std::vector<std::string> activations;
};

/// All outputs of one direction, then its final state. `x` is `[T,B,I]`.
Values run_direction(Node& n, const Layer& layer, Value x, int64_t direction, bool backward) {
  const auto own = [&](size_t input) { return n.optional(input) ? pick(n.input(input), 0, direction) : Value(); };
  const Value weight = swap_axes(pick(n.input(1), 0, direction), 0, 1),
              recurrent = swap_axes(pick(n.input(2), 0, direction), 0, 1);
  const Values biases = own(3) ? split(own(3), 0, {weight.dim(1), weight.dim(1)}) : Values(2);
  const Cell cell{recurrent.dim(0), recurrent, biases[1], own(7), activations(n, direction, layer.activations),
                  n.real("clip", 0)};
  const Value projected = plus(matmul(x, weight), biases[0]);

  Values state;
  for (size_t i = 5; i < 5 + layer.states; ++i) {
    state.push_back(n.optional(i) ? pick(n.input(i), n.flag("layout"), direction)
                                  : filled(x, {x.dim(1), cell.hidden}, 0));
  }
  Values outputs(unrolled(x.dim(0)));
  for (int64_t i = 0; i < x.dim(0); ++i) {
    const int64_t time = backward ? x.dim(0) - 1 - i : i;
    Values next = layer.step(n, cell, pick(projected, 0, time), state);
    outputs[time] = next[0];
    if (n.optional(4)) {
      const Value running = apply(ops::greater, unsqueeze(n.input(4), 1), time);
      outputs[time] = where(running, next[0], scalar_like(x, 0));
      for (size_t k = 0; k < next.size(); ++k) next[k] = where(running, next[k], state[k]);
    }
    state = next;
  }
  state.insert(state.begin(), outputs.empty() ? filled(x, {0, x.dim(1), cell.hidden}, 0) : stack(outputs, 0));
  return state;
}

Values run_layer(Node& n, const Layer& layer) {
  require_rank(n.input(), 3);
  const bool batch_first = n.flag("layout");
  const std::string direction = n.choice("direction", {"forward", "reverse", "bidirectional"});
  const Value x = batch_first ? swap_axes(n.input(), 0, 1) : n.input();
  Values results = run_direction(n, layer, x, 0, direction == "reverse");
  const Values second = direction == "bidirectional" ? run_direction(n, layer, x, 1, true) : Values();
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = stack(second.empty() ? Values{results[i]} : Values{results[i], second[i]}, -3);
    if (batch_first) results[i] = move_axis(results[i], -2, 0);
  }
  return results;
}

Values linear_attention(Node& n) {
  const int64_t key_heads = n.count("kv_num_heads"), query_heads = n.count("q_num_heads");
  const int64_t heads = n.integer("v_num_heads", 0) == 0 ? key_heads : n.count("v_num_heads");
  const auto per_head = [&](size_t input, int64_t count) {
    return regroup(widened(n.input(input)), 2, 3, {count, -1});
  };
  // Everything is [B,T,heads,rows,columns]; the queries that read one state are its rows.
  const Value k = unsqueeze(repeat_each(per_head(1, key_heads), 2, heads / key_heads), 3),
              v = unsqueeze(per_head(2, heads), 3);
  const Value q = regroup(repeat_each(per_head(0, query_heads), 2, heads / key_heads), 2, 3, {heads, -1});
  const std::string rule = n.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const Value decay = rule.starts_with("gated") ? unsqueeze(emit(ops::exp, {per_head(4, heads)}), 4) : Value();
  const Value rate = rule.ends_with("delta") ? regroup(widened(n.input(5)), 3, 3, {1, 1}) : Value();

  Value state = n.optional(3) ? widened(n.input(3)) : filled(k, {k.dim(0), heads, k.dim(4), v.dim(4)}, 0);
  Values states{slice(unsqueeze(state, 1), 1, 0, 0)};
  Values outputs{filled(q, {q.dim(0), 0, heads, q.dim(3), v.dim(4)}, 0)};
  for (int64_t t = 0; t < unrolled(q.dim(1)); ++t) {
    if (decay) state = state * pick(decay, 1, t);
    const Value key = pick(k, 1, t), value = pick(v, 1, t);
    state = state + swap_axes(key, 2, 3) * (rate ? pick(rate, 1, t) * (value - matmul(key, state)) : value);
    outputs.push_back(unsqueeze(matmul(pick(q, 1, t), state), 1));
    states.push_back(unsqueeze(state, 1));
  }
  const double scale = n.real("scale", 0) != 0 ? n.real("scale") : 1 / std::sqrt(k.dim(4));
  const DType state_dtype = n.input(n.optional(3) ? 3 : 0).dtype();
  return {cast(regroup(concat(outputs, 1) * scale, 2, 5, {-1}), n.input().dtype()), cast(state, state_dtype),
          cast(concat(states, 1), state_dtype)};
}

}  // namespace

Converters recurrent_converters() {
  return {
      {"GRU", [](Node& n) { return run_layer(n, {gru_step, 1, {"Sigmoid", "Tanh"}}); }},
      {"LSTM", [](Node& n) { return run_layer(n, {lstm_step, 2, {"Sigmoid", "Tanh", "Tanh"}}); }},
      {"RNN", [](Node& n) { return run_layer(n, {rnn_step, 1, {"Tanh"}}); }},
      {"LinearAttention", linear_attention},
  };
}

}  // namespace tessel::frontend
