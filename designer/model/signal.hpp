#pragma once

#include <functional>
#include <memory>
#include <vector>

namespace bennu::designer {

// Listening ends when this goes. It may outlive the signal.
using Listening = std::shared_ptr<void>;

// Qt's signals without its code generator. For the window's thread only.
template <class... Args>
class Signal {
 public:
  using Listener = std::function<void(Args...)>;

  [[nodiscard]] Listening listen(Listener listener) {
    std::erase_if(listeners_, [](const auto& weak) { return weak.expired(); });
    auto kept = std::make_shared<Listener>(std::move(listener));
    listeners_.push_back(kept);
    return kept;
  }

  void operator()(Args... args) const {
    const auto listeners = listeners_;  // One of them may add another.
    for (const auto& weak : listeners) {
      if (const auto listener = weak.lock()) (*listener)(args...);
    }
  }

 private:
  std::vector<std::weak_ptr<Listener>> listeners_;
};

}  // namespace bennu::designer
