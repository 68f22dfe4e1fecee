#pragma once

// Compiles a filter expression (DDS 1.4 annex B) to a `Program`, by recursive descent. It resolves field
// names and checks types once, and turns AND, OR and NOT into jumps between comparisons.

#include <limits>
#include <rtpskit/filter/lexer.hpp>
#include <rtpskit/filter/program.hpp>

namespace rtpskit::detail::filter {

/// Compiles one expression. The first error is kept and ends the input, so no rule of the grammar has to
/// check for one.
class Compiler {
 public:
  /// Without `out`, the compiler only checks and measures. With it, `out` must have the size that such a run
  /// gave.
  Compiler(const Type& sample, std::string_view expression, std::span<const std::string_view> parameters,
           std::size_t max_nesting, ProgramSize room, const Program* out = nullptr)
      : sample_{&sample},
        parameters_{parameters},
        lexer_{expression},
        max_nesting_{max_nesting},
        room_{room},
        out_{out} {
    if (expression.size() > max_expression_bytes) {
      fail(FilterProblem::expression_too_long, max_expression_bytes);
    }
  }

  std::optional<FilterError> run() {
    advance();
    if (token_.is != Token::Is::end) disjunction(0);
    if (token_.is != Token::Is::end) fail(FilterProblem::expected_end);
    return error_;
  }

  ProgramSize size() const { return size_; }

 private:
  static_assert(2 * max_comparisons * max_string_bytes <= std::numeric_limits<std::uint16_t>::max(),
                "Operand::first must reach all text");

  /// An operand whose meaning may still depend on the other.
  struct Term {
    std::size_t position = 0;
    Kind kind = Kind::other;
    /// The type of a field, or null for a constant.
    const Type* type = nullptr;
    Operand field{};
    Value constant{};
    /// Set for a word that is not a field, and so must be an enumerator. It is the problem to report if the
    /// other operand is not an enum.
    std::optional<FilterProblem> bare{};
  };

  void fail(FilterProblem problem, std::size_t position) {
    if (!error_) error_ = {problem, position};
    token_ = {};
  }
  void fail(FilterProblem problem) {
    fail(token_.is == Token::Is::invalid ? token_.problem : problem, token_.position);
  }

  void advance() {
    if (!error_) token_ = lexer_.next();
  }

  bool take(std::string_view name) {
    if (!token_.spells(name)) return false;
    advance();
    return true;
  }

  /// Returns the comparisons from `first` on, which together form one condition.
  std::span<Comparison> since(std::size_t first) const {
    if (out_ == nullptr) return {};
    return {out_->comparisons + first, size_.comparisons - first};
  }

  /// Makes the condition that starts at `first` continue with the next comparison, wherever it would end in
  /// `verdict`.
  void continue_on(std::uint8_t verdict, std::size_t first) {
    const auto next = static_cast<std::uint8_t>(size_.comparisons);
    for (Comparison& comparison : since(first)) {
      if (comparison.if_true == verdict) comparison.if_true = next;
      if (comparison.if_false == verdict) comparison.if_false = next;
    }
  }

  void negate(std::size_t first) {
    const auto opposite = [](std::uint8_t target) {
      if (target == Comparison::accept) return Comparison::reject;
      return target == Comparison::reject ? Comparison::accept : target;
    };
    for (Comparison& comparison : since(first)) {
      comparison.if_true = opposite(comparison.if_true);
      comparison.if_false = opposite(comparison.if_false);
    }
  }

  void disjunction(std::size_t depth) {
    const std::size_t first = size_.comparisons;
    conjunction(depth);
    while (take("OR")) {
      continue_on(Comparison::reject, first);
      conjunction(depth);
    }
  }

  void conjunction(std::size_t depth) {
    const std::size_t first = size_.comparisons;
    condition(depth);
    while (take("AND")) {
      continue_on(Comparison::accept, first);
      condition(depth);
    }
  }

  void condition(std::size_t depth) {
    const std::size_t first = size_.comparisons;
    bool negated = false;
    while (take("NOT")) negated = !negated;
    if (depth == max_nesting_ && token_.spells("(")) fail(FilterProblem::nested_too_deeply);
    if (take("(")) {
      disjunction(depth + 1);
      if (!take(")")) fail(FilterProblem::expected_closing_parenthesis);
    } else {
      predicate();
    }
    if (negated) negate(first);
  }

  /// It is not inlined, or every level of parentheses would hold its terms on the stack.
  [[gnu::noinline]] void predicate() {
    const Term left = term();
    const bool negated = take("NOT");
    if (take("BETWEEN")) {
      const std::size_t first = size_.comparisons;
      add(left, negated ? Relation::less : Relation::at_least, term());
      if (!take("AND")) fail(FilterProblem::expected_and);
      continue_on(negated ? Comparison::reject : Comparison::accept, first);
      add(left, negated ? Relation::greater : Relation::at_most, term());
    } else if (take("LIKE")) {
      add(left, negated ? Relation::unlike : Relation::like, term());
    } else if (const auto relation = negated ? std::nullopt : take_relation()) {
      add(left, *relation, term());
    } else {
      fail(FilterProblem::expected_comparison);
    }
  }

  std::optional<Relation> take_relation() {
    if (take("=")) return Relation::equal;
    if (take("<>") || take("!=")) return Relation::unequal;
    if (take("<")) return Relation::less;
    if (take("<=")) return Relation::at_most;
    if (take(">")) return Relation::greater;
    if (take(">=")) return Relation::at_least;
    return std::nullopt;
  }

  Term term() {
    if (token_.is == Token::Is::word && find_named(sample_->fields, token_.source) != nullptr) return field();

    Term result{.position = token_.position};
    const bool is_parameter = token_.is == Token::Is::parameter;
    const Token token = is_parameter ? parameter() : token_;
    if (token.is == Token::Is::literal) {
      result.kind = token.kind;
      result.constant = token.value;
    } else if (token.is == Token::Is::word && !is_keyword(token)) {
      result.kind = Kind::text;
      result.constant = Value::of_text(token.source);
      result.bare = is_parameter ? FilterProblem::invalid_parameter : FilterProblem::unknown_field;
    } else {
      fail(is_parameter ? FilterProblem::invalid_parameter : FilterProblem::expected_operand);
    }
    advance();
    if (result.bare && (token_.spells(".") || token_.spells("["))) fail(*result.bare, result.position);
    return result;
  }

  static bool is_keyword(const Token& word) {
    return word.spells("AND") || word.spells("OR") || word.spells("NOT") || word.spells("BETWEEN") ||
           word.spells("LIKE");
  }

  /// Returns the one token that the current parameter stands for, or the end token if it is not exactly one.
  Token parameter() {
    const auto number = static_cast<std::size_t>(token_.value.bits);
    if (number >= parameters_.size()) fail(FilterProblem::missing_parameter);
    if (error_ || parameters_[number].size() > max_parameter_bytes) return {};
    Lexer lexer{parameters_[number]};
    const Token token = lexer.next();
    return lexer.next().is == Token::Is::end ? token : Token{};
  }

  Term field() {
    const std::size_t position = token_.position;
    const std::size_t first = size_.steps;
    const Type* type = &named_part(*sample_);
    while (token_.spells(".") || token_.spells("[")) {
      type = take(".") ? &named_part(*type) : &indexed_part(*type);
    }
    if (type->kind == Kind::other) fail(FilterProblem::not_a_value, position);
    return {.position = position,
            .kind = type->kind,
            .type = type,
            .field = {.load = type->load,
                      .first = static_cast<std::uint16_t>(first),
                      .count = static_cast<std::uint16_t>(size_.steps - first)}};
  }

  const Type& named_part(const Type& owner) {
    const Part* part = find_named(owner.fields, token_.source);
    if (part == nullptr) {
      fail(FilterProblem::unknown_field);
      return owner;
    }
    add_step({part->enter, 0});
    advance();
    return part->type();
  }

  const Type& indexed_part(const Type& owner) {
    if (owner.element.enter == nullptr) {
      fail(FilterProblem::not_a_collection);
      return owner;
    }
    advance();
    // A negative index fails this test too, since it is in two's complement.
    if (token_.kind != Kind::integer || token_.value.bits > std::numeric_limits<std::uint32_t>::max()) {
      fail(FilterProblem::invalid_index);
    }
    add_step({owner.element.enter, static_cast<std::uint32_t>(token_.value.bits)});
    advance();
    if (!take("]")) fail(FilterProblem::invalid_index);
    return owner.element.type();
  }

  void add_step(Step step) {
    if (size_.steps == room_.steps) return fail(FilterProblem::no_room);
    if (out_ != nullptr) out_->steps[size_.steps] = step;
    ++size_.steps;
  }

  void add(Term left, Relation relation, Term right) {
    const bool is_pattern = relation == Relation::like || relation == Relation::unlike;
    if (is_pattern && left.kind != Kind::text) fail(FilterProblem::incomparable_types, left.position);
    if (is_pattern && right.kind != Kind::text) fail(FilterProblem::incomparable_types, right.position);
    adapt(left, right);
    adapt(right, left);
    if (!comparable(left, right)) fail(FilterProblem::incomparable_types, right.position);
    if (size_.comparisons == max_comparisons) fail(FilterProblem::too_many_comparisons, left.position);
    if (size_.comparisons == room_.comparisons) fail(FilterProblem::no_room, left.position);
    if (error_) return;
    const Comparison comparison{operand(left), operand(right), relation};
    if (out_ != nullptr) out_->comparisons[size_.comparisons] = comparison;
    ++size_.comparisons;
  }

  /// Converts a constant to the type that it has when compared with `other`.
  void adapt(Term& term, const Term& other) {
    if (term.type != nullptr) return;
    if (term.kind == Kind::text && other.kind == Kind::enumeration) {
      const Enumerator* enumerator = find_named(other.type->enumerators, term.constant.text());
      if (enumerator == nullptr) return fail(FilterProblem::unknown_enumerator, term.position);
      term.kind = Kind::integer;
      term.constant = enumerator->value;
    } else if (term.bare) {
      fail(*term.bare, term.position);
    } else if (term.kind == Kind::float64 && other.kind == Kind::float32) {
      // The constant is rounded to `float`, or `x = 0.1` would hold for no value of a `float` field.
      const double real = term.constant.real();
      if (std::max(real, -real) <= std::numeric_limits<float>::max()) {
        term.constant = Value::of_real(static_cast<float>(real));
      }
    }
  }

  static bool comparable(const Term& a, const Term& b) {
    if (a.kind == Kind::text || b.kind == Kind::text) return a.kind == b.kind;
    if (a.kind == Kind::integer || b.kind == Kind::integer) return true;
    if (a.kind == Kind::enumeration || b.kind == Kind::enumeration) return a.type == b.type;
    return (a.kind == Kind::boolean) == (b.kind == Kind::boolean);
  }

  Operand operand(const Term& term) {
    if (term.type != nullptr) return term.field;
    Operand result{.bits = term.constant.bits, .form = term.constant.form};
    if (term.kind == Kind::text) {
      const std::string_view text = term.constant.text();
      if (text.size() > room_.text_bytes - size_.text_bytes) fail(FilterProblem::no_room, term.position);
      if (out_ != nullptr) std::ranges::copy(text, out_->text + size_.text_bytes);
      result.first = static_cast<std::uint16_t>(size_.text_bytes);
      size_.text_bytes += text.size();
    }
    return result;
  }

  const Type* sample_;
  std::span<const std::string_view> parameters_;
  Lexer lexer_;
  Token token_;
  std::size_t max_nesting_;
  ProgramSize room_;
  ProgramSize size_;
  const Program* out_;
  std::optional<FilterError> error_;
};

}  // namespace rtpskit::detail::filter
