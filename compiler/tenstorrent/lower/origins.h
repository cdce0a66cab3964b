#pragma once

#include "compiler/passes/ranges.h"

namespace tessel {

/// bf16 holds numbers up to this size to within 1/32.
inline constexpr double kOrdinary = 16;

/// The host takes this many products in a row from the inputs on, whatever their gain: only there is nothing lost yet.
inline constexpr int64_t kShallow = 2;

/// Where a value comes from, as far as its precision goes.
struct Origin {
  /// No layer has rounded it: it is made from inputs, constants and integers.
  bool raw = true;
  /// It may be large and yet matter in its last digits, as class numbers, coordinates and measurements do.
  bool detailed = false;
  /// The last layer on its way from large raw values, if that way is short and keeps their offset.
  const Op* offset_layer = nullptr;
  /// The most products on a path from the inputs to it.
  int64_t depth = 0;
};

class Origins {
 public:
  Origins(const Block& block, const Ranges& ranges);

  const Origin& of(Value value) const { return origins_[value.id()]; }
  /// Whether an input's offset has come through a layer, and is the same all along that axis: that is, within a
  /// channel.
  bool has_offsets_along(Value x, int64_t axis) const;

 private:
  const Op* offset_layer(const Op& op) const;
  bool mixes_in_detail(const Op& op) const;

  std::vector<Origin> origins_;
};

/// How large an offset a constant with this range may be. A mask is none.
double largest_offset(Interval constant);

/// An offset then shows at the image's edge, so the model cannot be meant to ignore one.
bool pads_with_zeros(const Op& layer);

/// Whether the op reads rows of a stored table, which are the first activations of a text model.
bool looks_up_embedding(const Op& op);

}  // namespace tessel
