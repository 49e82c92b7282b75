#include "coreservices/messages.hpp"

#include "base/error.hpp"

namespace bennu {

Bytes frame_of(const ToCore& message) { return make_frame(Family::kToCore, message); }
Bytes frame_of(const FromCore& message) { return make_frame(Family::kFromCore, message); }

ToCore read_to_core(const Unframed& message) {
  Reader::require(message.family == Family::kToCore, "it is not meant for a core");
  return decode<ToCore>(message.payload);
}

FromCore read_from_core(const Unframed& message) {
  Reader::require(message.family == Family::kFromCore, "it is not from a core");
  auto decoded = decode<FromCore>(message.payload);
  if (const auto* update = std::get_if<Update>(&decoded)) {
    for (const Deployment& deployment : update->deployments) {
      try {
        validate(deployment);
      } catch (const UsageError& error) {
        throw DecodeError(error.problem());
      }
    }
  }
  return decoded;
}

}  // namespace bennu
