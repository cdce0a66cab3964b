// Attention and rotary embedding.

#include "runtime/core/convert.h"
#include "runtime/core/parallel.h"
#include "runtime/kernels/sdpa.h"
#include "runtime/kernels/strided.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

/// The attributes of an `sdpa`, without its operands.
Sdpa sdpa_of(const Attributes& attrs) {
  const auto optional = [&](const Key<int64_t>& name) {
    return attrs.has(name) ? std::optional(attrs[name]) : std::nullopt;
  };
  return {.scale = attrs[attr::scale],
          .softcap = attrs[attr::softcap],
          .band_low = optional(attr::band_low),
          .band_high = optional(attr::band_high),
          .zero_dead_rows = attrs[attr::zero_dead_rows]};
}

void check_broadcast(const TensorType* type, const Shape& shape, std::string_view role) {
  if (type && !broadcasts_to(type->shape, shape)) fail("{} {} does not broadcast to {}", role, *type, to_string(shape));
}

Types infer_sdpa(const OpCall& call, OperandTypes operands) {
  enum { kQ, kK, kV, kBias, kOutside, kKeep, kSink, kPosition };
  constexpr std::array kRoles{"q", "k", "v", "the bias", "the outside bias", "the keep mask", "the sink"};
  sdpa_of(call.attrs);
  for (int i = kQ; i <= kSink; ++i) {
    if (operands[i]) require_rank(*operands[i], 4, kRoles[i]);
    if (operands[i] && i != kKeep) require_float(*operands[i], kRoles[i]);
  }
  const TensorType &q = *operands[kQ], &k = *operands[kK], &v = *operands[kV];
  require(k.dim(0) == q.dim(0) && k.dim(3) == q.dim(3), "q {} and k {} must agree in batch and head size", q, k);
  require(q.dim(3) > 0, "the heads of q {} are empty", q);
  require(q.dim(1) == 0 || (k.dim(1) > 0 && q.dim(1) % k.dim(1) == 0), "the heads of k {} do not divide those of q {}",
          k, q);
  require(resized(k, 3, v.dim(3)).shape == v.shape, "k {} and v {} must agree in batch, heads and keys", k, v);
  for (int i = kBias; i <= kSink; ++i)
    check_broadcast(operands[i], resized(q, 3, i == kSink ? 1 : k.dim(2)).shape, kRoles[i]);
  if (const TensorType* position = operands[kPosition]) {
    require_integer(*position, "the position");
    require(position->elements() == 1 || position->elements() == q.dim(0),
            "the position must be one integer or one for each of {} batch entries, but is {}", q.dim(0), *position);
  }
  if (call.attrs[attr::concat_heads]) return {{q.dtype, {q.dim(0), 1, q.dim(2), q.dim(1) * v.dim(3)}}};
  return {resized(q, 3, v.dim(3))};
}

void run_sdpa(const OpCall& call, TensorSpan operands, TensorSpan results) {
  Sdpa sdpa = sdpa_of(call.attrs);
  sdpa.card = call.compute;
  auto operand = operands.begin();
  for (Tensor* part : {&sdpa.q, &sdpa.k, &sdpa.v, &sdpa.bias, &sdpa.outside, &sdpa.keep, &sdpa.sink, &sdpa.position})
    *part = *operand++;
  if (!call.attrs[attr::concat_heads]) return sdpa.run(results[0]);
  const Tensor heads(DType::F32, resized(sdpa.q.type(), 3, sdpa.v.dim(3)).shape);
  sdpa.run(heads);
  convert(evaluate({ops::concat_heads}, {{heads}})[0], results[0]);
}

Types infer_rotary(const OpCall&, OperandTypes operands) {
  const TensorType& x = *operands[0];
  require_float(x, "the input");
  require(x.rank() >= 1 && x.dim(-1) % 2 == 0, "the last axis of {} does not divide into pairs", x);
  for (const TensorType* table : operands.subspan(1)) {
    require_float(*table, "the table");
    check_broadcast(table, x.shape, "the table");
  }
  return {x};
}

void run_rotary(const OpCall&, TensorSpan operands, TensorSpan results) {
  const Tensor &input = operands[0], &cosines = operands[1], &sines = operands[2];
  const Strided cos_walk = Strided::broadcast(cosines.shape(), input.shape()),
                sin_walk = Strided::broadcast(sines.shape(), input.shape());
  const int64_t width = input.dim(-1), half = width / 2;
  visit_wide_float(input.dtype(), [&]<class T>() {
    parallel_for(input.elements() / width, width, [&](int64_t first, int64_t last) {
      const Tensor cos_row(input.dtype(), {width}), sin_row(input.dtype(), {width});
      for (int64_t at = first * width; at < last * width; at += width) {
        cos_walk.read(cosines.data(), sizeof(T), at, width, cos_row.data());
        sin_walk.read(sines.data(), sizeof(T), at, width, sin_row.data());
        const T *x = input.data<T>() + at, *cos = cos_row.data<T>(), *sin = sin_row.data<T>();
        T* rotated = results[0].data<T>() + at;
        for (int64_t i = 0; i < half; ++i) rotated[i] = x[i] * cos[i] - x[i + half] * sin[i];
        for (int64_t i = half; i < width; ++i) rotated[i] = x[i] * cos[i] + x[i - half] * sin[i];
      }
    });
  });
}

}  // namespace

void add_attention_ops(std::vector<OpSemantics>& all) {
  all.push_back({.op = ops::sdpa, .infer = infer_sdpa, .run = run_sdpa, .padding = &padding::kSdpa});
  all.push_back(
      {.op = ops::rotary, .infer = infer_rotary, .run = run_rotary, .padding = &padding::kFiniteIfOperandsAre});
}

}  // namespace tessel
