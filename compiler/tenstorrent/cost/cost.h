#pragma once

// How long one op takes on a device. Every figure is an estimate.

#include "compiler/tenstorrent/cost/machine.h"

namespace tessel {

struct Cost {
  double kernel_us = 0;
  double halo_us = 0;      // gathering the windows of a convolution or a pool
  double dispatch_us = 0;  // the gaps before its device programs
  double dram_bytes = 0;

  double us() const { return kernel_us + halo_us + dispatch_us; }
  Cost& operator+=(const Cost& other);
};

/// Of any op but a loop, on the device or on the host. The call need not be legal. A view is free, unless it writes.
Cost cost_of(const Machine& machine, const DeviceCall& call, bool view);

/// The products of two tiles that the call cannot do without, padding aside.
double least_products(const DeviceCall& call);

}  // namespace tessel
