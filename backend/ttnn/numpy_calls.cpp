// The NumPy expression of each op that a device program may leave to the host. spelling.h explains the patterns.

#include "backend/ttnn/python_text.h"
#include "backend/ttnn/spelling.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

// clang-format off
constexpr Spelling kCalls[] = {
    {"cast",             "{0}"},
    {"neg",              "-{0}"},
    {"round",            "np.rint({0})"},
    {"relu",             "np.maximum({0}, 0)"},
    {"relu6",            "np.clip({0}, 0, 6)"},
    {"not",              "{0} == 0"},
    {"bit_not",          "~{0}"},
    {"add",              "{0} + {second}"},
    {"sub",              "np.subtract({0}, {second}, dtype={arithmetic})"},
    {"mul",              "{0} * {second}"},
    {"div",              "divide({0}, {second})"},
    {"pow",              "power({0}, {second})"},
    {"maximum",          "np.maximum({0}, {second})"},
    {"minimum",          "np.minimum({0}, {second})"},
    {"fmod",             "np.fmod({0}, {second})"},
    {"mod",              "{0} % {second}"},
    {"equal",            "{0} == {second}"},
    {"not_equal",        "{0} != {second}"},
    {"less",             "{0} < {second}"},
    {"less_equal",       "{0} <= {second}"},
    {"greater",          "{0} > {second}"},
    {"greater_equal",    "{0} >= {second}"},
    {"and",              "np.logical_and({0}, {second})"},
    {"or",               "np.logical_or({0}, {second})"},
    {"xor",              "np.logical_xor({0}, {second})"},
    {"bit_and",          "{0} & {second}"},
    {"bit_or",           "{0} | {second}"},
    {"bit_xor",          "{0} ^ {second}"},
    {"shift_left",       "{0} << {second}"},
    {"shift_right",      "{0} >> {second}"},
    {"abs",              "np.abs({0})"},
    {"sign",             "np.sign({0})"},
    {"where",            "np.where({0}, {1}, {2})"},
    {"gelu_tanh",        "unary(\"gelu\", {0}, approximate=\"tanh\")"},
    {"reshape",          "{0}.reshape({shape})"},
    {"broadcast",        "np.broadcast_to({0}, {shape})"},
    {"bitcast",          "{0}.view({dtype})"},
    {"transpose",        "{0}.transpose({perm})"},
    {"slice",            "np.take({0}, {start} + {step=1} * np.arange({size}), {axis})"},
    {"concat",           "np.concatenate([{operands}], {axis})"},
    {"pad",              "np.pad({0}, {widths}, constant_values={value=0})"},
    {"iota",             "np.arange({size})"},
    {"gather",           "np.take({0}, {1}, {axis})"},
    {"checked_index",    "checked_index({0}, {1})"},
    {"gather_elements",  "{0}[along({1}, {axis})]"},
    {"gather_nd",        "{0}[coordinates({1}, {batch_dims=0})]"},
    {"scatter_elements", "scatter({0}, along({1}, {axis}), {2}, reduction={reduction})"},
    {"scatter_nd",       "scatter({0}, coordinates({1}, 0), {2}, reduction={reduction})"},
    {"update_slice",     "update_slice({0}, {1}, {2}, {axis})"},
    {"reduce_sum",       "wide({0}).sum(tuple({axes}), keepdims=True)"},
    {"reduce_mean",      "wide({0}).mean(tuple({axes}), keepdims=True)"},
    {"reduce_prod",      "wide({0}).prod(tuple({axes}), keepdims=True)"},
    {"reduce_max",       "extreme(np.max, {0}, {axes})"},
    {"reduce_min",       "extreme(np.min, {0}, {axes})"},
    {"argmax",           "search(np.argmax, {0}, {axis}, last={last?})"},
    {"argmin",           "search(np.argmin, {0}, {axis}, last={last?})"},
    {"cumsum",           "wide({0}).cumsum({axis})"},
    {"topk",             "topk({0}, {k}, {axis}, largest=bool({largest=1}))"},
    {"softmax",          "unary(\"softmax\", {0}, dim={axis})"},
    {"matmul",           "wide({0}) @ wide({1}).swapaxes(-1, -2 if {transpose_b?} else -1)"},
    {"linear",           "linear({0}, {1}, bias={2})"},
    {"conv2d",           "conv2d({0}, {1}, {2}, {window}, groups={groups=1})"},
    {"max_pool2d",       "max_pool2d({0}, {kernel}, {window})"},
    {"avg_pool2d",       "avg_pool2d({0}, {kernel}, {window})"},
};

using Call = const PythonCall&;

constexpr Field kFields[] = {
    {"second",     [](Call call) { return expand(call.op.attrs.has("scalar") ? "{scalar}" : "{1}", call, {}); }},
    {"arithmetic", [](Call call) { return call.in().dtype == DType::Bool ? python::string_literal("int8") : "None"; }},
    {"dtype",      [](Call call) { return python::numpy_dtype(call.out().dtype); }},
    {"widths",     pad_widths},
    {"window",     [](Call call) { return expand("Window({image}, {strides}, {dilations}, {pads_before}, {pads_after})", call, {}); }},
};
// clang-format on

std::string expression(Call call) {
  const OpDef& def = *call.op.def;
  if (const std::string_view pattern = find_pattern(kCalls, def.name); !pattern.empty())
    return expand(pattern, call, kFields);
  // PyTorch has the other functions of one float under our names.
  if (def.has(OpDef::kElementwise) && !def.ttnn.empty() && def.max_operands == 1)
    return fmt::format("unary(\"{}\", {})", def.name, call.names[0]);
  // What is left of an op when there is nothing to sum or to give.
  if (call.results.size() == 1 && call.out().elements() == 0)
    return fmt::format("np.zeros({})", python::literal(call.out().shape));
  fail("this op is left to the host, where only `tessel run` has it; `tessel compile --remarks` says why");
}

std::string activated(std::string_view value, std::string_view activation) {
  if (activation == "gelu_tanh") return fmt::format(R"(unary("gelu", {}, approximate="tanh"))", value);
  return fmt::format("unary({}, {})", python::string_literal(activation), value);
}

}  // namespace

std::string numpy_call(const PythonCall& call) {
  if (call.results.size() != 1) return expression(call);
  std::string value = expression(call);
  if (call.op.attrs.has("activation")) value = activated(value, call.op.attrs.text("activation"));
  return fmt::format("cast({}, {}{})", value, python::numpy_dtype(call.out().dtype),
                     call.op.attrs.integer("saturate", 1) == 0 ? ", saturate=False" : "");
}

}  // namespace tessel
