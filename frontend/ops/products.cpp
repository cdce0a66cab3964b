// Matrix products. All of them become transposes and reshapes around `matmul`.

#include <algorithm>
#include <cctype>
#include <map>

#include "frontend/ops/activations.h"
#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

Value transposed_if(bool condition, Value x) { return condition && x.rank() > 1 ? swap_axes(x, -1, -2) : x; }

Value scaled(Value x, double factor) {
  return is_float(x.dtype()) || factor == std::trunc(factor) ? x * factor
                                                             : cast(cast(x, DType::F64) * factor, x.dtype());
}

Value gemm(Node& n) {
  const Value a = transposed_if(n.flag("transA"), n.input(0)), b = transposed_if(n.flag("transB"), n.input(1));
  const Value y = scaled(product(a, b), n.real("alpha", 1));
  return n.optional(2) && n.real("beta", 1) != 0 ? y + scaled(n.input(2), n.real("beta", 1)) : y;
}

Value fused_gemm(Node& n) {
  std::vector<double> parameters;
  for (std::string_view name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (n.has(name)) parameters.push_back(n.real(name));
  }
  return activation(n.text("activation"), parameters)(gemm(n));
}

Value fused_matmul(Node& n) {
  const auto operand = [&](Value x, std::string_view batch_flag, std::string_view flag) {
    return transposed_if(n.flag(flag), n.flag(batch_flag) ? move_axis(x, 0, -2) : x);
  };
  return product(operand(n.input(0), "transBatchA", "transA"), operand(n.input(1), "transBatchB", "transB")) *
         n.real("alpha", 1);
}

/// Every row meets every group's matrix, and the chosen results are picked out: no weight is copied per row.
Value grouped_matmul(Node& n) {
  const Value groups = n.input(2);
  require_rank(groups, 2);
  Value all = swap_axes(matmul(n.input(0), transposed_if(n.flag("transB"), n.input(1))), 0, 1);
  return emit(ops::gather_nd, {plus(all, n.optional(3)), unsqueeze(groups, -1)}, {{attr::batch_dims, 1}});
}

/// Gaussian elimination with partial pivoting, one column at a time.
Value determinant(Node& n) {
  Value rest = widened(n.input());
  require(rest.dim(-1) == rest.dim(-2), "{} does not hold square matrices", rest.type());
  const int64_t rows = rest.rank() - 2;
  const Shape batch(rest.shape().begin(), rest.shape().begin() + rows);
  Value result = filled(rest, batch, 1);
  for (int64_t size = unrolled(rest.dim(-1)); size > 0; --size) {
    const Value best = emit(ops::argmax, {emit(ops::abs, {slice(rest, -1, 0, 1)})}, {{attr::axis, rows}});
    const Value first = slice(rest, rows, 0, 1), row = gather_elements(rest, broadcast(best, first.shape()), rows);
    const Value pivot = slice(row, -1, 0, 1);
    result = result * reshape(where(apply(ops::equal, best, 0), pivot, -pivot), batch);
    const Value others = slice(where(emit(ops::equal, {positions(rest, rows), best}), first, rest), rows, 1, size - 1);
    const Value divisor = where(apply(ops::equal, pivot, 0), scalar_like(pivot, 1), pivot);
    rest = slice(others - slice(others, -1, 0, 1) / divisor * row, -1, 1, size - 1);
  }
  return cast(result, n.input().dtype());
}

/// An operand of Einsum, with a letter for each axis. The axes of an ellipsis are the digits from the last one back.
struct Term {
  Value value;
  std::string labels;

  bool has(char label) const { return labels.contains(label); }
  int64_t axis(char label) const { return static_cast<int64_t>(labels.find(label)); }
  int64_t size(char label) const { return value.dim(axis(label)); }
  Shape sizes(const std::string& of) const {
    Shape shape;
    for (char label : of) shape.push_back(size(label));
    return shape;
  }
  Value arranged(const std::string& order) const {
    Ints permutation;
    for (char label : order) permutation.push_back(axis(label));
    return transpose(value, permutation);
  }
};

std::string with_ellipsis(std::string labels, int64_t axes) {
  const size_t dots = labels.find("...");
  if (dots == std::string::npos) return labels;
  std::string digits;
  while (axes-- > 0) digits += static_cast<char>('0' + axes);
  return labels.replace(dots, 3, digits);
}

/// Takes the diagonal wherever a label repeats, and sums over the labels that nothing else needs.
Term tidied(Term term, const std::string& needed) {
  for (auto axis = std::ssize(term.labels) - 1; axis >= 0; --axis) {
    const char label = term.labels[axis];
    if (term.axis(label) != axis) {
      const Value diagonal = emit(ops::equal, {positions(term.value, axis), positions(term.value, term.axis(label))});
      term.value = where(diagonal, term.value, scalar_like(term.value, 0));
    } else if (needed.contains(label)) {
      continue;
    }
    term.value = squeeze(reduce(ops::reduce_sum, term.value, {axis}), axis);
    term.labels.erase(axis, 1);
  }
  return term;
}

/// The labels that both terms have with one size. Where one term only broadcasts, each can be summed by itself.
std::string matched_labels(const Term& a, const Term& b) {
  std::string labels = a.labels;
  std::erase_if(labels, [&](char label) { return !b.has(label) || a.size(label) != b.size(label); });
  return labels;
}

/// Fails unless each label has one size, apart from 1 in a term that broadcasts.
void check_sizes(const std::vector<Term>& terms) {
  std::map<char, const Term*> deciding;
  for (const Term& term : terms) {
    for (int64_t axis = 0; axis < term.value.rank(); ++axis) {
      const char label = term.labels[axis];
      const int64_t size = term.value.dim(axis);
      const Term& other = size == 1 ? term : *deciding.try_emplace(label, &term).first->second;
      for (const int64_t expected : {term.size(label), other.size(label)})
        require(size == expected, "its equation gives {} the sizes {} and {}",
                std::isdigit(static_cast<uint8_t>(label)) ? "an axis of '...'" : fmt::format("'{}'", label), expected,
                size);
    }
  }
}

Term contract(Term a, Term b, const std::string& needed) {
  const std::string kept = needed + matched_labels(a, b);
  a = tidied(a, kept);
  b = tidied(b, kept);
  std::string batch, inner, rows, columns;
  for (char label : a.labels) (!b.has(label) ? rows : needed.contains(label) ? batch : inner) += label;
  for (char label : b.labels) {
    if (!a.has(label)) columns += label;
  }
  const auto as_matrices = [&](const Term& term, const std::string& first, const std::string& second) {
    const Value arranged = term.arranged(batch + first + second);
    const Shape matrix{element_count(term.sizes(first)), element_count(term.sizes(second))};
    return regroup(arranged, std::ssize(batch), arranged.rank(), matrix);
  };
  const Value result = matmul(as_matrices(a, rows, inner), as_matrices(b, inner, columns));
  Shape sizes = a.sizes(rows);
  for (int64_t size : b.sizes(columns)) sizes.push_back(size);
  return {regroup(result, std::ssize(batch), result.rank(), sizes), batch + rows + columns};
}

Value einsum(Node& n) {
  std::string equation = n.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow) + ",", all;
  std::vector<Term> terms;
  int64_t ellipsis = 0;
  for (Value input : n.inputs()) {
    const std::string labels = rest.substr(0, rest.find(','));
    rest.erase(0, labels.size() + 1);
    const int64_t unnamed = input.rank() - std::ranges::count_if(labels, [](uint8_t c) { return std::isalpha(c); });
    terms.push_back({input, with_ellipsis(labels, unnamed)});
    require(std::ssize(terms.back().labels) == input.rank(), "its equation does not fit {}", input.type());
    ellipsis = std::max(ellipsis, unnamed);
    all += terms.back().labels;
  }
  require(rest.empty() && !terms.empty(), "its equation does not fit its {} inputs", terms.size());
  check_sizes(terms);

  std::string output = arrow == std::string::npos ? "..." : equation.substr(arrow + 2);
  for (char label = 'A'; label <= 'z' && arrow == std::string::npos; ++label) {
    if (std::ranges::count(all, label) == 1) output += label;
  }
  output = with_ellipsis(output, ellipsis);
  require(output.find_first_not_of(all) == std::string::npos, "its equation's output has a label that no input has");

  Term result = terms.front();
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = output;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    result = contract(result, terms[i], needed);
  }
  return tidied(result, output).arranged(output);
}

}  // namespace

Converters product_converters() {
  return {
      {"Det", determinant},
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"GroupedMatMul", grouped_matmul},
      {"MatMul", [](Node& n) { return product(n.input(0), n.input(1)); }},
      {"com.microsoft.FusedGemm", fused_gemm},
      {"com.microsoft.FusedMatMul", fused_matmul},
  };
}

}  // namespace tessel::frontend
