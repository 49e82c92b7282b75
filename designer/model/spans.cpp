#include "designer/model/spans.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <optional>
#include <sstream>

#include "base/error.hpp"

namespace bennu::designer {
namespace {

using Form = Span::Form;
using Kind = Yaml::Kind;

constexpr std::string_view kBlank = " \t\r\n";
constexpr std::string_view kWordEnd = " \t\r\n,]}";

bool is_blank(char c) { return kBlank.find(c) != std::string_view::npos; }

// yaml-cpp says what comes, but not where it ends. So a cursor follows its events through the text.
class SpanFinder final : public YAML::EventHandler {
 public:
  explicit SpanFinder(std::string_view text) : text_(text) {}

  std::optional<Span> root;

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {
    for (;;) {
      const std::string_view rest = text_.substr(ahead());
      if (rest.starts_with('%')) {
        at_ = line_end(text_, ahead());
      } else if (rest.starts_with("---") || rest.starts_with("...")) {
        at_ = ahead() + 3;
      } else {
        return;
      }
    }
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t anchor) override {
    if (open_.empty()) return;
    Span span = start(Kind::kNull, "", anchor);
    const std::string_view word = text_.substr(ahead(), word_end(ahead()) - ahead());
    if (word == "~" || word == "null" || word == "Null" || word == "NULL") {
      span.form = Form::kWord;
      span.content = ahead();
      at_ = word_end(span.content);
    }
    finish(std::move(span));
  }

  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t anchor) override {
    Span span = start(Kind::kNull, "", 0);
    span.form = Form::kAlias;
    span.anchor = anchor;
    expect('*');
    at_ = word_end(at_);
    finish(std::move(span));
  }

  void OnScalar(const YAML::Mark& /*mark*/, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Span span = start(Kind::kScalar, tag, anchor);
    span.form = Form::kWord;
    span.content = at_ = ahead();
    if (peek() == '"' || peek() == '\'') {
      pass_quoted();
    } else {
      if (peek() == '|' || peek() == '>') at_ = line_end(text_, at_);
      pass_unquoted(value);
    }
    if (awaits_key()) span.key = value;
    finish(std::move(span));
  }

  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(start(Kind::kList, tag, anchor), style, '[');
  }
  void OnSequenceEnd() override { close(']'); }
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(start(Kind::kMap, tag, anchor), style, '{');
  }
  void OnMapEnd() override { close('}'); }

 private:
  struct Open {
    Span span;
    std::optional<Span> key;  // Whose value comes next.
  };

  char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  std::size_t word_end(std::size_t from) const { return std::min(text_.find_first_of(kWordEnd, from), text_.size()); }
  bool awaits_key() const { return !open_.empty() && open_.back().span.kind == Kind::kMap && !open_.back().key; }

  // Past blanks and comments.
  std::size_t ahead() const {
    std::size_t next = at_;
    while (next < text_.size() && (is_blank(text_[next]) || text_[next] == '#')) {
      next = text_[next] == '#' ? line_end(text_, next) : next + 1;
    }
    return next;
  }

  bool take(char wanted) {
    const std::size_t next = ahead();
    if (next == text_.size() || text_[next] != wanted) return false;
    at_ = next + 1;
    return true;
  }

  [[noreturn]] void give_up() const {
    const auto line = std::count(text_.begin(), text_.begin() + ahead(), '\n') + 1;
    throw Error("line " + std::to_string(line) + " has a form of YAML that can only be edited as text");
  }

  void expect(char wanted) {
    if (!take(wanted)) give_up();
  }

  void pass_quoted() {
    const char quote = text_[at_++];
    for (; at_ < text_.size(); ++at_) {
      const bool is_escape = quote == '"' ? peek() == '\\' : text_.substr(at_, 2) == "''";
      if (is_escape) {
        ++at_;
      } else if (peek() == quote) {
        ++at_;
        return;
      }
    }
    at_ = text_.size();
    give_up();
  }

  // Such a value differs from what is written only in its blanks.
  void pass_unquoted(const std::string& value) {
    for (const char c : value) {
      if (is_blank(c)) continue;
      while (is_blank(peek())) ++at_;
      if (at_ == text_.size() || peek() != c) give_up();
      ++at_;
    }
  }

  Span start(Kind kind, const std::string& tag, YAML::anchor_t anchor) {
    Span span{.kind = kind, .anchor = anchor};
    if (!open_.empty()) lead_in(span, open_.back());
    for (int property = 0; property < 2; ++property) {
      if ((anchor != 0 && take('&')) || (tag.size() > 1 && take('!'))) at_ = word_end(at_);
    }
    span.content = at_;
    return span;
  }

  void lead_in(Span& span, const Open& parent) {
    if (parent.key) {
      span.key = parent.key->key;
      span.entry = parent.key->entry;
      span.key_end = at_;
      take(':');
    } else if (parent.span.form == Form::kBlock && parent.span.kind == Kind::kList) {
      expect('-');
      span.entry = at_ - 1;
    } else {
      if (!parent.span.items.empty()) take(',');
      span.entry = at_ = ahead();
    }
    span.lead = at_;
  }

  void open(Span span, YAML::EmitterStyle::value style, char bracket) {
    span.form = Form::kBlock;
    if (style == YAML::EmitterStyle::Flow) span.form = take(bracket) ? Form::kFlow : Form::kPair;
    open_.push_back({.span = std::move(span)});
  }

  void close(char bracket) {
    Span span = std::move(open_.back().span);
    open_.pop_back();
    if (span.form == Form::kFlow) {
      take(',');
      expect(bracket);
    }
    if (span.form == Form::kBlock) at_ = line_end(text_, at_);
    finish(std::move(span));
  }

  void finish(Span span) {
    span.end = at_;
    if (open_.empty()) {
      root = std::move(span);
    } else if (awaits_key()) {
      open_.back().key = std::move(span);
    } else {
      open_.back().key.reset();
      open_.back().span.items.push_back(std::move(span));
    }
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::vector<Open> open_;
};

}  // namespace

Span find_spans(std::string_view text) {
  std::string plain(text);
  std::ranges::replace(plain, '\r', '\n');
  std::istringstream stream(plain);
  SpanFinder finder(text);
  try {
    YAML::Parser parser(stream);
    while (!finder.root && parser.HandleNextDocument(finder)) {
    }
  } catch (const YAML::Exception& error) {
    throw Error("this is not valid YAML: " + error.msg);
  }
  return finder.root ? std::move(*finder.root) : Span{.lead = text.size(), .content = text.size(), .end = text.size()};
}

std::size_t line_start(std::string_view text, std::size_t position) {
  return position == 0 ? 0 : text.find_last_of("\r\n", position - 1) + 1;
}

std::size_t line_end(std::string_view text, std::size_t position) {
  return std::min(text.find_first_of("\r\n", position), text.size());
}

std::size_t next_line(std::string_view text, std::size_t position) {
  const std::size_t end = line_end(text, position);
  return std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size());
}

}  // namespace bennu::designer
