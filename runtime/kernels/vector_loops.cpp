// The elementwise formulas on f32, compiled once for each instruction set.

#include <cmath>

#include "runtime/kernels/formula.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels/vector_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// Must follow highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace tessel::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using enum formula_table::Trait;

constexpr hn::ScalableTag<float> kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);

struct Truths {
  hn::Mask<hn::ScalableTag<float>> lanes;
};

/// A vector that mixes with plain numbers in a formula.
struct Floats {
  HWY_INLINE Floats(hn::Vec<hn::ScalableTag<float>> values) : lanes(values) {}
  HWY_INLINE Floats(double value) : lanes(hn::Set(kTag, static_cast<float>(value))) {}
  HWY_INLINE explicit Floats(Truths truths) : lanes(hn::IfThenElseZero(truths.lanes, hn::Set(kTag, 1))) {}

  hn::Vec<hn::ScalableTag<float>> lanes;
};

HWY_INLINE Floats operator-(Floats x) { return hn::Neg(x.lanes); }
HWY_INLINE Floats operator+(Floats x, Floats y) { return x.lanes + y.lanes; }
HWY_INLINE Floats operator-(Floats x, Floats y) { return x.lanes - y.lanes; }
HWY_INLINE Floats operator*(Floats x, Floats y) { return x.lanes * y.lanes; }
HWY_INLINE Floats operator/(Floats x, Floats y) { return x.lanes / y.lanes; }
HWY_INLINE Truths operator==(Floats x, Floats y) { return {x.lanes == y.lanes}; }
HWY_INLINE Truths operator!=(Floats x, Floats y) { return {hn::Not(x.lanes == y.lanes)}; }
HWY_INLINE Truths operator<(Floats x, Floats y) { return {x.lanes < y.lanes}; }
HWY_INLINE Truths operator<=(Floats x, Floats y) { return {x.lanes <= y.lanes}; }
HWY_INLINE Truths operator>(Floats x, Floats y) { return y < x; }
HWY_INLINE Truths operator>=(Floats x, Floats y) { return y <= x; }
HWY_INLINE Truths operator&(Truths a, Truths b) { return {hn::And(a.lanes, b.lanes)}; }
HWY_INLINE Truths operator|(Truths a, Truths b) { return {hn::Or(a.lanes, b.lanes)}; }
HWY_INLINE Truths operator^(Truths a, Truths b) { return {hn::Xor(a.lanes, b.lanes)}; }

HWY_INLINE bool all(Truths truths) { return hn::AllTrue(kTag, truths.lanes); }
HWY_INLINE Floats select(Truths truths, Floats a, Floats b) { return hn::IfThenElse(truths.lanes, a.lanes, b.lanes); }
HWY_INLINE Floats max(Floats x, Floats y) { return select((x > y) | (x != x), x, y); }
HWY_INLINE Floats min(Floats x, Floats y) { return select((x < y) | (x != x), x, y); }
HWY_INLINE Floats divide(Floats x, Floats y) { return x / y; }
HWY_INLINE Floats abs(Floats x) { return hn::Abs(x.lanes); }
HWY_INLINE Floats floor(Floats x) { return hn::Floor(x.lanes); }
HWY_INLINE Floats ceil(Floats x) { return hn::Ceil(x.lanes); }
HWY_INLINE Floats rint(Floats x) { return hn::Round(x.lanes); }
HWY_INLINE Floats sqrt(Floats x) { return hn::Sqrt(x.lanes); }

/// The C library's function, a lane at a time: for what models seldom use.
template <class Function, class... Operands>
HWY_NOINLINE Floats by_lane(Function function, const Operands&... operands) {
  float results[kLanes];
  for (int64_t i = 0; i < kLanes; ++i) results[i] = function(hn::ExtractLane(operands.lanes, i)...);
  return hn::LoadU(kTag, results);
}

HWY_INLINE Floats tan(Floats x) { return by_lane(tanf, x); }
HWY_INLINE Floats asin(Floats x) { return by_lane(asinf, x); }
HWY_INLINE Floats acos(Floats x) { return by_lane(acosf, x); }
HWY_INLINE Floats atan(Floats x) { return by_lane(atanf, x); }
HWY_INLINE Floats sinh(Floats x) { return by_lane(sinhf, x); }
HWY_INLINE Floats cosh(Floats x) { return by_lane(coshf, x); }
HWY_INLINE Floats asinh(Floats x) { return by_lane(asinhf, x); }
HWY_INLINE Floats acosh(Floats x) { return by_lane(acoshf, x); }
HWY_INLINE Floats atanh(Floats x) { return by_lane(atanhf, x); }
HWY_INLINE Floats fmod(Floats x, Floats y) { return by_lane(fmodf, x, y); }
HWY_INLINE Floats pow(Floats x, Floats y) { return all(y == 2) ? x * x : by_lane(powf, x, y); }

/// Highway's functions hold only within a range; the C library answers for the lanes outside it.
HWY_INLINE Floats within(Truths valid, Floats fast, float (*function)(float), Floats x) {
  return all(valid) ? fast : select(valid, fast, by_lane(function, x));
}

HWY_INLINE Floats log(Floats x) { return within((x > 0) & (x < INFINITY), hn::Log(kTag, x.lanes), logf, x); }
HWY_INLINE Floats log1p(Floats x) { return within((x >= 0) & (x < INFINITY), hn::Log1p(kTag, x.lanes), log1pf, x); }
HWY_INLINE Floats sin(Floats x) { return within(abs(x) < 39000, hn::Sin(kTag, x.lanes), sinf, x); }
HWY_INLINE Floats cos(Floats x) { return within(abs(x) < 39000, hn::Cos(kTag, x.lanes), cosf, x); }
HWY_INLINE Floats exp(Floats x) { return select(x < 100, hn::Exp(kTag, x.lanes), x + INFINITY); }
HWY_INLINE Floats tanh(Floats x) { return select(x != x, x, hn::Tanh(kTag, x.lanes)); }

/// The highest power's coefficient comes first.
HWY_INLINE Floats polynomial(Floats x, Floats sum, auto... coefficients) {
  ((sum = hn::MulAdd(sum.lanes, x.lanes, hn::Set(kTag, coefficients))), ...);
  return sum;
}

/// Least-squares fits: of erf(x) / x below 1, and of log(1 - erf(x)) from 1 to 4, where erf rounds to 1.
HWY_INLINE Floats erf(Floats x) {
  const Floats ratio = polynomial(x * x, 7.93342244e-05f, -0.000803482799f, 0.00519121661f, -0.0268553987f,
                                  0.112836257f, -0.376126299f, 1.12837917f);
  const Floats log_rest = polynomial(min(abs(x), 4) - 1, 0.000185600783f, -0.00182636895f, 0.00989130473f,
                                     -0.0415010061f, -0.84311824f, -2.63896683f, -1.84960552f);
  return select(abs(x) >= 1, hn::CopySign((1 - exp(log_rest)).lanes, x.lanes), x * ratio);
}

HWY_INLINE Floats load(const void* values, int64_t first, int64_t count) {
  const float* from = static_cast<const float*>(values) + first;
  return HWY_LIKELY(count >= kLanes) ? hn::LoadU(kTag, from) : hn::LoadN(kTag, from, count);
}

template <int kOperands, class Body>
HWY_FLATTEN void run(const void* x, const void* y, const void* z, void* result, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const int64_t left = count - i;
    const Floats value(
        Body{}(load(x, i, left), kOperands > 1 ? load(y, i, left) : 0.0, kOperands > 2 ? load(z, i, left) : 0.0));
    if (HWY_LIKELY(left >= kLanes))
      hn::StoreU(value.lanes, kTag, static_cast<float*>(result) + i);
    else
      hn::StoreN(value.lanes, kTag, static_cast<float*>(result) + i, left);
  }
}

template <int kOperands, unsigned kTraits, class Body>
constexpr Loop loop_of(Body) {
  if constexpr (kTraits & kFloats) return run<kOperands, Body>;
  return nullptr;
}

const Loop* loops() {
  static constexpr Loop kLoops[] = {
#define ROW(name, onnx, ttnn, operands, traits, ...)                                     \
  loop_of<operands, traits>([](auto x, [[maybe_unused]] auto y, [[maybe_unused]] auto z) \
                                HWY_ATTR { return __VA_ARGS__; }),
#include "runtime/ops/elementwise_table.h"
#undef ROW
  };
  return kLoops;
}

}  // namespace
}  // namespace tessel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessel {

HWY_EXPORT(loops);
const Loop* f32_loops() { return HWY_DYNAMIC_DISPATCH(loops)(); }

}  // namespace tessel
#endif
