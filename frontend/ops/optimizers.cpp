// One step of an optimiser. The inputs are the rate and the step, then all tensors, all gradients and each kind of
// state.

#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

struct Step {
  Value rate, count, x, gradient;
  Values state;
};

/// The new tensor, then the new state.
using Update = Values (*)(Node&, const Step&);

Values momentum(Node& n, const Step& s) {
  const Value share = where(apply(ops::greater, s.count, 0), scalar_like(s.x, n.real("beta")), scalar_like(s.x, 1));
  const Value velocity = s.state[0] * n.real("alpha") + s.gradient * share;
  const bool nesterov = n.choice("mode", {"standard", "nesterov"}) == "nesterov";
  return {s.x - s.rate * (nesterov ? s.gradient + velocity * n.real("alpha") : velocity), velocity};
}

Value normalized(Node& n, Value direction, Value squares) {
  return direction / (emit(ops::sqrt, {squares}) + n.real("epsilon", 1e-6));
}

Values adagrad(Node& n, const Step& s) {
  const Value squares = s.state[0] + s.gradient * s.gradient;
  return {s.x - s.rate / (s.count * n.real("decay_factor", 0) + 1) * normalized(n, s.gradient, squares), squares};
}

Values adam(Node& n, const Step& s) {
  const double alpha = n.real("alpha", 0.9F), beta = n.real("beta", 0.999F);
  const Value mean = s.state[0] * alpha + s.gradient * (1 - alpha);
  const Value squares = s.state[1] * beta + s.gradient * s.gradient * (1 - beta);
  const auto filled_share = [&](double decay) { return 1 - emit(ops::pow, {scalar_like(s.x, decay), s.count}); };
  const Value corrected = s.rate * emit(ops::sqrt, {filled_share(beta)}) / filled_share(alpha);
  const Value x = s.x - where(apply(ops::greater, s.count, 0), corrected, s.rate) * normalized(n, mean, squares);
  return {x * (1 - n.real("norm_coefficient_post", 0)), mean, squares};
}

Values optimize(Node& n, int64_t states, Update update) {
  const int64_t tensors = (std::ssize(n.items()) - 2) / (2 + states);
  Values results(tensors * (1 + states));
  for (int64_t i = 0; i < tensors; ++i) {
    const auto part = [&](int64_t kind) { return n.input(2 + kind * tensors + i); };
    const Value x = part(0);
    Step step{cast(n.input(0), x.dtype()), cast(n.input(1), x.dtype()), x, part(1) + x * n.real("norm_coefficient", 0)};
    for (int64_t kind = 0; kind < states; ++kind) step.state.push_back(part(2 + kind));
    const Values updated = update(n, step);
    for (int64_t kind = 0; kind <= states; ++kind) results[kind * tensors + i] = updated[kind];
  }
  return results;
}

}  // namespace

Converters optimizer_converters() {
  return {
      {"ai.onnx.preview.training.Adagrad", [](Node& n) { return optimize(n, 1, adagrad); }},
      {"ai.onnx.preview.training.Adam", [](Node& n) { return optimize(n, 2, adam); }},
      {"ai.onnx.preview.training.Momentum", [](Node& n) { return optimize(n, 1, momentum); }},
  };
}

}  // namespace tessel::frontend
