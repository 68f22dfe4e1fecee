#pragma once

// Splits a filter expression into words, symbols, literals and parameters, and parses its numbers.

#include <algorithm>
#include <charconv>
#include <rtpskit/filter/type.hpp>

namespace rtpskit::detail::filter {

struct Token {
  enum class Is : std::uint8_t { end, word, symbol, literal, parameter, invalid };

  Is is = Is::end;
  /// The kind of a literal.
  Kind kind = Kind::other;
  /// What is wrong with an invalid token.
  FilterProblem problem{};
  std::size_t position = 0;
  std::string_view source{};
  /// A literal's value, or a parameter's number.
  Value value{};

  /// Returns whether the token is `name`: a symbol, or a keyword in capitals, which the source may have in
  /// any case.
  bool spells(std::string_view name) const {
    return std::ranges::equal(
        source, name, {}, [](char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; });
  }
};

/// Splits an expression or a parameter into tokens, which borrow from it. It does not depend on the locale.
class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_{source} {}

  Token next() {
    skip([](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); });
    const std::size_t start = at_;
    Token token = scan();
    token.position = start;
    token.source = since(start);
    if (token.spells("TRUE") || token.spells("FALSE")) {
      token.is = Token::Is::literal;
      token.kind = Kind::boolean;
      token.value = Value::of_integer(token.spells("TRUE"));
    }
    return token;
  }

 private:
  static bool is_digit(char c) { return c >= '0' && c <= '9'; }
  static bool is_word(char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  }
  static Token invalid(FilterProblem problem) { return {.is = Token::Is::invalid, .problem = problem}; }
  static Token literal(Kind kind, Value value) {
    return {.is = Token::Is::literal, .kind = kind, .value = value};
  }

  /// Parses `text`, and returns whether all of it is a number in range.
  static bool parse(std::string_view text, auto& number, auto format) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, format);
    return error == std::errc{} && end == text.data() + text.size();
  }

  char peek(std::size_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
  }
  std::string_view since(std::size_t start) const { return {source_.data() + start, at_ - start}; }

  void skip(auto wanted) {
    while (at_ < source_.size() && wanted(source_[at_])) ++at_;
  }

  bool skip_one_of(std::string_view wanted) {
    const bool found = wanted.find(peek()) != std::string_view::npos;
    if (found) ++at_;
    return found;
  }

  Token scan() {
    if (at_ == source_.size()) return {};
    const char c = peek();
    if (is_digit(c) || c == '+' || c == '-' || (c == '.' && is_digit(peek(1)))) return number();
    if (skip_one_of("'`")) return string();
    if (skip_one_of("%")) return parameter();
    if (is_word(c)) {
      skip(is_word);
      return {.is = Token::Is::word};
    }
    if (skip_one_of("<")) {
      skip_one_of("=>");
    } else if (skip_one_of(">")) {
      skip_one_of("=");
    } else if (c == '!' && peek(1) == '=') {
      at_ += 2;
    } else if (!skip_one_of("=()[].")) {
      return invalid(FilterProblem::unexpected_character);
    }
    return {.is = Token::Is::symbol};
  }

  Token number() {
    const bool minus = peek() == '-';
    skip_one_of("+-");
    const bool hex = peek() == '0' && (peek(1) == 'x' || peek(1) == 'X');
    if (hex) at_ += 2;
    const std::size_t start = at_;
    // This check keeps `std::from_chars` from accepting a second sign, "inf" or "nan".
    if (!hex && !is_digit(peek()) && peek() != '.') return invalid(FilterProblem::invalid_number);
    skip([](char c) { return is_word(c) || c == '.'; });
    if (!hex && (since(start).ends_with('e') || since(start).ends_with('E')) && skip_one_of("+-"))
      skip(is_word);

    if (!hex && !std::ranges::all_of(since(start), is_digit)) {
      double real = 0;
      if (!parse(since(start), real, std::chars_format::general))
        return invalid(FilterProblem::invalid_number);
      return literal(Kind::float64, Value::of_real(minus ? -real : real));
    }
    std::uint64_t magnitude = 0;
    if (!parse(since(start), magnitude, hex ? 16 : 10) || (minus && magnitude > std::uint64_t{1} << 63U)) {
      return invalid(FilterProblem::invalid_number);
    }
    return literal(Kind::integer, minus ? Value::of_integer(static_cast<std::int64_t>(0 - magnitude))
                                        : Value::of_integer(magnitude));
  }

  /// Scans a string. There are no escapes, but any single character may stand between quotes, even a quote.
  Token string() {
    const std::size_t start = at_;
    if (peek(1) == '\'') {
      ++at_;
    } else {
      skip([](char c) { return c != '\'' && c != '\n' && c != '\r'; });
    }
    const std::string_view text = since(start);
    if (!skip_one_of("'")) return invalid(FilterProblem::unterminated_string);
    if (text.size() > max_string_bytes) return invalid(FilterProblem::string_too_long);
    return literal(Kind::text, Value::of_text(text));
  }

  Token parameter() {
    const std::size_t start = at_;
    skip(is_digit);
    std::uint64_t number = 0;
    if (at_ - start > 2 || !parse(since(start), number, 10)) return invalid(FilterProblem::missing_parameter);
    return {.is = Token::Is::parameter, .value = Value::of_integer(number)};
  }

  std::string_view source_;
  std::size_t at_ = 0;
};

}  // namespace rtpskit::detail::filter
