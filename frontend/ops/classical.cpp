// Features and decision trees, from the machine learning that came before neural networks.

#include <algorithm>

#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

Value array_feature_extractor(Node& n) {
  return gather(n.input().rank() == 1 ? unsqueeze(n.input(), 0) : n.input(), fit(n.input(1), {-1}), -1);
}

/// How often each of `grams`, which is `[count,length]`, occurs in each row of `tokens`.
Value occurrences(Value tokens, Value grams, int64_t max_skip) {
  const int64_t length = grams.dim(1);
  Value counts = filled(tokens, {tokens.dim(0), 1, grams.dim(0)}, 0);
  for (int64_t step = 1; step - 1 <= (length == 1 ? 0 : max_skip); unrolled(++step)) {
    const int64_t starts = tokens.dim(1) - (length - 1) * step;
    if (starts <= 0) break;
    const Value windows = gather(tokens, along(iota(tokens, starts), 0, 3) + iota(tokens, length) * step, 1);
    const Value matches = reduce(ops::reduce_min, cast(emit(ops::equal, {windows, grams}), DType::I64), {3});
    counts = counts + reduce(ops::reduce_sum, squeeze(matches, 3), {1});
  }
  return cast(squeeze(counts, 1), DType::F32);
}

Value tf_idf_vectorizer(Node& n) {
  const Value tokens = cast(n.input().rank() == 1 ? unsqueeze(n.input(), 0) : n.input(), DType::I64);
  const Value pool = index_list(tokens, n.ints("pool_int64s"));
  Ints bounds = n.ints("ngram_counts");
  bounds.push_back(pool.elements());
  require(bounds.front() >= 0 && std::ranges::is_sorted(bounds), "its ngram_counts do not divide its pool");
  Values counts;
  for (int64_t length = 1; length < std::ssize(bounds); ++length) {
    const Value grams = fit(slice(pool, 0, bounds[length - 1], bounds[length] - bounds[length - 1]), {-1, length});
    const bool counted = length >= n.integer("min_gram_length") && length <= n.integer("max_gram_length");
    counts.push_back(occurrences(counted ? tokens : slice(tokens, 1, 0, 0), grams, n.integer("max_skip_count")));
  }
  const Ints places = n.ints("ngram_indexes");
  require(!places.empty() && std::ranges::max(places) < kMaxElements, "its ngram_indexes are empty or too large");
  const Value found = concat(counts, 1), zeros = filled(found, {found.dim(0), std::ranges::max(places) + 1}, 0);
  Value y = scatter_along(zeros, index_list(found, places), found, 1, ops::add);
  const std::string mode = n.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") y = apply(ops::minimum, y, 1);
  if (const auto weights = n.reals("weights"); mode != "TF" && !weights.empty()) {
    y = y * table(y, {std::ssize(weights)}, weights);
  }
  return n.input().rank() == 1 ? squeeze(y, 0) : y;
}

/// The nodes of all trees, and after them the leaves as nodes that lead to themselves.
struct Forest {
  int64_t nodes = 0;
  Ints if_false, if_true;

  explicit Forest(Node& n) : nodes(std::ssize(n.ints("nodes_featureids"))) {
    const int64_t leaves = std::ssize(n.ints("leaf_targetids"));
    const auto branches = [&](std::string_view ids, std::string_view flags) {
      Ints next = int_range(0, nodes + leaves);
      const Ints targets = n.ints(ids), is_leaf = n.ints(flags);
      require(std::ssize(targets) == nodes && std::ssize(is_leaf) == nodes, "its lists of nodes differ in length");
      for (int64_t i = 0; i < nodes; ++i) {
        require(targets[i] >= 0 && targets[i] < (is_leaf[i] ? leaves : nodes), "node {} leads nowhere", i);
        next[i] = targets[i] + (is_leaf[i] ? nodes : 0);
      }
      return next;
    };
    if_false = branches("nodes_falsenodeids", "nodes_falseleafs");
    if_true = branches("nodes_truenodeids", "nodes_trueleafs");
  }

  int64_t depth(Ints level) const {
    for (int64_t steps = 0;; ++steps) {
      std::erase_if(level, [&](int64_t node) { return node < 0 || node >= nodes; });
      if (level.empty()) return steps;
      require(steps < nodes, "a tree has a cycle");
      Ints next;
      for (int64_t node : level) next.insert(next.end(), {if_false[node], if_true[node]});
      std::ranges::sort(next);
      level.assign(next.begin(), std::unique(next.begin(), next.end()));
    }
  }
};

/// Whether each row passes each node's test, as `[rows,nodes]`.
Value node_tests(Node& n) {
  constexpr OpType kComparisons[] = {ops::less_equal, ops::less,  ops::greater_equal,
                                     ops::greater,    ops::equal, ops::not_equal};
  const Value x = gather(n.input(), index_list(n.input(), n.ints("nodes_featureids")), 1);
  const Value modes = n.tensor("nodes_modes"), splits = n.tensor("nodes_splits");
  Value passes = filled(modes, x.shape(), 0);
  if (n.has("membership_values")) {
    // The sets follow one another in the order of their nodes, each ended by a NaN.
    const Value members = n.tensor("membership_values");
    const Ints kinds = n.constant(modes).ints();
    Ints owners;
    auto owner = std::ranges::find(kinds, std::ssize(kComparisons));
    for (double member : n.constant(members).reals()) {
      require(owner != kinds.end(), "it has more sets than nodes that test for membership");
      owners.push_back(owner - kinds.begin());
      if (std::isnan(member)) owner = std::find(owner + 1, kinds.end(), std::ssize(kComparisons));
    }
    const Value hits = cast(emit(ops::equal, {gather(x, index_list(x, owners), 1), members}), modes.dtype());
    passes = scatter_along(passes, index_list(x, owners), hits, 1, ops::maximum);
  }
  passes = cast(passes, DType::Bool);
  for (size_t mode = 0; mode < std::size(kComparisons); ++mode) {
    passes = where(apply(ops::equal, modes, mode), emit(kComparisons[mode], {x, splits}), passes);
  }
  const Value if_missing = index_list(x, n.ints("nodes_missing_value_tracks_true", Ints{0}));
  return where(emit(ops::isnan, {x}), cast(if_missing, DType::Bool), passes);
}

/// All rows descend all trees together, one level at a time.
Value tree_ensemble(Node& n) {
  require_rank(n.input(), 2);
  const int64_t aggregate = n.integer("aggregate_function", 1), transform = n.integer("post_transform", 0);
  require(aggregate == 0 || aggregate == 1, "only a sum or an average of the trees is supported");
  require(transform >= 0 && transform <= 2, "only softmax and the logistic function are supported as post_transform");
  const Forest forest(n);
  const Value x = n.input();
  const Value passes = resize_axis(node_tests(n), 1, std::ssize(forest.if_true));
  const Value next = where(passes, index_list(x, forest.if_true), index_list(x, forest.if_false));
  const Ints roots = n.ints("tree_roots");
  Value at = broadcast(index_list(x, roots), {x.dim(0), std::ssize(roots)});
  for (int64_t level = unrolled(forest.depth(roots)); level > 0; --level) at = gather_elements(next, at, 1);

  const Value leaf = at - forest.nodes, targets = gather(index_list(x, n.ints("leaf_targetids")), leaf, 0);
  const Value votes = gather(n.tensor("leaf_weights"), leaf, 0);
  Value y = scatter_along(filled(x, {x.dim(0), n.count("n_targets")}, 0), targets, votes, 1, ops::add);
  if (aggregate == 0) y = y / static_cast<double>(roots.size());
  return transform == 1 ? softmax(y, 1) : transform == 2 ? emit(ops::sigmoid, {y}) : y;
}

}  // namespace

Converters classical_converters() {
  return {
      {"TfIdfVectorizer", tf_idf_vectorizer},
      {"ai.onnx.ml.ArrayFeatureExtractor", array_feature_extractor},
      {"ai.onnx.ml.Binarizer",
       [](Node& n) {
         return cast(apply(ops::greater, widened(n.input()), n.real("threshold", 0)), n.input().dtype());
       }},
      {"ai.onnx.ml.TreeEnsemble", tree_ensemble},
  };
}

}  // namespace tessel::frontend
