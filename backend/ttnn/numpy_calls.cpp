// The NumPy expression of each op that a device program may leave to the host. spelling.h explains the patterns.

#include "backend/ttnn/python_text.h"
#include "backend/ttnn/spelling.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

// clang-format off
constexpr std::pair<OpType, std::string_view> kCalls[] = {
    {ops::cast,             "{0}"},
    {ops::neg,              "-{0}"},
    {ops::round,            "np.rint({0})"},
    {ops::relu,             "np.maximum({0}, 0)"},
    {ops::relu6,            "np.clip({0}, 0, 6)"},
    {ops::not_,             "{0} == 0"},
    {ops::bit_not,          "~{0}"},
    {ops::add,              "{0} + {second}"},
    {ops::sub,              "np.subtract({0}, {second}, dtype={arithmetic})"},
    {ops::mul,              "{0} * {second}"},
    {ops::div,              "divide({0}, {second})"},
    {ops::pow,              "power({0}, {second})"},
    {ops::maximum,          "np.maximum({0}, {second})"},
    {ops::minimum,          "np.minimum({0}, {second})"},
    {ops::fmod,             "np.fmod({0}, {second})"},
    {ops::mod,              "{0} % {second}"},
    {ops::equal,            "{0} == {second}"},
    {ops::not_equal,        "{0} != {second}"},
    {ops::less,             "{0} < {second}"},
    {ops::less_equal,       "{0} <= {second}"},
    {ops::greater,          "{0} > {second}"},
    {ops::greater_equal,    "{0} >= {second}"},
    {ops::and_,             "np.logical_and({0}, {second})"},
    {ops::or_,              "np.logical_or({0}, {second})"},
    {ops::xor_,             "np.logical_xor({0}, {second})"},
    {ops::bit_and,          "{0} & {second}"},
    {ops::bit_or,           "{0} | {second}"},
    {ops::bit_xor,          "{0} ^ {second}"},
    {ops::shift_left,       "{0} << {second}"},
    {ops::shift_right,      "{0} >> {second}"},
    {ops::abs,              "np.abs({0})"},
    {ops::sign,             "np.sign({0})"},
    {ops::where,            "np.where({0}, {1}, {2})"},
    {ops::gelu_tanh,        "unary(\"gelu\", {0}, approximate=\"tanh\")"},
    {ops::reshape,          "{0}.reshape({shape})"},
    {ops::broadcast,        "np.broadcast_to({0}, {shape})"},
    {ops::bitcast,          "{0}.view({dtype})"},
    {ops::transpose,        "{0}.transpose({perm})"},
    {ops::slice,            "np.take({0}, {start} + {step=1} * np.arange({size}), {axis})"},
    {ops::concat,           "np.concatenate([{operands}], {axis})"},
    {ops::pad,              "np.pad({0}, {widths}, constant_values={value=0})"},
    {ops::iota,             "np.arange({size})"},
    {ops::gather,           "np.take({0}, {1}, {axis})"},
    {ops::checked_index,    "checked_index({0}, {1})"},
    {ops::gather_elements,  "{0}[along({1}, {axis})]"},
    {ops::gather_nd,        "{0}[coordinates({1}, {batch_dims=0})]"},
    {ops::scatter_elements, "scatter({0}, along({1}, {axis}), {2}, reduction={reduction})"},
    {ops::scatter_nd,       "scatter({0}, coordinates({1}, 0), {2}, reduction={reduction})"},
    {ops::update_slice,     "update_slice({0}, {1}, {2}, {axis})"},
    {ops::reduce_sum,       "wide({0}).sum(tuple({axes}), keepdims=True)"},
    {ops::reduce_mean,      "wide({0}).mean(tuple({axes}), keepdims=True)"},
    {ops::reduce_prod,      "wide({0}).prod(tuple({axes}), keepdims=True)"},
    {ops::reduce_max,       "extreme(np.max, {0}, {axes})"},
    {ops::reduce_min,       "extreme(np.min, {0}, {axes})"},
    {ops::argmax,           "search(np.argmax, {0}, {axis}, last={last?})"},
    {ops::argmin,           "search(np.argmin, {0}, {axis}, last={last?})"},
    {ops::cumsum,           "wide({0}).cumsum({axis})"},
    {ops::topk,             "topk({0}, {k}, {axis}, largest=bool({largest=1}))"},
    {ops::softmax,          "unary(\"softmax\", {0}, dim={axis})"},
    {ops::matmul,           "wide({0}) @ wide({1}).swapaxes(-1, -2 if {transpose_b?} else -1)"},
    {ops::linear,           "linear({0}, {1}, bias={2})"},
    {ops::conv2d,           "conv2d({0}, {1}, {2}, {window}, groups={groups=1})"},
    {ops::max_pool2d,       "max_pool2d({0}, {kernel}, {window})"},
    {ops::avg_pool2d,       "avg_pool2d({0}, {kernel}, {window})"},
};

using Call = const PythonCall&;

constexpr Field kFields[] = {
    {"second",     [](Call call) { return expand(call.op.attrs.has(attr::scalar) ? "{scalar}" : "{1}", call, {}); }},
    {"arithmetic", [](Call call) { return call.in().dtype == DType::Bool ? python::string_literal("int8") : "None"; }},
    {"dtype",      [](Call call) { return python::numpy_dtype(call.out().dtype); }},
    {"widths",     pad_widths},
    {"window",     [](Call call) { return expand("Window({image}, {strides}, {dilations}, {pads_before}, {pads_after})", call, {}); }},
};
// clang-format on

std::string expression(Call call) {
  const OpType op = call.op.def;
  for (const auto& [type, pattern] : kCalls)
    if (type == op) return expand(pattern, call, kFields);
  // PyTorch has the other functions of one float under our names.
  if (op->has(OpDef::kElementwise) && op->max_operands == 1 && !op.is(ops::gelu_fast, ops::saturate))
    return fmt::format("unary(\"{}\", {})", op, call.names[0]);
  // What is left of an op when there is nothing to sum or to give.
  if (call.results.size() == 1 && call.out().elements() == 0)
    return fmt::format("np.zeros({})", python::literal(call.out().shape));
  fail("this op is left to the host, where only `tessel run` has it; `tessel compile --remarks` says why");
}

std::string activated(std::string_view value, OpType activation) {
  if (activation == ops::gelu_tanh) return fmt::format(R"(unary("gelu", {}, approximate="tanh"))", value);
  return fmt::format("unary({}, {})", python::string_literal(activation->name), value);
}

}  // namespace

std::string numpy_call(const PythonCall& call) {
  if (call.results.size() != 1) return expression(call);
  std::string value = expression(call);
  if (call.op.attrs.has(attr::activation)) value = activated(value, call.op.attrs[attr::activation]);
  return fmt::format("cast({}, {}{})", value, python::numpy_dtype(call.out().dtype),
                     call.op.attrs[attr::saturate] ? "" : ", saturate=False");
}

}  // namespace tessel
