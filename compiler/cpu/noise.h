#pragma once

// Finds the layers whose results may carry noise: errors as small as rounding, but in proportion to the neighbouring
// pixels and not to the terms of the sum. Noise turns an exact zero or a whole number into something close to it.

#include <unordered_map>

#include "compiler/ir/ir.h"

namespace tessel::cpu {

/// What the ops that a value flows into could tell from noise. Each case includes those before it.
enum class Notices : uint8_t {
  Nothing,
  Zeros,     // they magnify what should be a pixel of zeros, as a norm over its channels does
  Anything,  // they jump or have a pole: a comparison, a floor, an index, a root, a division
};

class NoiseReaders {
 public:
  explicit NoiseReaders(const Function& function);

  /// Whether noise in the sums of this convolution stays as small as rounding, all the way to the outputs.
  bool overlook(const Op& conv) const;

 private:
  Notices after(const Op& op) const;
  Notices through(const Op& op, size_t operand) const;

  std::unordered_map<Value, Notices> notices_;
};

}  // namespace tessel::cpu
