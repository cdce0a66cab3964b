#pragma once

#include "runtime/program/device_hook.h"

namespace tessel {

/// Holds a device program to a card's precision, its memory plan and its tile padding. The program must outlive it.
std::unique_ptr<DeviceHook> imitate_card(const Program& program);

}  // namespace tessel
