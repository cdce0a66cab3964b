#include "runtime/core/narrow_floats.h"

#include <algorithm>

#include "runtime/core/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/core/narrow_floats.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tessel::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class From, class To>
void resize(const From* source, To* target, int64_t count) {
  const hn::ScalableTag<float> floats;
  const hn::Rebind<From, decltype(floats)> from;
  const hn::Rebind<To, decltype(floats)> to;
  const auto resized = [&](auto values) HWY_ATTR {
    if constexpr (sizeof(To) > sizeof(From))
      return hn::PromoteTo(to, values);
    else
      return hn::DemoteTo(to, values);
  };
  const int64_t lanes = hn::Lanes(floats);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::StoreU(resized(hn::LoadU(from, source + i)), to, target + i);
  if (i < count) hn::StoreN(resized(hn::LoadN(from, source + i, count - i)), to, target + i, count - i);
}

/// Rounds one group to magnitudes of `bits` bits under its largest exponent. As in TTNN's packing, the bits that
/// aligning shifts out play no part in rounding, subnormals vanish, and a magnitude that overflows saturates.
HWY_INLINE void round_group(const float* source, hwy::bfloat16_t* target, int bits) {
  const hn::CappedTag<float, kBlockFloatGroup> floats;
  const hn::RebindToSigned<decltype(floats)> ints;
  const hn::Rebind<hwy::bfloat16_t, decltype(floats)> halves;
  const auto all = [&](int value) HWY_ATTR { return hn::Set(ints, value); };
  const auto exponent_of = [&](auto x) HWY_ATTR { return hn::ShiftRight<23>(hn::BitCast(ints, x)) & all(0xff); };
  const int64_t lanes = hn::Lanes(floats);

  auto shared = all(0);
  for (int64_t i = 0; i < kBlockFloatGroup; i += lanes)
    shared = hn::Max(shared, exponent_of(hn::LoadU(floats, source + i)));
  shared = hn::MaxOfLanes(ints, shared);
  const auto scale = hn::BitCast(floats, hn::ShiftLeft<23>(shared));

  const int dropped = 24 - bits;
  for (int64_t i = 0; i < kBlockFloatGroup; i += lanes) {
    const auto x = hn::LoadU(floats, source + i);
    const auto exponent = exponent_of(x);
    const auto significand = (hn::BitCast(ints, x) & all(0x7fffff)) | all(0x800000);
    const auto aligned = hn::IfThenZeroElse(exponent == all(0), significand >> hn::Min(shared - exponent, all(31)));
    const auto nudge = all((1 << (dropped - 1)) - 1) + (hn::ShiftRightSame(aligned, dropped) & all(1));
    const auto magnitude = hn::Min(hn::ShiftRightSame(aligned + nudge, dropped), all((1 << bits) - 1));
    const auto fraction = hn::ConvertTo(floats, magnitude) * hn::Set(floats, 2.0f / (1 << bits));
    const auto rounded = hn::IfThenZeroElse(fraction == hn::Zero(floats), hn::CopySign(fraction * scale, x));
    hn::StoreU(hn::DemoteTo(halves, hn::IfThenElse(hn::IsNaN(x), x, rounded)), halves, target + i);
  }
}

void round_groups(const float* source, hwy::bfloat16_t* target, int64_t count, int bits) {
  int64_t i = 0;
  for (; i + kBlockFloatGroup <= count; i += kBlockFloatGroup) round_group(source + i, target + i, bits);
  if (i == count) return;
  float padded[kBlockFloatGroup] = {};
  hwy::bfloat16_t rounded[kBlockFloatGroup];
  std::copy(source + i, source + count, padded);
  round_group(padded, rounded, bits);
  std::copy_n(rounded, count - i, target + i);
}

void widen_halves(DType from, const void* source, float* target, int64_t count) {
  if (from == DType::F16) return resize(static_cast<const hwy::float16_t*>(source), target, count);
  resize(static_cast<const hwy::bfloat16_t*>(source), target, count);
}

void narrow_to_halves(const float* source, DType to, void* target, int64_t count) {
  if (to == DType::F16) return resize(source, static_cast<hwy::float16_t*>(target), count);
  if (to == DType::BF16) return resize(source, static_cast<hwy::bfloat16_t*>(target), count);
  round_groups(source, static_cast<hwy::bfloat16_t*>(target), count, to == DType::BFP8 ? 7 : 3);
}

}  // namespace
}  // namespace tessel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessel {

HWY_EXPORT(widen_halves);
HWY_EXPORT(narrow_to_halves);

void widen_floats(DType from, const void* source, float* target, int64_t count) {
  if (element_bytes(from) == 2) return HWY_DYNAMIC_DISPATCH(widen_halves)(from, source, target, count);
  const auto* codes = static_cast<const uint8_t*>(source);
  std::transform(codes, codes + count, target, [&](uint8_t code) { return decode_byte_float(from, code); });
}

void narrow_floats(const float* source, DType to, void* target, int64_t count, bool saturate) {
  if (element_bytes(to) == 2) return HWY_DYNAMIC_DISPATCH(narrow_to_halves)(source, to, target, count);
  std::transform(source, source + count, static_cast<uint8_t*>(target),
                 [&](float value) { return encode_byte_float(value, to, saturate); });
}

}  // namespace tessel
#endif
