// The elementwise formulas on f64, i64 and u64.

#include <cmath>
#include <utility>

#include "runtime/core/error.h"
#include "runtime/kernels/formula.h"

namespace tessel {
namespace {

using enum formula_table::Trait;
using std::abs, std::fmod, std::pow;

uint64_t abs(uint64_t x) { return x; }
auto select(bool condition, auto a, auto b) { return condition ? a : b; }

// Both propagate NaN.
template <class T>
T max(T x, std::type_identity_t<T> y) {
  return x > y || std::isnan(x) ? x : y;
}
template <class T>
T min(T x, std::type_identity_t<T> y) {
  return x < y || std::isnan(x) ? x : y;
}

template <class T>
T divide(T x, T y) {
  if constexpr (std::integral<T>) {
    require(y != 0, "integer division by zero");
    if (std::cmp_equal(y, -1)) return -x;  // dividing the lowest value would trap
  }
  return x / y;
}

template <std::integral T>
T fmod(T x, T y) {
  return x - divide(x, y) * y;
}

template <std::integral T>
T integer_power(T x, T y) {
  if (std::cmp_less(y, 0) && abs(x) != 1) return 0;
  T power = 1;
  for (auto bits = static_cast<uint64_t>(y); bits != 0; bits /= 2, x *= x)
    if (bits % 2 == 1) power *= x;
  return power;
}
int64_t pow(int64_t x, int64_t y) { return integer_power(x, y); }
uint64_t pow(uint64_t x, uint64_t y) { return integer_power(x, y); }

auto shift_left(auto x, uint64_t bits) { return bits < 64 ? x << bits : 0; }
auto shift_right(auto x, uint64_t bits) { return bits < 64 ? x >> bits : x >> 63 >> 1; }

template <class T, int kOperands, unsigned kTraits, class Body>
constexpr Loop loop_of(Body) {
  if constexpr (kTraits & (std::integral<T> ? kIntegers : kFloats))
    return [](const void* x, const void* y, const void* z, void* result, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        const auto at = [i](const void* values) { return static_cast<const T*>(values)[i]; };
        static_cast<T*>(result)[i] = Body{}(at(x), kOperands > 1 ? at(y) : T{}, kOperands > 2 ? at(z) : T{});
      }
    };
  return nullptr;
}

template <class T>
constexpr Loop kLoops[] = {
#define ROW(name, onnx, ttnn, operands, traits, ...) \
  loop_of<T, operands, traits>([](auto x, [[maybe_unused]] auto y, [[maybe_unused]] auto z) { return __VA_ARGS__; }),
#include "runtime/ops/elementwise_table.h"
#undef ROW
};

}  // namespace

const Loop* scalar_loops(DType wide) {
  return wide == DType::F64 ? kLoops<double> : wide == DType::I64 ? kLoops<int64_t> : kLoops<uint64_t>;
}

}  // namespace tessel
