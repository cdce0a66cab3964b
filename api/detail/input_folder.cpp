#include "api/detail/input_folder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>

#include "api/detail/files.h"

namespace tessel::api {
namespace {

namespace fs = std::filesystem;

/// The N of a file that is named `prefix` and then N.
std::optional<int64_t> number_of(const fs::path& path, std::string_view prefix) {
  const std::string stem = path.stem();
  if (!stem.starts_with(prefix)) return std::nullopt;
  int64_t number = -1;
  const char* const end = stem.data() + stem.size();
  const bool is_number = std::from_chars(stem.data() + prefix.size(), end, number).ptr == end && number >= 0;
  return is_number ? std::optional(number) : std::nullopt;
}

bool is_tensor_file(const fs::path& path) { return has_extension(path, ".npy") || has_extension(path, ".pb"); }

/// Without folders and hidden files.
std::set<fs::path> list_files(const std::string& folder) {
  std::set<fs::path> files;
  std::error_code error, broken_link;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, error))
    if (!file.path().filename().string().starts_with('.') && !file.is_directory(broken_link)) files.insert(file);
  require(!error, "cannot read the folder: {}", error.message());
  return files;
}

/// Which input a file is for. Inputs that were bound when compiling count too.
class Matcher {
 public:
  Matcher(const Entry& entry, const std::set<fs::path>& files) : entry_(entry), names_(entry.input_names) {
    auto bound = entry.bound_inputs;
    std::ranges::sort(bound, {}, &std::pair<std::string, int64_t>::second);
    for (const auto& [name, position] : bound)
      names_.insert(names_.begin() + std::clamp<int64_t>(position, 0, std::ssize(names_)), name);

    std::set<std::string> taken;
    for (const fs::path& path : files)
      if (is_tensor_file(path) && !number_of(path, "input_")) taken.insert(path.stem());
    for (const fs::path& path : files)
      if (is_tensor_file(path) && number_of(path, "input_"))
        std::erase_if(possible_, [&](Reading reading) {
          const std::optional<std::string> input = read_as(reading, path);
          return !input || taken.contains(*input);
        });
  }

  bool is_input(const std::string& name) const { return std::ranges::contains(names_, name); }
  bool is_bound(const std::string& name) const {
    return std::ranges::contains(entry_.bound_inputs | std::views::keys, name);
  }

  /// The input that the file's own name stands for.
  std::optional<std::string> named_by(const fs::path& path) const {
    return read_as(possible_.contains(Reading::Name) || !number_of(path, "input_") ? Reading::Name : Reading::Position,
                   path);
  }

  /// `stored` is the name that a .pb file gives its tensor, which is surer than a position.
  std::string input_of(const fs::path& path, const std::string& stored) const {
    const std::optional<std::string> named = named_by(path);
    const bool bears_name = named && !number_of(path, "input_");
    if (is_input(stored)) {
      require(!bears_name || *named == stored, "the file is named after one input, but its tensor after {:?}", stored);
      return stored;
    }
    require(stored.empty() || bears_name,
            "its tensor is named {:?}, but the inputs are {}; to replace a weight, compile with --bind", stored,
            entry_.input_names);
    require(named || !number_of(path, ""),
            "the file matches none of the inputs {}; if --dump-tensors wrote it, move those files out of the folder",
            entry_.input_names);
    require(named.has_value(),
            "the file matches none of the inputs {}; name it NAME.npy or input_N.npy, or move it out of the folder",
            entry_.input_names);
    if (!bears_name) require_one_reading(path, *named);
    return *named;
  }

 private:
  /// What `input_N` may mean. Keras calls its inputs input_1, input_2 and so on. Nothing is matched by the last
  /// reading, but a user may have had it in mind.
  enum class Reading : uint8_t { Name, Position, PositionAmongUnbound };

  std::optional<std::string> read_as(Reading reading, const fs::path& path) const {
    if (reading == Reading::Name) return is_input(path.stem()) ? std::optional(path.stem().string()) : std::nullopt;
    const auto number = number_of(path, "input_");
    const std::vector<std::string>& counted = reading == Reading::Position ? names_ : entry_.input_names;
    return number && *number < std::ssize(counted) ? std::optional(counted[*number]) : std::nullopt;
  }

  void require_one_reading(const fs::path& path, const std::string& input) const {
    for (const Reading reading : possible_) {
      const std::string other = read_as(reading, path).value_or(input);
      require(other == input || !possible_.contains(Reading::Name),
              "the file is ambiguous: it is for {:?} by its name, but for {:?} by its position; use --input NAME=FILE",
              input, other);
      require(other == input,
              "the file is ambiguous: it is for {:?} if the inputs that --bind fixed are counted, and for {:?} if not; "
              "name it after its input",
              input, other);
    }
  }

  const Entry& entry_;
  std::vector<std::string> names_;  // in the model's order
  /// Those that find a free input for every numbered file.
  std::set<Reading> possible_{Reading::Name, Reading::Position, Reading::PositionAmongUnbound};
};

/// Any file of another kind may have been meant for the input that has none, and an archive of arrays surely was.
void report_unread(const std::set<fs::path>& files, const std::string& missing, const Listener& listener) {
  for (const fs::path& path : files)
    in_file(path, [&] {
      require(!has_extension(path, ".npz"),
              "a .npz file is not read, and the input {:?} has no file; save each array as NAME.npy", missing);
    });
  for (const fs::path& path : files)
    if (!is_tensor_file(path) && !has_extension(path, ".onnx") && !has_extension(path, ".tsl"))
      listener.on_note(path.string(), "not used, as inputs are read only from .npy and .pb files");
}

}  // namespace

InputFiles read_input_folder(const std::string& folder, const Entry& entry, const Listener& listener) {
  const std::set<fs::path> files = in_file(folder, [&] { return list_files(folder); });
  const Matcher matcher(entry, files);
  InputFiles inputs;
  for (const fs::path& path : files) {
    // ONNX's test folders, and `run --outputs`, put results beside the inputs.
    if (!is_tensor_file(path) || (number_of(path, "output_") && !matcher.is_input(path.stem()))) continue;
    const NamedTensor read = read_tensor(path);
    in_file(path, [&] {
      const auto [held, is_new] = inputs.try_emplace(matcher.input_of(path, read.name), path, read.tensor);
      require(is_new, "{} holds the input {:?} too", held->second.path, held->first);
    });
  }
  for (const fs::path& path : files)
    if (const auto name = matcher.named_by(path); name && !is_tensor_file(path) && !inputs.contains(*name))
      in_file(path, [&] { fail("the input {:?} must be in a .npy or .pb file", *name); });
  in_file(folder, [&] {
    require(
        !inputs.empty() || entry.input_names.empty(), "it holds no .npy or .pb input{}",
        std::ranges::any_of(files, is_tensor_file) ? "; files named output_N are taken for results of --outputs" : "");
  });
  const auto missing =
      std::ranges::find_if(entry.input_names, [&](const auto& name) { return !inputs.contains(name); });
  if (missing != entry.input_names.end()) report_unread(files, *missing, listener);

  std::erase_if(inputs, [&](const auto& input) {
    const bool bound = matcher.is_bound(input.first);
    if (bound)
      listener.on_note(input.second.path, fmt::format("not used, as {:?} was bound when compiling", input.first));
    return bound;
  });
  return inputs;
}

}  // namespace tessel::api
