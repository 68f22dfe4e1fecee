#pragma once

// A compiled filter expression and its evaluation. It is a list of comparisons, each of which jumps forward
// to another or to a verdict, so evaluation needs no stack and always ends.

#include <optional>
#include <rtpskit/filter/type.hpp>

namespace rtpskit::detail::filter {

/// One name or index on the path from a sample to a field.
struct Step {
  Enter enter = nullptr;
  std::uint32_t index = 0;
};

/// A field if it has `load`, and otherwise a constant.
struct Operand {
  std::uint64_t bits = 0;
  Load load = nullptr;
  /// The range of a field's steps, or the start of a constant's text. They are indices, since heap storage
  /// may move.
  std::uint16_t first = 0;
  std::uint16_t count = 0;
  Value::Form form{};
};

enum class Relation : std::uint8_t { equal, unequal, less, at_most, greater, at_least, like, unlike };

/// A comparison, and where to continue after it: at a later comparison, or at one of the two verdicts.
struct Comparison {
  static constexpr std::uint8_t accept = 0xfe;
  static constexpr std::uint8_t reject = 0xff;
  static_assert(max_comparisons < accept);

  Operand left;
  Operand right;
  Relation relation{};
  std::uint8_t if_true = accept;
  std::uint8_t if_false = reject;
};

/// The sizes of the three arrays of a `Program`.
struct ProgramSize {
  std::size_t comparisons = 0;
  std::size_t steps = 0;
  std::size_t text_bytes = 0;
};

inline bool holds(const Value& left, Relation relation, const Value& right) {
  if (relation == Relation::like || relation == Relation::unlike) {
    return right.bits <= max_string_bytes &&
           is_like(left.text(), right.text()) == (relation == Relation::like);
  }
  const std::partial_ordering order = compare(left, right);
  switch (relation) {
    case Relation::equal:
      return std::is_eq(order);
    case Relation::less:
      return std::is_lt(order);
    case Relation::at_most:
      return std::is_lteq(order);
    case Relation::greater:
      return std::is_gt(order);
    case Relation::at_least:
      return std::is_gteq(order);
    default:
      return std::is_neq(order);
  }
}

/// A compiled expression, in storage that is owned elsewhere.
struct Program {
  Comparison* comparisons = nullptr;
  Step* steps = nullptr;
  char* text = nullptr;

  /// Evaluates the program, which must have at least one comparison. Each is made at most once.
  bool accepts(const void* sample) const {
    std::uint8_t at = 0;
    while (at < Comparison::accept) {
      const Comparison& comparison = comparisons[at];
      const std::optional<Value> left = value_of(comparison.left, sample);
      const std::optional<Value> right = value_of(comparison.right, sample);
      at = left && right && holds(*left, comparison.relation, *right) ? comparison.if_true
                                                                      : comparison.if_false;
    }
    return at == Comparison::accept;
  }

 private:
  std::optional<Value> value_of(const Operand& operand, const void* object) const {
    if (operand.load == nullptr) return Value{operand.bits, text + operand.first, operand.form};
    for (const Step& step : std::span{steps + operand.first, operand.count}) {
      object = step.enter(object, step.index);
      if (object == nullptr) return std::nullopt;
    }
    return operand.load(object);
  }
};

}  // namespace rtpskit::detail::filter
