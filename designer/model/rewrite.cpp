#include "designer/model/rewrite.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "designer/model/spans.hpp"
#include "designer/model/tree.hpp"

namespace bennu::designer {
namespace {

using Form = Span::Form;
using Kind = Yaml::Kind;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kMergeKey = "<<";
constexpr std::size_t kLongestFlow = 90;

bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }

bool can_be_plain(std::string_view text) {
  const auto is_safe = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_./+-").find(c) != std::string_view::npos;
  };
  return !text.empty() && std::ranges::all_of(text, is_safe) && lower_case(text) != "null" && text != "-" &&
         !text.starts_with("---") && !text.starts_with("...");
}

// `quote` is the first character of what it replaces.
std::string write_text(std::string_view text, char quote = ' ') {
  if (quote != '"' && quote != '\'' && can_be_plain(text)) return std::string(text);
  const bool single = quote == '\'' && std::ranges::none_of(text, is_control);
  std::string written(1, single ? '\'' : '"');
  for (const char c : text) {
    if (single ? c == '\'' : c == '"' || c == '\\') written += single ? '\'' : '\\';
    if (c == '\n') {
      written += "\\n";
    } else {
      written += is_control(c) ? fmt::format("\\x{:02x}", c) : std::string(1, c);
    }
  }
  return written + written.front();
}

// Where a value goes.
struct Place {
  std::size_t depth = 0;   // 0 for the root, 2 for a box.
  std::size_t column = 0;  // Of its key or dash.
  bool in_flow = false;
  bool in_list = false;
};

bool suits_block(const Yaml& value, const Place& place) {
  if (value.items.empty() || place.in_flow) return false;
  if (value.kind == Kind::kMap && (place.depth <= 2 || place.in_list)) return true;
  return (value.kind == Kind::kList && value.items.front().kind == Kind::kMap) ||
         write_flow(value).size() > kLongestFlow;
}

// Writes what is new, with a file's own line ends and indentation.
struct Style {
  std::string newline = "\n";
  std::size_t indent = 2;

  // What follows a colon or a dash.
  std::string value(const Yaml& value, const Place& place) const {
    if (!suits_block(value, place)) return " " + write_flow(value);
    const std::size_t column = place.column + (place.in_list ? 2 : indent);
    std::string text = lines(value, place.depth, column);
    text.resize(text.size() - newline.size());
    return place.in_list ? " " + text.substr(column) : newline + text;
  }

  std::string entry(const Yaml& entry, const Place& place) const {
    return std::string(place.column, ' ') + (place.in_list ? "-" : write_text(entry.key) + ":") + value(entry, place) +
           newline;
  }

  std::string lines(const Yaml& parent, std::size_t depth, std::size_t column) const {
    std::string text;
    for (const Yaml& item : parent.items) {
      text += entry(item, {.depth = depth + 1, .column = column, .in_list = parent.kind == Kind::kList});
    }
    return text;
  }
};

std::string newline_of(std::string_view text) {
  const std::size_t end = line_end(text, 0);
  return end == text.size() ? "\n" : std::string(text.substr(end, next_line(text, 0) - end));
}

void drop_line_end(std::string& text) {
  if (text.ends_with('\n')) text.pop_back();
  if (text.ends_with('\r')) text.pop_back();
}

// One entry of a list or map as it will be.
struct Piece {
  const Span* span = nullptr;  // Null if it is new.
  const Yaml* before = nullptr;
  const Yaml* after = nullptr;  // Null for a merge that stays.
};

class Rewriter {
 public:
  explicit Rewriter(std::string_view text) : text_(text), root_(find_spans(text)), style_{.newline = newline_of(text)} {
    index_anchors(root_);
    const auto nested = std::ranges::find_if(
        root_.items, [](const Span& item) { return item.form == Form::kBlock && item.kind == Kind::kMap; });
    if (nested != root_.items.end()) style_.indent = column(nested->items.front()) - column(*nested);
  }

  std::string run(const Yaml& before, const Yaml& after) {
    if (root_.form == Form::kAbsent) return std::string(text_) + style_.lines(after, 0, 0);
    // Writing one alias out may take an anchor from another.
    for (;;) {
      const std::size_t known = broken_.size();
      const std::string text = value(root_, before, after, {});
      if (broken_.size() == known) return text + part(root_.end, text_.size());
    }
  }

 private:
  std::string part(std::size_t from, std::size_t to) const { return std::string(text_.substr(from, to - from)); }
  std::size_t column(const Span& span) const { return span.entry - line_start(text_, span.entry); }

  void index_anchors(const Span& span) {
    if (span.anchor != 0 && span.form != Form::kAlias) anchored_[span.anchor] = &span;
    for (const Span& item : span.items) index_anchors(item);
  }

  void break_anchors(const Span& span) {
    if (span.anchor != 0 && span.form != Form::kAlias) broken_.insert(span.anchor);
    for (const Span& item : span.items) break_anchors(item);
  }

  bool has_broken_alias(const Span& span) const {
    if (span.form == Form::kAlias) return broken_.contains(span.anchor);
    return std::ranges::any_of(span.items, [&](const Span& item) { return has_broken_alias(item); });
  }

  // Whether what follows a `<<` brings this key.
  bool provides(const Span& merged, const std::string& key) const {
    if (merged.form == Form::kAlias) {
      return anchored_.contains(merged.anchor) && provides(*anchored_.at(merged.anchor), key);
    }
    return std::ranges::any_of(merged.items, [&](const Span& item) {
      return merged.kind == Kind::kList || item.key == kMergeKey ? provides(item, key) : item.key == key;
    });
  }

  // What takes the place of the span, from its lead to its end.
  std::string value(const Span& span, const Yaml& before, const Yaml& after, const Place& place) {
    const bool unchanged = same(before, after);
    if (unchanged && !has_broken_alias(span)) return part(span.lead, span.end);
    if (!unchanged && span.anchor != 0 && span.form != Form::kAlias) broken_.insert(span.anchor);
    if (span.kind == after.kind && !span.items.empty() && !after.items.empty() && span.form != Form::kPair) {
      const std::vector<Piece> pieces =
          span.kind == Kind::kMap ? map_pieces(span, before, after) : list_pieces(span, before, after);
      break_anchors_of_lost(span, pieces);
      return span.form == Form::kBlock ? block(span, pieces, place.depth + 1) : flow(span, pieces, place.depth + 1);
    }
    break_anchors(span);
    if (span.form == Form::kWord && after.kind == Kind::kScalar) {
      return part(span.lead, span.content) + write_text(after.text, text_[span.content]);
    }
    if (place.in_flow && place.in_list) return write_flow(after);
    const bool lacks_colon = place.in_flow && span.lead == span.key_end;
    return (lacks_colon ? ":" : "") + style_.value(after, place);
  }

  void break_anchors_of_lost(const Span& span, const std::vector<Piece>& pieces) {
    std::vector<const Span*> kept;
    for (const Piece& piece : pieces) {
      if (piece.span != nullptr) kept.push_back(piece.span);
    }
    const bool in_order = std::ranges::is_sorted(kept);  // Or else an alias could come before its anchor.
    for (const Span& item : span.items) {
      if (!in_order || !std::ranges::binary_search(kept, &item)) break_anchors(item);
    }
  }

  // Entries stay where they are written, and a new one follows the one that it follows in `after`.
  std::vector<Piece> map_pieces(const Span& span, const Yaml& before, const Yaml& after) const {
    const bool merges = std::ranges::any_of(span.items, [](const Span& item) { return item.key == kMergeKey; });
    const auto merge_stays = [&](const Span& merge) {
      return !has_broken_alias(merge) && std::ranges::none_of(before.items, [&](const Yaml& entry) {
        return after.find(entry.key) == nullptr && provides(merge, entry.key);
      });
    };
    std::vector<Piece> pieces;
    std::vector<bool> placed(after.items.size());
    bool inherits = merges;
    for (std::size_t i = 0; i < span.items.size(); ++i) {
      const Span& item = span.items[i];
      if (item.key == kMergeKey) {
        inherits = inherits && merge_stays(item);
        if (inherits) pieces.push_back({.span = &item});
        continue;
      }
      std::size_t j = i < placed.size() && !placed[i] && after.items[i].key == item.key ? i : 0;
      while (j < placed.size() && (placed[j] || after.items[j].key != item.key)) ++j;
      const bool is_renamed = j == placed.size() && !merges && placed.size() == span.items.size() &&
                              before.find(after.items[i].key) == nullptr;
      if (is_renamed) j = i;
      if (j == placed.size()) continue;
      placed[j] = true;
      pieces.push_back(
          {.span = &item, .before = merges ? before.find(item.key) : &before.items[i], .after = &after.items[j]});
    }
    add_new_entries(pieces, after, placed, inherits ? &before : nullptr);
    return pieces;
  }

  static void add_new_entries(std::vector<Piece>& pieces, const Yaml& after, const std::vector<bool>& placed,
                              const Yaml* inherited) {
    for (std::size_t j = 0; j < placed.size(); ++j) {
      const Yaml* known = inherited != nullptr ? inherited->find(after.items[j].key) : nullptr;
      if (placed[j] || (known != nullptr && same(*known, after.items[j]))) continue;
      auto where = inherited != nullptr ? pieces.end() : pieces.begin();
      if (j > 0 && inherited == nullptr) where = std::ranges::find(pieces, &after.items[j - 1], &Piece::after) + 1;
      pieces.insert(where, {.after = &after.items[j]});
    }
  }

  // An item keeps its text wherever it moves. One that is like no other is taken for a change of the one at its place.
  static std::vector<Piece> list_pieces(const Span& span, const Yaml& before, const Yaml& after) {
    std::vector<Piece> pieces(after.items.size());
    std::vector<bool> taken(before.items.size());
    const auto match = [&](std::size_t i, std::size_t j, bool must_be_same) {
      if (i >= taken.size() || taken[i] || pieces[j].span != nullptr) return;
      if (must_be_same && !same(before.items[i], after.items[j])) return;
      taken[i] = true;
      pieces[j].span = &span.items[i];
      pieces[j].before = &before.items[i];
    };
    for (std::size_t j = 0; j < pieces.size(); ++j) {
      pieces[j].after = &after.items[j];
      if (pieces.size() == taken.size()) match(j, j, true);
    }
    for (std::size_t j = 0; j < pieces.size(); ++j) {
      for (std::size_t i = 0; i < taken.size() && pieces[j].span == nullptr; ++i) match(i, j, true);
    }
    for (std::size_t j = 0; j < pieces.size(); ++j) match(j, j, false);
    return pieces;
  }

  std::string old_entry(const Piece& piece, const Place& place) {
    const Span& span = *piece.span;
    if (piece.after == nullptr) return part(span.entry, span.end);
    const bool is_renamed = !place.in_list && piece.after->key != span.key;
    return (is_renamed ? write_text(piece.after->key, text_[span.entry]) + part(span.key_end, span.lead)
                       : part(span.entry, span.lead)) +
           value(span, *piece.before, *piece.after, place);
  }

  // Where an entry's lines start, with the comments right above it, but not before `limit`.
  std::size_t head_of(const Span& span, std::size_t limit) const {
    std::size_t head = line_start(text_, span.entry);
    while (head > limit) {
      const std::size_t above = line_start(text_, head - (head >= 2 && part(head - 2, head) == "\r\n" ? 2 : 1));
      if (above < limit || text_.find_first_not_of(' ', above) != above + column(span)) break;
      if (text_[above + column(span)] != '#') break;
      head = above;
    }
    return head;
  }

  std::string block(const Span& span, const std::vector<Piece>& pieces, std::size_t depth) {
    const Span& first = span.items.front();
    const Place place{.depth = depth, .column = column(first), .in_list = span.kind == Kind::kList};
    const bool follows_dash = line_start(text_, first.entry) < span.lead;
    const std::size_t begin = follows_dash ? first.entry : head_of(first, depth == 1 ? first.entry : span.content);
    const auto gap_start = [&](const Span& item) { return next_line(text_, (&item - 1)->end); };
    // Comments that stand apart belong to no entry, and outlast the one below them.
    const auto loose_comments = [&](const Span& item) {
      const std::string gap = &item == &first ? "" : part(gap_start(item), head_of(item, gap_start(item)));
      return gap.find('#') == std::string::npos ? "" : gap;
    };

    std::set<const Span*> lost;
    for (const Span& item : span.items) lost.insert(&item);
    for (const Piece& piece : pieces) lost.erase(piece.span);
    std::string text;
    for (const Piece& piece : pieces) {
      if (piece.span == nullptr) {
        text += style_.entry(*piece.after, place);
        continue;
      }
      for (; !lost.empty() && *lost.begin() < piece.span; lost.erase(lost.begin()))
        text += loose_comments(**lost.begin());
      if (piece.span != &first) {
        text += part(gap_start(*piece.span), piece.span->entry);
      } else {
        text += follows_dash ? std::string(place.column, ' ') : part(begin, first.entry);
      }
      text += old_entry(piece, place) + part(piece.span->end, next_line(text_, piece.span->end));
    }
    for (const Span* item : lost) text += loose_comments(*item);
    drop_line_end(text);
    if (follows_dash) text.erase(0, std::min(place.column, text.find_first_not_of(' ')));
    return part(span.lead, begin) + text;
  }

  std::string flow(const Span& span, const std::vector<Piece>& pieces, std::size_t depth) {
    const Place place{.depth = depth, .in_flow = true, .in_list = span.kind == Kind::kList};
    const Span& last = span.items.back();
    const auto comma_after = [&](const Span* item) {
      return item == nullptr || item == &last ? "" : part(item->end, (item + 1)->entry);
    };
    std::string usual = comma_after(&span.items.front());
    if (usual.empty() || usual.find('#') != std::string::npos) usual = ", ";

    std::string text = part(span.lead, span.items.front().entry);
    for (const Piece& piece : pieces) {
      if (piece.span != nullptr) {
        text += old_entry(piece, place);
      } else {
        text += (place.in_list ? "" : write_text(piece.after->key) + ": ") + write_flow(*piece.after);
      }
      const std::string comma = comma_after(piece.span);
      if (&piece != &pieces.back()) {
        text += comma.empty() ? usual : comma;
      } else if (comma.find('#') != std::string::npos) {
        return text + comma + text_[span.end - 1];
      }
    }
    return text + part(last.end, span.end);
  }

  std::string_view text_;
  Span root_;
  Style style_;
  std::map<std::size_t, const Span*> anchored_;
  std::set<std::size_t> broken_;  // The anchors whose values change or go.
};

}  // namespace

Rewritten rewrite(std::string_view text, const Yaml& before, const Yaml& after) {
  const std::string mark(text.starts_with(kByteOrderMark) ? kByteOrderMark : "");
  std::string body(text.substr(mark.size()));
  const bool lacks_last_line_end = line_start(body, body.size()) != body.size();
  if (lacks_last_line_end) body += newline_of(body);
  Rewritten result{.text = mark + Rewriter(body).run(before, after)};
  if (lacks_last_line_end) drop_line_end(result.text);
  result.tree = parse_yaml(result.text, "");
  if (!same(result.tree, after)) throw Error("the file is written in a way that allows this change only as text");
  return result;
}

std::string write_yaml(const Yaml& map) { return Style().lines(map, 0, 0); }

std::string write_flow(const Yaml& value) {
  if (value.kind == Kind::kNull) return "null";
  if (value.kind == Kind::kScalar) return write_text(value.text);
  const bool is_map = value.kind == Kind::kMap;
  std::string text;
  for (const Yaml& item : value.items) {
    text += (text.empty() ? "" : ", ") + (is_map ? write_text(item.key) + ": " : "") + write_flow(item);
  }
  return is_map ? "{" + text + "}" : "[" + text + "]";
}

std::string replace_lines(std::string_view text, std::size_t from, std::size_t to, std::string_view lines) {
  std::size_t begin = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  for (std::size_t line = 0; line < from; ++line) begin = next_line(text, begin);
  std::size_t end = begin;
  for (std::size_t line = from + 1; line < to; ++line) end = next_line(text, end);
  const std::string newline = newline_of(text);
  std::string result(text.substr(0, begin));
  for (const char c : lines) result += c == '\n' ? newline : std::string(1, c);
  return result.append(text.substr(line_end(text, end)));
}

}  // namespace bennu::designer
