#include "lab/sweep/findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace bennu::sweep {
namespace {

constexpr int kAlphaSteps = 1000;
constexpr std::size_t kFolds = 10;

struct Kind {
  std::string_view name;
  double Errors::* error;
  // A palette that the colour-blind can tell apart, with dashes for print.
  std::string_view colour;
  std::string_view dashes;
};

constexpr std::array kKinds = {Kind{"summarisation", &Errors::summarisation, "#e69f00", "7 3"},
                               Kind{"dias", &Errors::dias, "#0072b2", "2 3"},
                               Kind{"overall", &Errors::overall, "#222222", "none"}};

void describe(const Tree& tree, const std::string& indent, std::string& text) {
  if (tree.branches.empty()) {
    text += fmt::format(" send factor {} ({})\n", tree.label, tree.samples);
    return;
  }
  text += '\n';
  for (std::size_t side = 0; side < 2; ++side) {
    text += fmt::format("{}alpha {} {}:", indent, side == 0 ? "<=" : ">", tree.threshold);
    describe(tree.branches[side], indent + "  ", text);
  }
}

// One chart, with the send factors side by side.
class Panel {
 public:
  static constexpr double kWidth = 440;
  static constexpr double kHeight = 300;

  Panel(std::string& svg, std::size_t place, std::span<const Trial> trials, const std::string& title, double highest)
      : svg_(svg),
        left_(kWidth * static_cast<double>(place % 2) + 56),
        bottom_(kHeight * std::floor(static_cast<double>(place) / 2) + 286),
        column_(kPlotWidth / static_cast<double>(trials.size())),
        step_(round_step(highest)),
        top_(step_ * std::max(1.0, std::ceil(highest / step_))) {
    text(left_, bottom_ - kPlotHeight - 16, R"(font-weight="bold" font-size="14")", title);
    for (int tick = 0; tick * step_ <= top_ * 1.001; ++tick) {
      svg_ += fmt::format(R"(<path d="M{:.1f} {:.1f}h{}" stroke="{}"/>)", left_, y(tick * step_), kPlotWidth,
                          tick == 0 ? "#666" : "#e4e4e4");
      text(left_ - 8, y(tick * step_) + 4, R"(text-anchor="end")", fmt::format("{:.4g}", tick * step_));
    }
    for (std::size_t at = 0; at < trials.size(); ++at) {
      text(x(at), bottom_ + 18, kCentred, std::to_string(trials[at].send_factor));
    }
    text(left_ + kPlotWidth / 2, bottom_ + 36, kCentred, "send factor");
  }

  void line(const std::vector<double>& values, const Kind& kind) {
    std::string points;
    for (std::size_t at = 0; at < values.size(); ++at) {
      points += fmt::format("{:.1f},{:.1f} ", x(at), y(values[at]));
      svg_ += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.5" fill="{}"/>)", x(at), y(values[at]), kind.colour);
    }
    svg_ += fmt::format(R"(<polyline points="{}" {}/>)", points, stroke_of(kind)) + '\n';
  }

  void bar(std::size_t at, double value, const std::string& label) {
    svg_ += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="#8fa9bf"/>)",
                        x(at) - column_ * 0.3, y(value), column_ * 0.6, bottom_ - y(value));
    text(x(at), y(value) - 5, kCentred, label);
  }

  static std::string stroke_of(const Kind& kind) {
    return fmt::format(R"(fill="none" stroke="{}" stroke-width="2" stroke-dasharray="{}")", kind.colour, kind.dashes);
  }

 private:
  static constexpr double kPlotWidth = 360;
  static constexpr double kPlotHeight = 210;
  static constexpr std::string_view kCentred = R"(text-anchor="middle")";

  static double round_step(double highest) {
    if (highest <= 0) return 1;
    const double power = std::pow(10, std::floor(std::log10(highest / 5)));
    for (const double step : {1, 2, 5}) {
      if (step * power * 5 >= highest) return step * power;
    }
    return 10 * power;
  }

  double x(std::size_t at) const { return left_ + column_ * (static_cast<double>(at) + 0.5); }
  double y(double value) const { return bottom_ - kPlotHeight * value / top_; }
  void text(double at_x, double at_y, std::string_view style, const std::string& words) {
    svg_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", at_x, at_y, style, words);
  }

  std::string& svg_;
  double left_;
  double bottom_;
  double column_;
  double step_;
  double top_;
};

double change_in_messages(const Trial& trial, const Trial& first) {
  return first.messages == 0 ? 0
                             : 100 * (static_cast<double>(trial.messages) / static_cast<double>(first.messages) - 1);
}

void draw_errors(std::span<const Trial> trials, std::size_t function, std::string& svg) {
  std::array<std::vector<double>, kKinds.size()> lines;
  double highest = 0;
  for (std::size_t kind = 0; kind < kKinds.size(); ++kind) {
    for (const Trial& trial : trials) {
      highest =
          std::max(highest, lines.at(kind).emplace_back(100 * (trial.errors.at(function).*kKinds.at(kind).error)));
    }
  }
  Panel panel(svg, function, trials, fmt::format("Mean error of the {}, in %", kFunctions.at(function)), highest);
  for (std::size_t kind = 0; kind < kKinds.size(); ++kind) panel.line(lines.at(kind), kKinds.at(kind));
}

void draw_messages(std::span<const Trial> trials, std::string& svg) {
  const Trial& busiest = *std::ranges::max_element(trials, {}, &Trial::messages);
  const bool is_large = busiest.messages >= 1'000'000;
  const auto height = [=](const Trial& trial) { return static_cast<double>(trial.messages) / (is_large ? 1e6 : 1e3); };
  Panel panel(svg, kFunctions.size(), trials,
              fmt::format("Messages without peer sampling, in {}", is_large ? "millions" : "thousands"),
              height(busiest));
  for (std::size_t at = 0; at < trials.size(); ++at) {
    panel.bar(at, height(trials[at]),
              at == 0 ? "" : fmt::format("{:+.0f} %", change_in_messages(trials[at], trials[0])));
  }
}

}  // namespace

std::vector<Sample> best_factors(std::span<const Trial> trials, std::size_t function, double Errors::* weighed) {
  std::vector<Sample> samples;
  for (int step = 0; step <= kAlphaSteps; ++step) {
    const double alpha = static_cast<double>(step) / kAlphaSteps;
    const auto cost = [&](const Trial& trial) {
      const Errors& errors = trial.errors.at(function);
      return alpha * (errors.*weighed) + (1 - alpha) * errors.dias;
    };
    samples.push_back({alpha, std::ranges::min_element(trials, {}, cost)->send_factor});
  }
  return samples;
}

std::vector<Names> table_of(std::span<const Trial> trials) {
  std::vector<Names> rows{{"function", "send_factor"}};
  for (const Kind& kind : kKinds) rows[0].push_back(fmt::format("{}_%", kind.name));
  rows[0].insert(rows[0].end(), {"messages", "messages_change_%"});
  for (std::size_t function = 0; function < kFunctions.size(); ++function) {
    for (const Trial& trial : trials) {
      Names row{std::string(kFunctions.at(function)), std::to_string(trial.send_factor)};
      for (const Kind& kind : kKinds)
        row.push_back(fmt::format("{:.3f}", 100 * (trial.errors.at(function).*kind.error)));
      row.push_back(std::to_string(trial.messages));
      row.push_back(fmt::format("{:.1f}", change_in_messages(trial, trials[0])));
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

std::string trees_of(std::span<const Trial> trials) {
  std::string text;
  for (std::size_t function = 0; function < kFunctions.size(); ++function) {
    for (const Kind& kind : kKinds) {
      if (kind.error == &Errors::dias) continue;
      const std::vector<Sample> samples = best_factors(trials, function, kind.error);
      text += fmt::format("{}{}, alpha * {} + (1 - alpha) * dias, {:.1f} % right in {}-fold cross-validation:",
                          text.empty() ? "" : "\n", kFunctions.at(function), kind.name,
                          100 * cross_validate(samples, kFolds), kFolds);
      describe(grow_tree(samples), "  ", text);
    }
  }
  return text;
}

std::string svg_of(std::span<const Trial> trials) {
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-size="12" )"
      R"(font-family="sans-serif" fill="#222"><title>Errors and messages by send factor</title>)"
      R"(<rect width="{0}" height="{1}" fill="#fff"/>)",
      2 * Panel::kWidth, 2 * Panel::kHeight + 36);
  int left = 56;
  for (const Kind& kind : kKinds) {
    svg += fmt::format(R"(<path d="M{} 20h30" {}/><text x="{}" y="24">{} error</text>)", left, Panel::stroke_of(kind),
                       left + 38, kind.error == &Errors::dias ? "DIAS" : kind.name);
    left += 190;
  }
  for (std::size_t function = 0; function < kFunctions.size(); ++function) draw_errors(trials, function, svg);
  draw_messages(trials, svg);
  return svg + "</svg>\n";
}

}  // namespace bennu::sweep
