// Fills in the TTNN call that a device op's record gives. spelling.h explains the patterns.

#include <fmt/ranges.h>

#include <algorithm>

#include "backend/ttnn/python_text.h"
#include "backend/ttnn/spelling.h"
#include "compiler/tenstorrent/ops/attention_widths.h"
#include "compiler/tenstorrent/ops/device_op.h"
#include "compiler/tenstorrent/ops/staging.h"
#include "runtime/core/error.h"
#include "runtime/kernels/formula.h"

namespace tessel {
namespace {

using namespace python;

// clang-format off
/// By the name of the schema's table.
constexpr Spelling kConfigs[] = {
    {"Matmul2D",          "ttnn.MatmulMultiCoreReuseMultiCastProgramConfig({fields}, transpose_mcast=False, fused_activation={activation})"},
    {"Matmul1D",          "ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig({fields}, fused_activation={activation})"},
    {"MatmulBatched",     "ttnn.MatmulMultiCoreReuseProgramConfig({fields})"},
    {"MatmulDramSharded", "ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig({fields}, fused_activation={activation})"},
    {"Sdpa",              "ttnn.SDPAProgramConfig({fields}, exp_approx_mode=False)"},
    {"ShardedNorm",       "ttnn.LayerNormShardedMultiCoreProgramConfig({fields}, inplace=False)"},
};

// clang-format on

using Call = const PythonCall&;

std::string spell(std::string_view pattern, Call call);

std::string spell_row(std::span<const Spelling> table, std::string_view name, Call call) {
  if (name.empty()) return "None";
  const std::string_view pattern = find_pattern(table, name);
  require(!pattern.empty(), "TTNN has no {:?} here", name);
  return spell(pattern, call);
}

std::string activation(Call call) {
  const OpType op = call.op.attrs[attr::activation];
  if (!op) return "None";
  const DeviceOp* record = find_device_op(op);
  require(record && !record->as_activation.empty(), "TTNN cannot apply {} within another op", op);
  return std::string(record->as_activation);
}

std::string spell_call(Call call) {
  const DeviceOp* record = find_device_op(call.op.def);
  require(record && !record->call.empty(), "TTNN has no {}", call.op.def);
  const auto [operand, other] = record->variant;
  return spell(!other.empty() && operand < call.operands.size() && call.operands[operand] ? other : record->call, call);
}

std::string config_fields(Call call) {
  std::vector<std::string> arguments;
  for (const Attribute& field : call.op.config.fields) {
    const bool is_flag = field.name == "fuse_batch" || field.name == "mcast_in0" || field.name == "full_inner_dim" ||
                         field.name.starts_with("enable_");
    if (field.name == "grid_x")
      arguments.insert(arguments.begin(),
                       spell("compute_with_storage_grid_size=ttnn.CoreCoord({grid_x}, {grid_y})", call));
    else if (field.name != "grid_y")
      arguments.push_back(spell(fmt::format("{0}={{{0}{1}}}", field.name, is_flag ? "?" : ""), call));
  }
  return fmt::to_string(fmt::join(arguments, ", "));
}

std::string compute_config(Call call) {
  constexpr std::array kNames{"LoFi", "HiFi2", "HiFi3", "HiFi4"};
  const std::optional<ComputeConfig>& compute = call.op.compute;
  if (!compute) return "None";
  return fmt::format("compute_config(\"{}\"{})", kNames.at(static_cast<size_t>(compute->fidelity)),
                     compute->f32_accumulation ? ", f32=True" : "");
}

/// `others`, but for the op's axis.
std::string on_axis(Call call, Ints others, int64_t value) {
  others[call.op.attrs[attr::axis]] = value;
  return literal(others);
}

std::string slice_ends(Call call) {
  const Attributes& attrs = call.op.attrs;
  return on_axis(call, call.in().shape, attrs[attr::start] + (attrs[attr::size] - 1) * attrs[attr::step] + 1);
}

std::string repeats(Call call) {
  Ints counts = call.out().shape;
  const Shape from = padded_to_rank(call.in().shape, call.out().rank());
  for (size_t axis = 0; axis < counts.size(); ++axis) counts[axis] = from[axis] == 1 ? counts[axis] : 1;
  return literal(counts);
}

/// A causal window counts the query's own key, and another is twice its reach.
std::string window(Call call) {
  const Attributes& attrs = call.op.attrs;
  if (!attrs.has(attr::band_low)) return "None";
  const int64_t high = attrs[attr::band_high];
  return literal(high == 0 ? 1 - attrs[attr::band_low] : 2 * high);
}

std::string padding(Call call) {
  const Ints &before = call.op.attrs[attr::pads_before], &after = call.op.attrs[attr::pads_after];
  return literal(Ints{before[0], after[0], before[1], after[1]});
}

std::string convolution(Call call) {
  const Ints& image = call.op.attrs[attr::image];
  return fmt::format("batch_size={}, input_height={}, input_width={}, in_channels={}, out_channels={}, kernel_size={}",
                     image[0], image[1], image[2], call.in().dim(3), call.in(1).dim(0),
                     literal(Ints{call.in(1).dim(2), call.in(1).dim(3)}));
}

std::string conv_config(Call call) {
  const Attributes& attrs = call.op.attrs;
  const Layout& shards = call.in().layout;
  return fmt::format("conv_config(weights_dtype={}{}{}{})",
                     ttnn_dtype(attrs.has(attr::weights_dtype) ? attrs[attr::weights_dtype] : DType::BF16),
                     spell(", activation={activation}", call),
                     shards.sharded() ? fmt::format(", shard_layout=SHARDINGS[\"{}\"]", shards.sharding) : "",
                     call.op.config ? ", " + config_fields(call) : "");
}

std::string pool(Call call) {
  const Ints& image = call.op.attrs[attr::image];
  return fmt::format("batch_size={}, input_h={}, input_w={}, channels={}, {}", image[0], image[1], image[2],
                     call.in().dim(3), spell("kernel_size={kernel}, stride={strides}, padding={padding}", call));
}

// clang-format off
constexpr Field kFields[] = {
    {"function",           [](Call call) { return std::string(formula(call.op.def).ttnn); }},
    {"second",             [](Call call) { return spell(call.op.attrs.has(attr::scalar) ? "{scalar}" : "{1}", call); }},
    {"site",               [](Call call) { return call.site.empty() ? "None" : call.site; }},
    {"dtype",              [](Call call) { return ttnn_dtype(call.out().dtype); }},
    {"numpy_dtype",        [](Call call) { return numpy_dtype(call.out().dtype); }},
    {"layout",             [](Call call) { return ttnn_layout(call.out().layout.page); }},
    {"tile_padding",       [](Call call) { return call.out().padding.number == 0 ? "None" : literal(call.out().padding.number); }},
    {"result_shape",       [](Call call) { return literal(call.out().shape); }},
    {"memory",             [](Call call) { return "memory_config=" + memory_config(call.out().layout); }},
    {"compute",            compute_config},
    {"config",             [](Call call) { return spell_row(kConfigs, call.op.config.kind, call); }},
    {"configs",            [](Call call) { return spell("{memory}, program_config={config}, compute_kernel_config={compute}", call); }},
    {"fields",             config_fields},
    {"activation",         activation},
    {"activations",        [](Call call) { return call.op.attrs.has(attr::activation) ? "[" + activation(call) + "]" : "None"; }},
    {"unfused_activation", [](Call call) { return call.op.config ? "None" : activation(call); }},
    {"fast",               [](Call call) { return std::string(call.op.attrs[attr::ties_to_even] ? "False" : "None"); }},
    {"rounding",           [](Call call) { return is_float(call.in().dtype) ? "None" : string_literal("trunc"); }},
    {"starts",             [](Call call) { return on_axis(call, Ints(call.in().rank(), 0), call.op.attrs[attr::start]); }},
    {"steps",              [](Call call) { return on_axis(call, Ints(call.in().rank(), 1), call.op.attrs[attr::step]); }},
    {"ends",               slice_ends},
    {"repeats",            repeats},
    {"widths",             pad_widths},
    {"causal",             [](Call call) { return truth(call.op.attrs.get(attr::band_high, 1) == 0); }},
    {"window",             window},
    {"padding",            padding},
    {"convolution",        convolution},
    {"conv_config",        conv_config},
    {"pool",               pool},
    {"pool_result",        [](Call call) { return spell("dtype={dtype}, output_layout={layout}, {memory}, "
                                                        "reallocate_halo_output=False, config_tensor_in_dram=True", call); }},
};
// clang-format on

std::string spell(std::string_view pattern, Call call) { return expand(pattern, call, kFields); }

/// The three steps of a window in DRAM, as one expression. Python frees the shards as it goes.
std::string staged_call(Call call, const DeviceCall& in_dram, const Staging& staging) {
  OpCall op = call.op;
  op.config = staging.config;
  std::vector<const TensorType*> operands;
  const DeviceCall sharded = staging.call(in_dram, operands);
  std::vector<std::string> names(call.names.begin(), call.names.end());
  names[0] = fmt::format("ttnn.to_memory_config({}, {})", names[0], memory_config(staging.image.layout));
  const PythonCall window{op, sharded.operands, sharded.results, names, call.site};
  return fmt::format("ttnn.to_memory_config({}, DRAM)", spell_call(window));
}

}  // namespace

std::string ttnn_call(const PythonCall& call, const Device& device) {
  if (const DeviceCall whole{device, call.op, call.operands, call.results, call.op.config}; is_staged(whole))
    if (const std::optional<Staging> staging = stage(whole)) return staged_call(call, whole, *staging);
  // TTNN's own chunks, but not the coarse exponential that comes with them.
  if ((call.op.is(ops::sdpa, ops::sdpa_decode)) && !call.op.config) {
    const int64_t k_chunk = call.op.is(ops::sdpa) ? kTile : default_decode_chunk(call.operands[1]->dim(2));
    OpCall op = call.op;
    op.config = {
        "Sdpa",
        {{"grid_x", device.grid.x}, {"grid_y", device.grid.y}, {"q_chunk_size", kTile}, {"k_chunk_size", k_chunk}}};
    return ttnn_call({op, call.operands, call.results, call.names, call.site}, device);
  }
  return spell_call(call);
}

}  // namespace tessel
