#pragma once

// Finds the layers whose results may carry noise: errors as small as rounding, but in proportion to the neighbouring
// pixels and not to the terms of the sum. Noise turns an exact zero or a whole number into something close to it.

#include <optional>
#include <unordered_map>

#include "compiler/ir/ir.h"

namespace tessel::cpu {

/// What the ops that a value flows into could tell from noise. Each case includes those before it.
enum class Notices : uint8_t {
  Nothing,
  Zeros,     // they tell a pixel of zeros from small numbers, as a norm over its channels or a caller may
  Anything,  // they jump or have a pole: a comparison, a floor, an index, a root, a division, a huge factor
};

class NoiseReaders {
 public:
  explicit NoiseReaders(const Function& function);

  /// Whether noise in the sums of this convolution stays as small as rounding, all the way to the outputs.
  bool overlook(const Op& conv) const;

 private:
  struct Readers {
    Notices notices = Notices::Nothing;
    double gain = 1;  // the product of the constant factors up to the next layer or norm

    void add(const Readers& more);
  };

  Readers after(const Op& op) const;
  Readers through(const Op& op, size_t operand) const;

  std::optional<int64_t> images_;  // the smallest batch of any convolution
  std::unordered_map<Value, Readers> readers_;
};

}  // namespace tessel::cpu
