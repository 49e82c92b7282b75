#pragma once

#include <map>
#include <optional>
#include <string>

#include "designer/model/edits.hpp"
#include "designer/ui/overlay.hpp"
#include "designer/ui/scene.hpp"
#include "processes/load.hpp"

namespace bennu::designer {

// All that is shown beside the drawing itself.
struct Marks {
  Selection selection;
  Overlay overlay;
  std::map<std::string, Tone> problems;  // By box.
  Hit pointed;
  std::optional<std::size_t> open;  // The box whose drawer shows.
};

std::map<std::string, Tone> problems_by_box(const LoadedProcess& process);

QColor colour_of(Family family);
// Its icon on a tile of its colour.
void paint_family(QPainter& painter, const QRectF& square, Family family);

// What lies in `visible`. The painter's transform maps the scene; the smaller that makes it, the less detail there is.
void paint_scene(QPainter& painter, const Scene& scene, const Marks& marks, const QRectF& visible);
// All of it, in the middle of `area`, and at most life-size.
void paint_fitted(QPainter& painter, const Scene& scene, const Marks& marks, const QRectF& area);

// As PNG, at twice the size, or as SVG, by the file's ending. Throws an Error.
void export_picture(const Scene& scene, const Marks& marks, const std::string& path);

}  // namespace bennu::designer
