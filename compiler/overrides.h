#pragma once

// The file of `--override`: what the user has pinned, by ONNX node.

#include "runtime/ops/op.h"

namespace tessel {

/// Any part of how an op runs. The memory config is that of its first result.
struct Pins {
  std::optional<Buffer> buffer;
  std::optional<Sharding> sharding;
  std::optional<Grid> grid;
  std::optional<int64_t> cores;
  std::optional<std::array<int64_t, 2>> shard;
  ProgramConfig config;  // its kind may be left open
  std::optional<DType> dtype, weights;
  std::optional<Fidelity> fidelity;
  bool on_host = false;

  bool pins_config() const { return config || !config.fields.empty(); }
  bool pins_memory() const { return buffer || sharding || grid || cores || shard; }
  /// In how many of the pinned parts a layout differs.
  int64_t misses(const Layout& layout) const;
  /// Takes over whatever `later` pins.
  void merge(const Pins& later);

  bool operator==(const Pins&) const = default;
};

struct Override {
  std::string pattern;  // a node's name, or a glob with `*` and `?`
  std::string op;       // if not empty, only ops of this kind are meant
  Pins pins;

  bool names(std::string_view node) const;
  /// Whether the op is of the right kind and comes from a node that is named.
  bool matches(const OpCall& call) const;
};

/// What all the overrides that match the op pin.
Pins pins_for(const OpCall& call, std::span<const Override> overrides);

/// In the file's order. Empty text has none.
std::vector<Override> parse_overrides(std::string_view json);

}  // namespace tessel
