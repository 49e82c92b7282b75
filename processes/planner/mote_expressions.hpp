#pragma once

#include <map>
#include <optional>
#include <string>

#include "operators/expr/syntax.hpp"

namespace bennu::planner {

// C code that gives a `Value`: an int, a double or a bool.
struct MoteValue {
  std::string code;
  Type type = Type::kInt;
};
using MoteRow = std::map<std::string, MoteValue>;

// Nothing if a mote could get another result than the operators, or lacks a function. Its integers have only 32 bits,
// so it compares them but does no arithmetic that could overflow.
std::optional<MoteValue> mote_expression(const expr::Syntax& syntax, const MoteRow& row);

MoteValue as_real(const MoteValue& number);
// Literals of C.
std::string c_number(double number);
std::string c_text(std::string_view text);

}  // namespace bennu::planner
