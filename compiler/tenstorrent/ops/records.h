#pragma once

// What a file of records needs. device_op.cpp joins their lists.

#include "compiler/tenstorrent/cost/formulas.h"
#include "compiler/tenstorrent/layout/program_configs.h"
#include "compiler/tenstorrent/lower/placer.h"
#include "compiler/tenstorrent/ops/device_op.h"
#include "compiler/tenstorrent/ops/rules.h"

namespace tessel::rules {

using enum Reach;
using Integers = DeviceOp::Integers;
using Pages = DeviceOp::Pages;
using DeviceOps = std::vector<DeviceOp>;

DeviceOps structure_ops();
DeviceOps movement_ops();
DeviceOps elementwise_ops();
DeviceOps row_ops();
DeviceOps product_ops();
DeviceOps window_ops();
DeviceOps attention_ops();
DeviceOps cache_ops();

}  // namespace tessel::rules
