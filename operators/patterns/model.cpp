#include "operators/patterns/model.hpp"

#include <filesystem>

#include "base/archive.hpp"
#include "operators/io/file.hpp"

namespace bennu::patterns {
namespace {

constexpr std::string_view kFirstLine = "Bennu pattern model\n";
constexpr std::uint64_t kMostModelBytes = 16 * kMiB;

struct Model {
  WindowSize window;
  std::vector<Names> patterns;  // The types of their steps. Their first mentions number the network's inputs.
  Network network;

  void serialize(auto& archive, unsigned /*version*/) { archive(window, patterns, network); }
};

std::vector<Names> steps_by_name(const Policy& policy) {
  std::vector<Names> patterns;
  for (const Pattern& pattern : policy.patterns()) {
    Names& names = patterns.emplace_back();
    for (const Symbol type : pattern.steps) names.push_back(policy.types().name(type));
  }
  return patterns;
}

std::string draft_of(const std::string& path) { return path + ".unfinished"; }

Model model_in(const std::string& path) {
  const File file(path, File::Mode::kRead);
  const Bytes bytes = file.size() <= kMostModelBytes ? file.read(0, file.size()) : "";
  if (!bytes.starts_with(kFirstLine)) throw Error(in_quotes(path) + " is not a model");
  try {
    const auto [content, checksum] = decode<std::pair<Bytes, std::uint64_t>>(bytes.substr(kFirstLine.size()));
    Reader::require(stable_hash(content) == checksum, "its checksum is wrong");
    auto model = decode<Model>(content);
    Reader::require(model.network.is_sound() && model.network.shape().patterns == model.patterns.size(),
                    "its weights are wrong");
    return model;
  } catch (const DecodeError& error) {
    throw Error("the model " + in_quotes(path) + " cannot be read: " + error.problem().cause);
  }
}

}  // namespace

Network untrained_network(const Policy& policy, std::uint32_t units, std::uint64_t seed) {
  Symbol highest = kOtherType;
  for (const Pattern& pattern : policy.patterns()) highest = std::max(highest, std::ranges::max(pattern.steps));
  return {{highest + 1U, units, static_cast<std::uint32_t>(policy.patterns().size())}, seed};
}

void check_model_path(const std::string& path) {
  if (std::filesystem::exists(path)) {
    const File file(path, File::Mode::kRead);
    if (!kFirstLine.starts_with(file.read(0, std::min<std::uint64_t>(file.size(), kFirstLine.size())))) {
      throw UsageError(in_quotes(path) + " exists, and is not a model", "Remove it, or choose another name.");
    }
  }
  const File draft(draft_of(path), File::Mode::kCreate);
  std::filesystem::remove(draft_of(path));
}

void write_model(const std::string& path, const Network& network, const Policy& policy, WindowSize window) {
  const Bytes content = encode(Model{window, steps_by_name(policy), network});
  const std::string draft = draft_of(path);
  const File file(draft, File::Mode::kCreate);
  file.truncate(0);
  file.write(0, Bytes(kFirstLine) + encode(std::pair(content, stable_hash(content))));
  file.sync();
  std::filesystem::rename(draft, path);
  file.sync_folder();
}

Network read_model(const std::string& path, const Policy& policy, WindowSize window) {
  try {
    Model model = model_in(path);
    if (model.window != window) throw Error(in_quotes(path) + " was trained for windows of " + model.window.text());
    if (model.patterns != steps_by_name(policy)) {
      throw Error(in_quotes(path) + " was trained for other patterns, or for another order of them");
    }
    return std::move(model.network);
  } catch (const Error& error) {
    const Problem& problem = error.problem();
    const std::string cause = problem.file.empty() ? problem.cause : in_quotes(path) + ": " + problem.cause;
    throw UsageError({.key = "model", .cause = cause, .fix = "Make one with `bennu patterns train`."});
  }
}

}  // namespace bennu::patterns
