#pragma once

#include <QTimer>
#include <chrono>
#include <future>
#include <list>

#include "designer/model/document.hpp"

namespace bennu::designer {

// Checks a document after each change, on another thread: a file that the process names may be a pipe, or on a server
// that does not answer.
class Checker {
 public:
  explicit Checker(Document& document);
  ~Checker();

 private:
  struct Run {
    std::string text;
    std::string path;
    std::chrono::steady_clock::time_point overdue;
    std::future<Check> result;
  };

  void tick();
  void start();

  Document& document_;
  std::list<Run> runs_;  // The newest last. The others are overdue.
  QTimer timer_;
  Listening changed_;
};

}  // namespace bennu::designer
