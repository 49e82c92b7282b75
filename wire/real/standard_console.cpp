#include "wire/real/standard_console.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <system_error>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace bennu {
namespace {

spdlog::level::level_enum level_of(Severity severity) {
  if (severity == Severity::kDetail) return spdlog::level::debug;
  return severity == Severity::kInfo ? spdlog::level::info : spdlog::level::warn;
}

std::string labelled(const PrintedLine& line) {
  boost::json::object object{{"operator", line.op}, {"instance", line.instance}, {"row", nullptr}, {"text", line.text}};
  if (line.row) object["row"] = *line.row;
  return boost::json::serialize(object);
}

// Not through stdio, whose buffer would cut a line in two where a kill could fall between the halves.
void write_out(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(STDOUT_FILENO, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      throw Error("cannot write to standard output: " + std::generic_category().message(errno));
    }
  }
}

class StandardConsole final : public Console {
 public:
  StandardConsole(PrintStyle style, Severity log_from, LogFormat format) : style_(style), format_(format) {
    logger_.set_pattern(format == LogFormat::kText ? "%T.%e %^%l%$: %v"
                                                   : R"({"timestamp":"%Y-%m-%dT%T.%eZ","level":"%l","message":%v})",
                        format == LogFormat::kText ? spdlog::pattern_time_type::local : spdlog::pattern_time_type::utc);
    logger_.set_level(level_of(log_from));
  }

  void print(const std::vector<PrintedLine>& lines) override {
    std::string text;
    for (const PrintedLine& line : lines) {
      text += style_ == PrintStyle::kLabelled ? labelled(line) : line.text;
      text += '\n';
    }
    const std::scoped_lock lock(output_);
    write_out(text);
  }

  void log(Severity severity, const std::string& text) override {
    const std::string line = printable(text);
    logger_.log(level_of(severity),
                format_ == LogFormat::kText ? line : boost::json::serialize(boost::json::string(line)));
  }

 private:
  const PrintStyle style_;
  const LogFormat format_;
  std::mutex output_;
  spdlog::logger logger_{"bennu", std::make_shared<spdlog::sinks::stderr_color_sink_mt>()};
};

}  // namespace

std::unique_ptr<Console> make_standard_console(PrintStyle style, Severity log_from, LogFormat format) {
  return std::make_unique<StandardConsole>(style, log_from, format);
}

}  // namespace bennu
