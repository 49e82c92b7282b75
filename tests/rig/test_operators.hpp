#pragma once

#include <string>

#include "processes/plan.hpp"

namespace bennu::test {

// The built-in types, and these, whose output shows any change in the order of their steps:
//   test.stamp    folds each row and a random number into a hash; sets `hash` to it, and adds its `tag` to `path`
//   test.ticking  the same, but it holds rows until a timer fires, whose time it also folds in
//   test.gate     sends a row to its port `back` until its `tag` is in the row's `path` twice
const Registry& test_registry();

// From the text of a process file, without its first two lines. Its name is `p`.
Plan plan_of(const std::string& yaml, const Registry& registry = test_registry());

}  // namespace bennu::test
