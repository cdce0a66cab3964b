#pragma once

// Every attribute that an op may have, with its type and, after its name, its default. docs/ir-ops.md has their
// meaning.

#include "runtime/core/attributes.h"

namespace tessel::attr {

// Shapes and axes.
inline constexpr Key<DType> dtype{"dtype"};
inline constexpr Key<Ints> shape{"shape"}, perm{"perm"}, axes{"axes"};
inline constexpr Key<int64_t> axis{"axis"}, start{"start"}, size{"size"}, step{"step", 1};
inline constexpr Key<int64_t> before{"before"}, after{"after"}, batch_dims{"batch_dims", 0};

// Arithmetic.
inline constexpr Key<Number> scalar{"scalar", 0}, value{"value", 0};
inline constexpr Key<OpType> activation{"activation"}, reduction{"reduction"};
inline constexpr Key<bool> saturate{"saturate", 1}, transpose_b{"transpose_b"};
inline constexpr Key<double> epsilon{"epsilon"};
inline constexpr Key<int64_t> k{"k"};
inline constexpr Key<bool> largest{"largest", 1}, last{"last"};

// Convolutions and pools.
inline constexpr Key<Ints> kernel{"kernel"}, strides{"strides"}, dilations{"dilations"};
inline constexpr Key<Ints> pads_before{"pads_before"}, pads_after{"pads_after"}, output_padding{"output_padding"};
inline constexpr Key<int64_t> groups{"groups", 1};
inline constexpr Key<bool> ceil_mode{"ceil_mode"}, count_pads{"count_pads"}, channels_last{"channels_last"};

// Attention.
inline constexpr Key<double> scale{"scale"}, softcap{"softcap", 0};
inline constexpr Key<int64_t> band_low{"band_low"}, band_high{"band_high"}, heads{"heads"}, kv_heads{"kv_heads"};
inline constexpr Key<bool> zero_dead_rows{"zero_dead_rows"}, concat_heads{"concat_heads"};
inline constexpr Key<std::string> source{"source"};

// State.
inline constexpr Key<std::string> name{"name"};

// On a device.
inline constexpr Key<bool> view{"view"}, on_device{"on_device"}, ties_to_even{"ties_to_even"};
inline constexpr Key<int64_t> bound{"bound"};
inline constexpr Key<Ints> image{"image"};
inline constexpr Key<DType> weights_dtype{"weights_dtype"};

// Generated kernels.
inline constexpr Key<std::string> kind{"kind"}, indexed{"indexed"};
inline constexpr Key<int64_t> tasks{"tasks"}, code_offset{"code_offset"}, scratch_bytes{"scratch_bytes"};
inline constexpr Key<int64_t> checksum{"checksum"};
inline constexpr Key<bool> skip_nan{"skip_nan"};

}  // namespace tessel::attr
