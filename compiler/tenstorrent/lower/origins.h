#pragma once

#include "compiler/passes/ranges.h"

namespace tessel {

/// bf16 holds numbers up to this size to within 1/32.
inline constexpr double kOrdinary = 16;

/// Where a value comes from, as far as its precision goes.
struct Origin {
  /// No layer has rounded it: it is made from inputs, constants and integers.
  bool raw = true;
  /// It may be large and yet matter in its last digits, as class numbers, coordinates and measurements do.
  bool detailed = false;
  /// The last layer on its way from large raw values, if all of that way is linear and so keeps their offset.
  const Op* offset_layer = nullptr;
  /// The most products on a path from the inputs to it.
  int64_t depth = 0;
};

class Origins {
 public:
  Origins(const Block& block, const Ranges& ranges);

  const Origin& of(Value value) const { return origins_[value.id()]; }
  /// Whether an input's offset has come through a layer, and is the same all along each row: that is, within a channel.
  bool rows_have_offsets(Value x) const;

 private:
  const Op* offset_layer(const Op& op) const;
  bool mixes_in_detail(const Op& op) const;

  std::vector<Origin> origins_;
};

/// How large an offset a constant with this range may be. A mask is none.
double largest_offset(Interval constant);

/// Whether the op reads rows of a stored table, which are the first activations of a text model.
bool looks_up_embedding(const Op& op);

}  // namespace tessel
