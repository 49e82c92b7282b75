#include "wire/real/gate.hpp"

#include "wire/framing.hpp"

namespace bennu {

bool Gate::admits(const Bearer& from, std::string_view frame) {
  Reader::require(from.is(KeyRole::kCore) || open_frame(frame).family == Family::kBetweenLayers,
                  "only a core may speak as one");
  return true;
}

}  // namespace bennu
