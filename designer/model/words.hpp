#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "designer/model/drawing.hpp"

// What the forms say and offer, beyond the operators' own declarations.
namespace bennu::designer {

constexpr std::string_view kWorkflowHelp = "Takes steps one after the other, each time a row or a failure starts it.";

std::vector<ParamSpec> placement_keys(bool of_workflow);
std::vector<ParamSpec> branch_keys();
// For a key of `reliability`, a workflow, a step or an action.
ParamSpec with_help(ParamSpec key);
std::string action_help(const std::string& action);

// That of the first setting which is just `${param}`. Null if there is none.
const ParamSpec* declaration_of_use(const Yaml& process, const Drawing& drawing, const std::string& param);
// The comment at the end of a line, counted from 1. Empty if there is none.
std::string comment_on(std::string_view text, std::uint32_t line);

// Without its place, and with advice on drawing where the checker's is about typing.
std::string problem_words(const Problem& problem, bool with_key);

const Names& function_names();
// Each once, and in quotes where an expression, or else a list with commas, needs them.
Names column_words(const Names& columns, bool in_expression);
std::string with_commas(const Names& names);
Names between_commas(std::string_view text);

}  // namespace bennu::designer
