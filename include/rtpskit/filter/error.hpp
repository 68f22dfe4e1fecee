#pragma once

// The limits on filter expressions, and the errors that compiling one can give.

#include <cstddef>
#include <cstdint>

namespace rtpskit {

namespace detail::filter {

// Expressions also arrive from the network, so these limits apply to every kind of storage.

inline constexpr std::size_t max_expression_bytes = 4096;
inline constexpr std::size_t max_parameter_bytes = 512;
/// The limit on a string literal, and on any pattern of LIKE.
inline constexpr std::size_t max_string_bytes = 255;
/// `BETWEEN` counts as two comparisons.
inline constexpr std::size_t max_comparisons = 128;
/// The limit on nested parentheses, each level of which takes stack. `Topic<T>::max_filter_nesting` replaces
/// it.
inline constexpr std::size_t default_max_nesting = 32;

}  // namespace detail::filter

/// What is wrong with a filter expression. `message` explains each value.
enum class FilterProblem : std::uint8_t {
  unexpected_character,          ///< A character has no meaning outside a string.
  unterminated_string,           ///< A string has no closing quote.
  invalid_number,                ///< A number is malformed or out of range.
  expected_operand,              ///< A field, literal or parameter is missing.
  expected_comparison,           ///< A relational operator, BETWEEN or LIKE is missing.
  expected_and,                  ///< BETWEEN lacks its AND.
  expected_closing_parenthesis,  ///< A parenthesis is not closed.
  expected_end,                  ///< Text follows a complete expression.
  invalid_index,                 ///< An index is malformed or out of range.
  unknown_field,                 ///< The type has no field of that name.
  unknown_enumerator,            ///< The enum has no enumerator of that name.
  not_a_collection,              ///< A field that is no array or sequence has an index.
  not_a_value,                   ///< A whole struct or collection is compared.
  incomparable_types,            ///< The types of the operands cannot be compared.
  missing_parameter,             ///< No parameter of that number was given.
  invalid_parameter,             ///< A parameter is not a single literal.
  expression_too_long,           ///< The expression exceeds 4096 bytes.
  string_too_long,               ///< A string exceeds 255 bytes.
  too_many_comparisons,          ///< There are more than 128 comparisons.
  nested_too_deeply,             ///< Parentheses nest too deeply.
  no_room,                       ///< The filter does not fit its storage.
};

/// Why an expression did not compile, and where.
struct FilterError {
  FilterProblem problem;  ///< What is wrong.
  /// The byte offset in the expression. A problem within a parameter is reported at its `%`.
  std::size_t position;

  /// Compares problem and position.
  friend constexpr bool operator==(const FilterError&, const FilterError&) = default;
};

/// Returns an explanation of the problem.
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
