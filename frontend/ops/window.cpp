#include "frontend/ops/window.h"

#include <algorithm>

namespace tessel::frontend {
namespace {

Ints checked(Ints values, std::string_view name, size_t count, int64_t least) {
  const auto fits = [&](int64_t value) { return value >= least && value <= INT32_MAX; };
  if (values.size() != count || !std::ranges::all_of(values, fits)) {
    fail("its {} must be {} numbers of at least {}, not {}", name, count, least, to_string(values));
  }
  return values;
}

}  // namespace

Window::Window(const Node& n, const Shape& image, Ints kernel_shape)
    : kernel(checked(std::move(kernel_shape), "kernel", image.size(), 1)),
      strides(checked(n.ints("strides", Ints(rank(), 1)), "strides", rank(), 1)),
      dilations(checked(n.ints("dilations", Ints(rank(), 1)), "dilations", rank(), 1)) {
  const Ints pads = checked(n.ints("pads", Ints(2 * rank(), 0)), "pads", 2 * rank(), 0);
  before.assign(pads.begin(), pads.begin() + std::ssize(image));
  after.assign(pads.begin() + std::ssize(image), pads.end());
  if (!n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""}).starts_with("SAME")) return;
  for (size_t axis = 0; axis < rank(); ++axis) {
    const int64_t needed = (ceil_div(image[axis], strides[axis]) - 1) * strides[axis] + span(axis);
    share_padding(n, axis, std::max<int64_t>(needed - image[axis], 0));
  }
}

void Window::share_padding(const Node& n, size_t axis, int64_t total) {
  before[axis] = n.text("auto_pad", "") == "SAME_UPPER" ? total / 2 : total - total / 2;
  after[axis] = total - before[axis];
}

Attributes Window::attributes() const {
  return {
      {attr::strides, strides}, {attr::dilations, dilations}, {attr::pads_before, before}, {attr::pads_after, after}};
}

Shape spatial_shape(Value x) {
  require(x.rank() >= 3, "{} has no spatial axes", x.type());
  return {x.shape().begin() + 2, x.shape().end()};
}

Value convolve(const Node& n, Value x, Value weight, Value bias) {
  const Window window(n, spatial_shape(x), spatial_shape(weight));
  return emit(ops::conv, {x, weight, bias}, window.attributes().with({attr::groups, n.count("group", 1)}));
}

Attributes pool_attributes(const Node& n, const Window& window) {
  const bool explicit_pads = n.text("auto_pad", "NOTSET") == "NOTSET";
  return window.attributes()
      .with({attr::kernel, window.kernel})
      .with({attr::ceil_mode, n.flag("ceil_mode") && explicit_pads});
}

Value average_pool(const Node& n, Value x) {
  Window window(n, spatial_shape(x), n.ints("kernel_shape"));
  const bool count_pads = n.flag("count_include_pad");
  const Value y = emit(ops::avg_pool, {x}, pool_attributes(n, window).with({attr::count_pads, count_pads}));
  // With ceil_mode, the last window may hang over the padding. PyTorch and ONNX Runtime do not count that part, and
  // ONNX's reference does. We follow PyTorch in every pool that it can export, which is any without dilations.
  if (!count_pads || window.dilations == Ints(window.rank(), 1)) return y;
  for (int64_t i = 0; i < std::ssize(window.after); ++i) {
    const int64_t reach = (y.dim(2 + i) - 1) * window.strides[i] + window.span(i) - window.before[i];
    window.after[i] = std::max<int64_t>(reach - x.dim(2 + i), 0);
  }
  return emit(ops::avg_pool, {x}, y.op()->attrs.with({attr::pads_after, window.after}).with({attr::ceil_mode, 0}));
}

}  // namespace tessel::frontend
