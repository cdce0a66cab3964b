#pragma once

// What a program holds, for people and for tools. Everything comes from the program alone.

#include "runtime/program/program.h"

namespace tessel {

/// A few lines for each entry: its interface, attention blocks, host ops, use of L1 and estimate.
std::string summarize(const Program& program);

/// One line for each instruction.
std::string list_instructions(const Program& program);

/// docs/commands.md describes the fields.
std::string report_json(const Program& program);

/// One page that needs no other file.
std::string report_html(const Program& program);

/// In order, with the body of each loop after the loop.
std::vector<const Instruction*> all_instructions(const Sequence& code);

/// Whether it reads or writes a tensor on the device.
bool runs_on_device(const Instruction& op, const Entry& entry);

}  // namespace tessel
