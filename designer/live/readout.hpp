#pragma once

#include "designer/live/parts.hpp"
#include "designer/live/session/picture.hpp"
#include "designer/ui/overlay.hpp"

// A session's picture in the words and tones that a person sees.
namespace bennu::designer {

Overlay overlay_of(const Picture& picture);
// `core` is its address, or empty for a local run.
Notice::Text state_notice(const Picture& picture, const std::string& core);
Notice::Text comparison_notice(const Picture& picture, const std::string& core);

std::pair<Tone, const char*> look_of(DeviceView::State state);
Tone tone_of(ProcessState state);

}  // namespace bennu::designer
