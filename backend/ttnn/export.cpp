#include "backend/ttnn/export.h"

#include <ranges>

#include "backend/output_file.h"
#include "backend/ttnn/authorship.h"
#include "backend/ttnn/entry_source.h"
#include "backend/ttnn/python_text.h"
#include "backend/ttnn/soundness.h"
#include "runtime/core/error.h"
#include "runtime/device/device.h"

namespace tessel {
namespace {

using namespace python;

constexpr int64_t kWeightAlignment = 64;

constexpr std::string_view kSupport =
#include "ttnn_support.inc"
    ;

constexpr std::string_view kPreamble =
    R"py("""A model that Tessel has compiled for TTNN. Its own code follows the line "The model".

    model = load(ttnn.open_device(device_id=0))
    outputs = model.forward({"name": array, ...})

It also runs as a script; see --help.
"""

import argparse
import ast
import contextlib
import functools
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import ml_dtypes  # TTNN depends on it
import numpy as np
import torch
import ttnn

)py";

/// The files of python/ as one, which the preamble's imports serve.
std::string support_source() {
  std::string text;
  for (const auto range : kSupport | std::views::split('\n')) {
    const std::string_view line(range.begin(), range.end());
    if (line.starts_with("import ") || line.starts_with("from ") || (line.empty() && text.ends_with("\n\n\n")))
      continue;
    text += fmt::format("{}{}\n", line.starts_with("# ==") ? "\n\n" : "", line);
  }
  return text;
}

std::string spec(const TensorType& type) {
  const std::string host = fmt::format("{}, {}", numpy_dtype(type.dtype), literal(type.shape));
  if (!type.layout.on_device()) return fmt::format("Spec({})", host);
  return fmt::format("Spec({}, ({}, {}, {}){})", host, ttnn_dtype(type.dtype), ttnn_layout(type.layout.page),
                     memory_config(type.layout),
                     type.padding.number == 0 ? "" : ", padding=" + literal(type.padding.number));
}

/// Of each weight in weights.bin, and then of its end.
Ints weight_offsets(const Program& program) {
  Ints offsets{0};
  for (const WeightInfo& weight : program.weights)
    offsets.push_back(round_up(offsets.back() + weight.data.bytes(), kWeightAlignment));
  offsets.back() = std::max(offsets.back(), kWeightAlignment);  // NumPy cannot map an empty file
  return offsets;
}

std::string model_source(const Program& program, const Ints& offsets) {
  const Device device = parse_device(program.device);
  std::string text =
      fmt::format("\n# == The model ==\n\nDEVICE = json.loads({})\n\n# Offsets into weights.bin.\nWEIGHTS = [\n",
                  string_literal(to_json(device)));
  for (size_t i = 0; const WeightInfo& weight : program.weights) {
    text += fmt::format("    ({}, {}),  # w[{}] {}\n", offsets[i], spec(weight.type), i, string_literal(weight.name));
    ++i;
  }
  text += fmt::format("]\nWEIGHTS_BYTES = {}\n\nSTATE = {{", offsets.back());
  for (const State& state : program.states)
    text += fmt::format("\n    {}: {},", string_literal(state.name), spec(state.type));
  text += program.states.empty() ? "}\nENTRIES = {}\n" : "\n}\nENTRIES = {}\n";
  for (size_t i = 0; i < program.entries.size(); ++i)
    text += entry_source(program.entries[i], device, program.entries.size() == 1 ? "" : fmt::format("_{}", i));
  return text + R"py(

PROGRAM = Program(DEVICE, Path(__file__).with_name("weights.bin"), WEIGHTS_BYTES, WEIGHTS, STATE, ENTRIES)


def load(device, trace=False):
    """Places the weights on an open device. With `trace`, `forward` replays recorded commands."""
    return Model(PROGRAM, device, trace)


if __name__ == "__main__":
    sys.exit(main(PROGRAM))
)py";
}

}  // namespace

void export_ttnn(const Program& program, const std::string& folder) {
  require(!program.device.empty(), "it was compiled for the CPU; compile the model for a card, such as --target n150");
  require_sound_on_kernels(program);
  const Ints offsets = weight_offsets(program);
  const std::string source = with_checksum(std::string(kPreamble) + support_source() + model_source(program, offsets));

  const std::string module_path = folder + "/model.py", weights_path = folder + "/weights.bin";
  require_replaceable(module_path, weights_path);
  make_folder(folder);
  OutputFile weights(weights_path, offsets.back());
  OutputFile module(module_path, std::ssize(source));
  module.write(0, source);
  for (size_t i = 0; const WeightInfo& weight : program.weights)
    weights.write(offsets[i++], {weight.data.data<char>(), static_cast<size_t>(weight.data.bytes())});
  weights.commit();
  module.commit();
}

}  // namespace tessel
