#include "tools/nnctl/plan_svg.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/base/printable.h"
#include "tools/nnctl/plans.h"

namespace nnd::nnctl {
namespace {

// In pixels.
constexpr int kMargin = 16;
constexpr int kTop = 92;
constexpr int kColumnWidth = 330;
constexpr int kGutter = 44;  // Beside the boxes, for the edges that skip rows.
constexpr int kBoxWidth = 250;
constexpr int kBoxHeight = 20;
constexpr int kRowHeight = 30;
constexpr int kStepGap = 22;
constexpr int kCaptionHeight = 24;
constexpr int kCharacterWidth = 7;

/// A plan with more operations has a box for each step instead, and one with more steps is cut.
constexpr size_t kMaxOperationsDrawn = 60;
constexpr size_t kMaxStepsDrawn = 100;
constexpr size_t kMaxReasonLength = 100;

struct Colour {
  std::string_view line;
  std::string_view fill;
};
/// Those of Okabe and Ito, which stay apart for colour-blind readers.
constexpr std::array<Colour, 6> kColours{{{"#0072b2", "#cce3f0"},
                                          {"#d55e00", "#f7dfcc"},
                                          {"#009e73", "#ccece3"},
                                          {"#cc79a7", "#f5e4ed"},
                                          {"#e69f00", "#faeccc"},
                                          {"#56b4e9", "#ddf0fb"}}};

std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char c : Printable(text)) {
    if (c == '&' || c == '<' || c == '>') {
      escaped += fmt::format("&#{};", static_cast<int>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

class Drawing {
 public:
  explicit Drawing(const ipc::PlanReport& plan) : plan_(plan) {
    for (const ipc::StepReport& step : plan.steps) {
      if (std::ranges::count(columns_, step.device) == 0) columns_.emplace_back(step.device);
    }
    // The CPU keeps its place and its colour from one picture to the next.
    std::ranges::stable_partition(columns_,
                                  [](std::string_view name) { return name == "nnd-cpu"; });
  }

  std::string Finish(std::string_view title) && {
    Text(kMargin, 28, R"(font-size="16" font-weight="bold")", title);
    Text(kMargin, 48, "", Headline(plan_));
    for (size_t column = 0; column < columns_.size(); ++column) {
      Text(ColumnX(column), kTop - 12,
           fmt::format(R"(font-size="14" font-weight="bold" fill="{}")", ColourOf(column).line),
           columns_[column]);
    }
    size_t operations = 0;
    for (const ipc::StepReport& step : plan_.steps) operations += step.operations.size();
    for (size_t step = 0; step < std::min(plan_.steps.size(), kMaxStepsDrawn); ++step) {
      if (step > 0 && plan_.steps[step - 1].subgraph != plan_.steps[step].subgraph) boxes_.clear();
      if (operations <= kMaxOperationsDrawn) {
        DrawOperations(step);
      } else {
        DrawWhole(step);
      }
    }
    if (plan_.steps.size() > kMaxStepsDrawn) {
      Text(kMargin, y_ + 14, "",
           fmt::format("and {} more steps", plan_.steps.size() - kMaxStepsDrawn));
      y_ += kRowHeight;
    }
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
        R"(font-family="sans-serif" font-size="12">)"
        "\n"
        R"(<rect width="100%" height="100%" fill="white"/>)"
        "\n{2}"
        R"(<g fill="none" stroke="#555">)"
        "\n{3}</g>\n{4}</svg>\n",
        width_ + kMargin, y_, frames_, edges_, labels_);
  }

 private:
  /// The top left corner of an operation's box.
  struct Point {
    int x = 0;
    int y = 0;
  };

  static int ColumnX(size_t column) {
    return kMargin + static_cast<int>(column) * (kColumnWidth + kMargin);
  }
  static const Colour& ColourOf(size_t column) { return kColours[column % kColours.size()]; }

  void Text(int x, int y, std::string_view attributes, std::string_view text) {
    labels_ +=
        fmt::format("<text x=\"{}\" y=\"{}\" {}>{}</text>\n", x, y, attributes, Escaped(text));
    width_ = std::max(width_, x + static_cast<int>(text.size()) * kCharacterWidth);
  }

  size_t ColumnOf(const ipc::StepReport& step) const {
    return std::ranges::find(columns_, step.device) - columns_.begin();
  }

  std::string Caption(size_t index) const {
    const ipc::StepReport& step = plan_.steps[index];
    return fmt::format("step {}: {}, {} in, {} out", StepLabel(plan_, index),
                       FormatDuration(static_cast<double>(step.predicted_ns)),
                       FormatBytes(step.input_bytes), FormatBytes(step.output_bytes));
  }

  void DrawWhole(size_t index) {
    const ipc::StepReport& step = plan_.steps[index];
    const Colour& colour = ColourOf(ColumnOf(step));
    const Point at{ColumnX(ColumnOf(step)) + kGutter, y_};
    std::map<int, Point> sources;  // By height, so that each has one edge.
    for (const ipc::OperationReport& operation : step.operations) {
      for (const uint32_t source : operation.sources) {
        if (const auto from = boxes_.find(source); from != boxes_.end())
          sources[from->second.y] = from->second;
      }
    }
    for (const auto& [y, from] : sources) DrawEdge(from, at);
    for (const ipc::OperationReport& operation : step.operations) boxes_[operation.index] = at;
    DrawBox(at, 2 * kBoxHeight, colour);
    Text(at.x + 6, at.y + 16, R"(font-size="11")", CountTypes(step.operations, 1));
    Text(at.x + 6, at.y + 32, R"(font-size="10")", Caption(index));
    const std::string reason = Printable(step.reason);
    Text(ColumnX(columns_.size()), y_ + 24, R"(fill="#555")",
         reason.size() > kMaxReasonLength
             ? reason.substr(0, reason.rfind(' ', kMaxReasonLength)) + " ..."
             : reason);
    y_ += kBoxHeight + kRowHeight;
  }

  void DrawBox(Point at, int height, const Colour& colour) {
    labels_ +=
        fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" rx="3" fill="{}" stroke="{}"/>)"
                    "\n",
                    at.x, at.y, kBoxWidth, height, colour.fill, colour.line);
  }

  void DrawOperations(size_t index) {
    const ipc::StepReport& step = plan_.steps[index];
    const size_t column = ColumnOf(step);
    const int x = ColumnX(column);
    const int top = y_;
    std::string_view last_reason;
    y_ += kRowHeight - kBoxHeight;
    for (const ipc::OperationReport& operation : step.operations) {
      DrawOperation(operation, {x + kGutter, y_}, ColourOf(column));
      if (std::exchange(last_reason, operation.reason) != operation.reason) {
        Text(ColumnX(columns_.size()), y_ + 14, R"(fill="#555")", operation.reason);
      }
      y_ += kRowHeight;
    }
    y_ += kCaptionHeight / 2;
    frames_ += fmt::format(
        R"(<rect x="{}" y="{}" width="{}" height="{}" rx="6" fill="#fafafa" stroke="{}"/>)"
        "\n",
        x, top, kColumnWidth, y_ - top, ColourOf(column).line);
    Text(x + kColumnWidth / 2, y_ - 6, R"(font-size="11" text-anchor="middle")", Caption(index));
    y_ += kStepGap;
  }

  void DrawOperation(const ipc::OperationReport& operation, Point at, const Colour& colour) {
    for (const uint32_t source : operation.sources) {
      if (const auto from = boxes_.find(source); from != boxes_.end()) DrawEdge(from->second, at);
    }
    boxes_[operation.index] = at;
    DrawBox(at, kBoxHeight, colour);
    Text(at.x + 6, at.y + 14, "", fmt::format("{} {}", operation.index, operation.type));
    Text(at.x + kBoxWidth - 6, at.y + 14, R"(font-size="10" text-anchor="end")",
         FormatDuration(static_cast<double>(operation.predicted_ns)));
  }

  void DrawEdge(Point from, Point to) {
    if (from.x == to.x && to.y - from.y == kRowHeight) {
      edges_ += fmt::format("<path d=\"M{} {}V{}\"/>\n", to.x + kBoxWidth / 2, from.y, to.y);
      return;
    }
    // From side to side: round through the gutter within a column, or across to another.
    const int from_x = from.x + (from.x < to.x ? kBoxWidth : 0);
    const int to_x = to.x + (to.x < from.x ? kBoxWidth : 0);
    const int bulge = std::min(kGutter, 12 + 4 * (to.y - from.y) / kRowHeight);
    edges_ += fmt::format(
        "<path d=\"M{0} {1}C{2} {1} {3} {5} {4} {5}\"{6}/>\n", from_x, from.y + kBoxHeight * 2 / 3,
        from_x + (from.x < to.x    ? kGutter
                  : from.x == to.x ? -bulge
                                   : -kGutter),
        to_x + (to.x < from.x    ? kGutter
                : from.x == to.x ? -bulge
                                 : -kGutter),
        to_x, to.y + kBoxHeight / 3, from.x == to.x ? "" : R"( stroke-width="2")");
  }

  const ipc::PlanReport& plan_;
  std::vector<std::string_view> columns_;
  std::map<uint32_t, Point> boxes_;  // Of the current subgraph, by index.
  // Painted in this order.
  std::string frames_;
  std::string edges_;
  std::string labels_;
  int width_ = 0;
  int y_ = kTop;
};

}  // namespace

std::string DrawPlan(const ipc::PlanReport& plan, std::string_view title) {
  return Drawing(plan).Finish(title);
}

}  // namespace nnd::nnctl
