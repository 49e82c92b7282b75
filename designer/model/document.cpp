#include "designer/model/document.hpp"

#include <filesystem>
#include <utility>

#include "base/units.hpp"
#include "designer/model/drawing.hpp"
#include "designer/model/rewrite.hpp"
#include "processes/columns.hpp"
#include "processes/workflow_steps.hpp"

namespace bennu::designer {

Check check_text(const std::string& text, const std::string& path, const Registry& registry) {
  Check check{.process = load_process_text(text, path, {}, registry, Paths::kHere)};
  const Plan& plan = check.process.plan;
  const std::vector<Names> columns = input_columns(plan, with_workflow_type(registry));
  for (std::size_t op = 0; op < columns.size(); ++op) check.columns[plan.operators[op].name] = columns[op];
  for (const Edge& edge : plan.edges) {
    if (edge.to_port == kFailuresPort) check.columns[plan.operators[edge.to].name] = failure_schema().names();
  }
  return check;
}

Document::Document(const Registry& registry)
    : registry_(&registry), saved_(""), drawing_(std::make_shared<Drawing>()) {}

std::string Document::path_or_untitled() const {
  std::error_code ignored;
  return path_.empty() ? (std::filesystem::current_path(ignored) / "untitled.yaml").string() : path_;
}

void Document::load(std::string text, std::string path, std::optional<std::string> saved) {
  path_ = std::move(path);
  saved_ = std::move(saved);
  now_ = {.text = std::move(text)};
  past_.clear();
  future_.clear();
  run_.clear();
  tree_ = {};
  check_ = {};
  derive();
  opened();
  changed();
}

void Document::mark_saved(std::string path) {
  check_is_current_ = check_is_current_ && path == path_;
  path_ = std::move(path);
  saved_ = now_.text;
  run_.clear();
  changed();
}

void Document::set_check(Check check) {
  check_ = std::move(check);
  check_is_current_ = true;
  checked();
}

void Document::edit(const std::string& what, const std::function<void(Yaml&)>& change, const std::string& run) {
  if (syntax_error_) throw Error("the text is not valid YAML", "Mend it in the text view, or undo.");
  if (tree_.kind != Yaml::Kind::kMap && tree_.kind != Yaml::Kind::kNull) throw Error("this is not a process file");
  const bool continues = !run.empty() && run == run_;
  const Yaml& base = continues ? tree_before_run_ : tree_;
  Yaml wanted = base.kind == Yaml::Kind::kNull ? map_of({{"bennu", scalar("1")}}) : base;
  change(wanted);
  if (same(wanted, tree_)) return;
  if (continues && same(wanted, base)) {
    now_ = std::move(past_.back());
    past_.pop_back();
    run_.clear();
    derive();
  } else {
    Rewritten result = rewrite(continues ? past_.back().text : now_.text, base, wanted);
    record(what, std::move(result.text), run);
    if (!continues) tree_before_run_ = std::move(tree_);
    derive(std::move(result.tree));
  }
  changed();
}

void Document::replace_text(const std::string& what, std::string text, const std::string& run) {
  if (text == now_.text) return;
  record(what, std::move(text), run);
  derive();
  changed();
}

void Document::record(const std::string& what, std::string text, const std::string& run) {
  if (text.size() > kMaxYamlBytes) throw Error("a process file may have at most " + format_size(kMaxYamlBytes));
  if (run.empty() || run != run_) past_.push_back(std::move(now_));
  now_ = {.text = std::move(text), .what = what};
  run_ = run;
  future_.clear();
  std::size_t bytes = 0;
  for (const Version& version : past_) bytes += version.text.size();
  for (; past_.size() > kMostUndoSteps || bytes > kMostUndoBytes; past_.pop_front()) bytes -= past_.front().text.size();
}

void Document::undo() {
  if (past_.empty()) return;
  future_.push_back(std::exchange(now_, std::move(past_.back())));
  past_.pop_back();
  run_.clear();
  derive();
  changed();
}

void Document::redo() {
  if (future_.empty()) return;
  past_.push_back(std::exchange(now_, std::move(future_.back())));
  future_.pop_back();
  derive();
  changed();
}

void Document::derive(std::optional<Yaml> parsed) {
  syntax_error_.reset();
  try {
    tree_ = parsed ? std::move(*parsed) : parse_yaml(now_.text, path_or_untitled());
  } catch (const Error& error) {
    syntax_error_ = error.problem();
  }
  drawing_ = std::make_shared<Drawing>(draw(tree_, *registry_));
  check_is_current_ = false;
}

}  // namespace bennu::designer
