#pragma once

// How much of a device's memory a tensor takes.

#include "runtime/device/device.h"

namespace tessel {

/// A tensor as the device stores it: a matrix whose rows are all of its axes but the last.
struct Extent {
  int64_t height = 0;
  int64_t width = 0;

  bool operator==(const Extent&) const = default;
};

/// In elements. Tiles pad each of the last two axes before the leading ones are folded in.
Extent physical_extent(const TensorType& type);

int64_t tile_bytes(DType dtype);

/// The bytes that the tensor takes in every bank of its buffer. Banks allocate in lock-step, so this holds even for
/// those that store none of it.
int64_t bank_bytes(const TensorType& type, const Device& device);

/// The bytes of all its pages, without alignment: what moves when it is read once.
int64_t stored_bytes(const TensorType& type);

}  // namespace tessel
