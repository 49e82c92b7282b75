#pragma once

namespace bennu::designer {

class Window;

// Adds the menu Query, which turns CQL into boxes and boxes into CQL.
void add_query_menu(Window& window);

}  // namespace bennu::designer
