// Every elementwise op, as ROW(name, ONNX op, TTNN function, operand count, traits, formula over x, y and z).
//
// Whoever includes this file defines ROW, and the value type of x, y and z with its operators and primitive functions:
// see kernels/scalar_loops.cpp, kernels/vector_loops.cpp and backend/llvm/formulas.cpp. elementwise.h has the traits.

// clang-format off
ROW(neg,           "Neg",            "neg",                 1, kNumbers | kTame, -x)
ROW(abs,           "Abs",            "abs",                 1, kNumbers | kTame, abs(x))
ROW(sign,          "Sign",           "sign",                1, kNumbers, select(x > 0, 1, select(x < 0, -1, x)))
ROW(floor,         "Floor",          "floor",               1, kFloats,  floor(x))
ROW(ceil,          "Ceil",           "ceil",                1, kFloats,  ceil(x))
ROW(round,         "Round",          "round",               1, kFloats,  rint(x))
ROW(reciprocal,    "Reciprocal",     "reciprocal",          1, kFloats,  1 / x)
ROW(sqrt,          "Sqrt",           "sqrt",                1, kFloats,  sqrt(x))
ROW(rsqrt,         "",               "rsqrt",               1, kFloats,  1 / sqrt(x))
ROW(exp,           "Exp",            "exp",                 1, kFloats,  exp(x))
ROW(log,           "Log",            "log",                 1, kFloats | kLibrary, log(x))
ROW(erf,           "Erf",            "erf",                 1, kFloats | kTame, erf(x))
ROW(sin,           "Sin",            "sin",                 1, kFloats | kLibrary | kTame, sin(x))
ROW(cos,           "Cos",            "cos",                 1, kFloats | kLibrary | kTame, cos(x))
ROW(tan,           "Tan",            "tan",                 1, kFloats | kLibrary, tan(x))
ROW(asin,          "Asin",           "asin",                1, kFloats | kLibrary, asin(x))
ROW(acos,          "Acos",           "acos",                1, kFloats | kLibrary, acos(x))
ROW(atan,          "Atan",           "atan",                1, kFloats | kLibrary, atan(x))
ROW(sinh,          "Sinh",           "sinh",                1, kFloats | kLibrary, sinh(x))
ROW(cosh,          "Cosh",           "cosh",                1, kFloats | kLibrary, cosh(x))
ROW(tanh,          "",               "tanh",                1, kFloats | kFuses | kTame, tanh(x))
ROW(asinh,         "Asinh",          "asinh",               1, kFloats | kLibrary, asinh(x))
ROW(acosh,         "Acosh",          "acosh",               1, kFloats | kLibrary, acosh(x))
ROW(atanh,         "Atanh",          "atanh",               1, kFloats | kLibrary, atanh(x))

ROW(relu,          "",               "relu",                1, kNumbers | kFuses | kTame, max(x, 0))
ROW(relu6,         "",               "relu6",               1, kNumbers | kFuses | kTame, min(max(x, 0), 6))
ROW(sigmoid,       "",               "sigmoid",             1, kFloats | kFuses | kTame, 1 / (1 + exp(-x)))
ROW(silu,          "",               "silu",                1, kFloats | kFuses | kTame, x / (1 + exp(-x)))
ROW(gelu,          "",               "gelu",                1, kFloats | kFuses | kTame, 0.5 * x * (1 + erf(x * 0.7071067811865476)))
ROW(gelu_tanh,     "",               "",                    1, kFloats | kFuses | kTame, x / (1 + exp(-1.5957691216057308 * x * (1 + 0.044715 * x * x))))
// The six straight pieces of TTNN's approximate GELU, which only lowering asks for.
ROW(gelu_fast,     "",               "",                    1, kFloats,  select(abs(x) < 3, 0.5 * x + select(abs(x) < 1,
                                                           select(abs(x) < 0.5, 0.1928 * abs(x) - 0.0001, 0.4939 * abs(x) - 0.1604),
                                                           select(abs(x) < 1.5, 0.6188 * abs(x) - 0.2796,
                                                           select(abs(x) < 2, 0.6099 * abs(x) - 0.2635, 0.5402 * abs(x) - 0.1194))),
                                                           max(x, 0)))
ROW(softplus,      "",               "softplus",            1, kFloats | kLibrary | kTame, max(x, 0) + log1p(exp(-abs(x))))  // exp cannot overflow
ROW(hardsigmoid,   "",               "hardsigmoid",         1, kFloats | kTame, min(max(x + 3, 0), 6) / 6)
ROW(hardswish,     "",               "hardswish",           1, kFloats | kFuses | kTame, x * (min(max(x + 3, 0), 6) / 6))

ROW(add,           "Add",            "add",                 2, kAny | kCommutes | kTame, x + y)
ROW(sub,           "Sub",            "subtract",            2, kAny | kTame, x - y)
ROW(mul,           "Mul",            "multiply",            2, kAny | kCommutes | kTame, x * y)
ROW(div,           "Div",            "divide",              2, kNumbers,         divide(x, y))
ROW(pow,           "",               "pow",                 2, kNumbers | kLibrary, pow(x, y))
ROW(maximum,       "",               "maximum",             2, kAny | kCommutes, max(x, y))
ROW(minimum,       "",               "minimum",             2, kAny | kCommutes, min(x, y))
ROW(fmod,          "",               "fmod",                2, kNumbers | kLibrary, fmod(x, y))
ROW(mod,           "",               "remainder",           2, kNumbers | kLibrary, fmod(x, y) + select((fmod(x, y) != 0) & ((x < 0) ^ (y < 0)), y, 0))

ROW(equal,         "Equal",          "eq",                  2, kAny | kPredicate | kCommutes, x == y)
ROW(not_equal,     "",               "ne",                  2, kAny | kPredicate | kCommutes, x != y)
ROW(less,          "Less",           "lt",                  2, kAny | kPredicate,             x < y)
ROW(less_equal,    "LessOrEqual",    "le",                  2, kAny | kPredicate,             x <= y)
ROW(greater,       "Greater",        "gt",                  2, kAny | kPredicate,             x > y)
ROW(greater_equal, "GreaterOrEqual", "ge",                  2, kAny | kPredicate,             x >= y)
ROW(isnan,         "IsNaN",          "isnan",               1, kFloats | kPredicate,          x != x)
ROW(isinf,         "",               "isinf",               1, kFloats | kPredicate,          abs(x) == INFINITY)

ROW(not_,          "Not",            "logical_not",         1, kLogic,             x == 0)
ROW(and_,          "And",            "logical_and",         2, kLogic | kCommutes, (x != 0) & (y != 0))
ROW(or_,           "Or",             "logical_or",          2, kLogic | kCommutes, (x != 0) | (y != 0))
ROW(xor_,          "Xor",            "logical_xor",         2, kLogic | kCommutes, (x != 0) ^ (y != 0))
ROW(where,         "",               "where",               3, kAny | kCondition,  select(x != 0, y, z))

ROW(bit_not,       "BitwiseNot",     "bitwise_not",         1, kIntegers,             ~x)
ROW(bit_and,       "BitwiseAnd",     "bitwise_and",         2, kIntegers | kCommutes, x & y)
ROW(bit_or,        "BitwiseOr",      "bitwise_or",          2, kIntegers | kCommutes, x | y)
ROW(bit_xor,       "BitwiseXor",     "bitwise_xor",         2, kIntegers | kCommutes, x ^ y)
ROW(shift_left,    "",               "bitwise_left_shift",  2, kIntegers,             shift_left(x, y))
ROW(shift_right,   "",               "bitwise_right_shift", 2, kIntegers,             shift_right(x, y))
// clang-format on
