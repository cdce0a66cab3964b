#pragma once

// Every op that a program may hold: its operands, its name in files, its traits and its attributes. Code refers to an
// op as `ops::sdpa`, and to an operand's position as `ops::sdpa.bias`. docs/ir-ops.md says what each one computes.

#include "runtime/ops/attribute_keys.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/op_type.h"

namespace tessel::ops {

using enum OpDef::Trait;

// clang-format off

// The operands.

struct Unary        : OpDef { Required x{this}; };
struct Binary       : OpDef { Required a{this}, b{this}; };
struct AnyNumber    : OpDef { Rest values{this}; };
struct OneOrMore    : OpDef { Required first{this}; Rest others{this}; };
struct Gather       : OpDef { Required x{this}, indices{this}; };
struct Scatter      : OpDef { Required x{this}, indices{this}, updates{this}; };
struct Update       : OpDef { Required target{this}, update{this}, position{this}; };
struct CheckedIndex : OpDef { Required indices{this}, sizes{this}; };
struct Embedding    : OpDef { Required indices{this}, table{this}; };
struct Layer        : OpDef { Required x{this}, weight{this}; Optional bias{this}; };
struct Norm         : OpDef { Required x{this}; Optional weight{this}, bias{this}, residual{this}; };
struct Rotary       : OpDef { Required x{this}, cos{this}, sin{this}; };
struct Sdpa         : OpDef { Required q{this}, k{this}, v{this};
                              Optional bias{this}, outside{this}, keep{this}, sink{this}, position{this}; };
struct SdpaDecode   : OpDef { Required q{this}, k{this}, v{this}; Optional mask{this}, sink{this}, positions{this}; };

// Structure.

inline constexpr OpDef     constant    {"constant"};
inline constexpr OpDef     load_state  {"load_state", kStateful, {attr::name, attr::shape, attr::on_device}};
inline constexpr Unary     store_state {{"store_state", kStateful, {attr::name, attr::on_device}}};
inline constexpr OneOrMore for_        {{"for"}};
inline constexpr AnyNumber return_     {{"return"}};
inline constexpr AnyNumber kernel      {{"kernel", kCpuOnly, {attr::kind, attr::tasks, attr::shape, attr::indexed,
                                                              attr::code_offset, attr::scratch_bytes, attr::checksum}}};

// Elementwise.

using enum formula_table::Trait;
#define ROW(id, onnx, ttnn, operands, traits, ...) inline constexpr OpDef id = formula_table::declare(#id, operands, traits);
#include "runtime/ops/elementwise_table.h"
#undef ROW
inline constexpr Unary cast {{"cast", kElementwise | kAnyResult, {attr::saturate, attr::view}}};

// Data movement.

inline constexpr Unary     reshape      {{"reshape", kMovesData | kView | kAnyResult, {attr::shape, attr::view}}};
inline constexpr Unary     broadcast    {{"broadcast", kMovesData, {attr::shape, attr::view}}};
inline constexpr Unary     transpose    {{"transpose", kMovesData, {attr::perm, attr::view}}};
inline constexpr Unary     slice        {{"slice", kMovesData, {attr::axis, attr::start, attr::size, attr::step, attr::view}}};
inline constexpr OneOrMore concat       {{"concat", kMovesData, {attr::axis, attr::view}}};
inline constexpr Unary     pad          {{"pad", kMovesData, {attr::axis, attr::before, attr::after, attr::value, attr::view}}};
inline constexpr Unary     bitcast      {{"bitcast", kAnyResult}};
inline constexpr OpDef     iota         {"iota", 0, {attr::size}};
inline constexpr Update    update_slice {{"update_slice", 0, {attr::axis}}};
inline constexpr Unary     split_heads  {{"split_heads", 0, {attr::heads, attr::kv_heads}}};
inline constexpr Unary     concat_heads {{"concat_heads"}};

// Indexing.

inline constexpr Gather       gather           {{"gather", kIndexed, {attr::axis}}};
inline constexpr Gather       gather_elements  {{"gather_elements", kIndexed, {attr::axis}}};
inline constexpr Gather       gather_nd        {{"gather_nd", kIndexed, {attr::batch_dims}}};
inline constexpr Scatter      scatter_elements {{"scatter_elements", kIndexed, {attr::axis, attr::reduction}}};
inline constexpr Scatter      scatter_nd       {{"scatter_nd", kIndexed, {attr::reduction}}};
inline constexpr CheckedIndex checked_index    {{"checked_index"}};

// Along axes.

inline constexpr Unary reduce_sum  {{"reduce_sum", kReduction | kAnyResult, {attr::axes}}};
inline constexpr Unary reduce_mean {{"reduce_mean", kReduction | kAnyResult, {attr::axes}}};
inline constexpr Unary reduce_max  {{"reduce_max", kReduction | kAnyResult, {attr::axes, attr::skip_nan}}};
inline constexpr Unary reduce_min  {{"reduce_min", kReduction | kAnyResult, {attr::axes}}};
inline constexpr Unary reduce_prod {{"reduce_prod", kReduction | kAnyResult, {attr::axes}}};
inline constexpr Unary argmax      {{"argmax", kWide, {attr::axis, attr::last}}};
inline constexpr Unary argmin      {{"argmin", kWide, {attr::axis, attr::last}}};
inline constexpr Unary topk        {{"topk", kWide, {attr::axis, attr::k, attr::largest}}};
inline constexpr Unary cumsum      {{"cumsum", kWide, {attr::axis}}};
inline constexpr Unary softmax     {{"softmax", kWide, {attr::axis}}};

// Layers.

#define WINDOW attr::strides, attr::dilations, attr::pads_before, attr::pads_after

inline constexpr Binary matmul         {{"matmul", kMultiplies | kAnyResult, {attr::transpose_b}}};
inline constexpr Layer  linear         {{"linear", kMultiplies | kAnyResult, {attr::activation}}};
inline constexpr Layer  conv           {{"conv", kMultiplies | kAnyResult, {WINDOW, attr::groups, attr::activation, attr::channels_last}}};
inline constexpr Layer  conv_transpose {{"conv_transpose", kMultiplies | kAnyResult,
                                         {WINDOW, attr::groups, attr::activation, attr::channels_last, attr::output_padding}}};
inline constexpr Unary  max_pool       {{"max_pool", kPool | kWide, {WINDOW, attr::kernel, attr::ceil_mode, attr::count_pads, attr::channels_last}}};
inline constexpr Unary  avg_pool       {{"avg_pool", kPool | kWide, {WINDOW, attr::kernel, attr::ceil_mode, attr::count_pads, attr::channels_last}}};
inline constexpr Norm   layer_norm     {{"layer_norm", kWide, {attr::epsilon}}};
inline constexpr Norm   rms_norm       {{"rms_norm", kWide, {attr::epsilon}}};
inline constexpr Rotary rotary         {{"rotary", kWide}};
inline constexpr Sdpa   sdpa           {{"sdpa", kMultiplies | kAnyResult, {attr::scale, attr::softcap, attr::band_low, attr::band_high,
                                                                            attr::zero_dead_rows, attr::concat_heads, attr::source}}};

// Only on a device.

inline constexpr unsigned kDevice = kDeviceOnly | kAnyResult;

inline constexpr Unary      saturate     {{"saturate", kDevice | kElementwise}};
inline constexpr Unary      to_device    {{"to_device", kDevice, {attr::bound}}};
inline constexpr Unary      to_host      {{"to_host", kDevice}};
inline constexpr Unary      to_layout    {{"to_layout", kDevice, {attr::view}}};
inline constexpr Unary      move         {{"move", kDevice, {attr::view}}};
inline constexpr Unary      copy         {{"copy", kDevice}};
inline constexpr Unary      fill_padding {{"fill_padding", kDevice | kView, {attr::value, attr::view}}};
inline constexpr Embedding  embedding    {{"embedding", kDevice}};
inline constexpr Update     fill_cache   {{"fill_cache", kDevice, {attr::view}}};
inline constexpr Update     update_cache {{"update_cache", kDevice, {attr::view}}};
inline constexpr Layer      conv2d       {{"conv2d", kDevice | kMultiplies, {WINDOW, attr::image, attr::groups, attr::activation, attr::weights_dtype}}};
inline constexpr Unary      max_pool2d   {{"max_pool2d", kDevice | kPool, {WINDOW, attr::image, attr::kernel, attr::count_pads}}};
inline constexpr Unary      avg_pool2d   {{"avg_pool2d", kDevice | kPool, {WINDOW, attr::image, attr::kernel, attr::count_pads}}};
inline constexpr SdpaDecode sdpa_decode  {{"sdpa_decode", kDevice | kMultiplies, {attr::scale, attr::band_low, attr::band_high, attr::source}}};

#undef WINDOW
// clang-format on

}  // namespace tessel::ops
