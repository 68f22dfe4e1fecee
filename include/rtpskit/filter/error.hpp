#pragma once

#include <cstddef>
#include <cstdint>

namespace rtpskit {

namespace detail::filter {

/// Expressions also arrive from the network, so these hold whatever the storage.

inline constexpr std::size_t max_expression_bytes = 4096;
inline constexpr std::size_t max_parameter_bytes = 512;
/// Of a string literal, and of any pattern.
inline constexpr std::size_t max_string_bytes = 255;
/// `BETWEEN` counts as two.
inline constexpr std::size_t max_comparisons = 128;
/// Of parentheses, each level of which takes stack. `Topic<T>::max_filter_nesting` replaces it.
inline constexpr std::size_t default_max_nesting = 32;

}  // namespace detail::filter

enum class FilterProblem : std::uint8_t {
  unexpected_character,
  unterminated_string,
  invalid_number,
  expected_operand,
  expected_comparison,
  expected_and,
  expected_closing_parenthesis,
  expected_end,
  invalid_index,
  unknown_field,
  unknown_enumerator,
  not_a_collection,
  not_a_value,
  incomparable_types,
  missing_parameter,
  invalid_parameter,
  expression_too_long,
  string_too_long,
  too_many_comparisons,
  nested_too_deeply,
  no_room,
};

struct FilterError {
  FilterProblem problem;
  /// A byte offset in the expression. A problem within a parameter is at its `%`.
  std::size_t position;

  friend constexpr bool operator==(const FilterError&, const FilterError&) = default;
};

constexpr const char* message(FilterProblem problem) {
  switch (problem) {
    case FilterProblem::unexpected_character:
      return "this character has no meaning outside a string";
    case FilterProblem::unterminated_string:
      return "the string has no closing ' on its line";
    case FilterProblem::invalid_number:
      return "the number is malformed or out of range";
    case FilterProblem::expected_operand:
      return "expected a field, a literal or a parameter";
    case FilterProblem::expected_comparison:
      return "expected =, <>, !=, <, <=, >, >=, BETWEEN or LIKE";
    case FilterProblem::expected_and:
      return "expected the AND of BETWEEN";
    case FilterProblem::expected_closing_parenthesis:
      return "expected AND, OR or )";
    case FilterProblem::expected_end:
      return "expected AND, OR or the end of the expression";
    case FilterProblem::invalid_index:
      return "expected an index from 0 to 4294967295, and then ]";
    case FilterProblem::unknown_field:
      return "the type describes no field of this name";
    case FilterProblem::unknown_enumerator:
      return "the enum describes no enumerator of this name";
    case FilterProblem::not_a_collection:
      return "only an array or a sequence takes an index";
    case FilterProblem::not_a_value:
      return "only numbers, booleans, characters, strings and enums compare: name a field or an element";
    case FilterProblem::incomparable_types:
      return "these types cannot be compared in this way";
    case FilterProblem::missing_parameter:
      return "no parameter of this number was given";
    case FilterProblem::invalid_parameter:
      return "the parameter is not one literal of at most 512 bytes: a string needs its quotes";
    case FilterProblem::expression_too_long:
      return "the expression is longer than 4096 bytes";
    case FilterProblem::string_too_long:
      return "the string is longer than 255 bytes";
    case FilterProblem::too_many_comparisons:
      return "the expression has more than 128 comparisons";
    case FilterProblem::nested_too_deeply:
      return "parentheses nest deeper than the max_filter_nesting of the Topic, by default 32";
    case FilterProblem::no_room:
      return "the filter does not fit: raise its FilterCapacity, or free some memory";
  }
  return "unknown problem";
}

}  // namespace rtpskit
