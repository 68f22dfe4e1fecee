#include <map>
#include <random>
#include <rtpskit/cdr/raw.hpp>
#include <rtpskit/core/bounded.hpp>
#include <rtpskit/filter/filter.hpp>
#include "catch.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;

namespace {

enum class Color : std::int8_t { red = -1, green, blue };
BOOST_DESCRIBE_ENUM(Color, red, green, blue)
enum class Unnamed : std::uint8_t {};

struct Tag {};
struct Point {
  std::int32_t x = 1;
  std::int32_t y = 2;
};
BOOST_DESCRIBE_STRUCT(Point, (), (x, y))

struct Node : Tag {
  Point at;
  std::vector<Node> children;
};
BOOST_DESCRIBE_STRUCT(Node, (Tag), (at, children))

struct Header {
  std::int16_t id = -5;
  std::int16_t y = 99;
};
BOOST_DESCRIBE_STRUCT(Header, (), (id, y))

struct Located : Point {};
BOOST_DESCRIBE_STRUCT(Located, (Point), ())

struct Sample : Header, Located {
  std::int32_t y = 3;
  std::int64_t least = std::numeric_limits<std::int64_t>::min();
  std::uint64_t most = std::numeric_limits<std::uint64_t>::max();
  std::int64_t odd = (std::int64_t{1} << 53) + 1;
  std::int8_t tiny = -3;
  std::byte octet{200};
  float single = 0.1F;
  double real = -2.5;
  double nan = std::numeric_limits<double>::quiet_NaN();
  bool on = true;
  char letter = 'q';
  char quote = '\'';
  std::string name = "robot_7";
  BoundedString<8> pattern = "r%7";
  std::string_view view{"viewpoint", 4};
  Color color = Color::red;
  Color other = Color::blue;
  Unnamed level{4};
  std::int16_t grid[2][2] = {{1, 2}, {3, 4}};
  std::array<char, 2> letters{'a', 'b'};
  std::vector<bool> flags{false, true};
  BoundedSequence<Color, 4> colors{Color::green};
  ByteView bytes;
  Node tree{{}, {}, {Node{{}, {8, 9}, {}}}};
  std::map<int, int> unsupported;
};
BOOST_DESCRIBE_STRUCT(Sample, (Header, Located),
                      (y, least, most, odd, tiny, octet, single, real, nan, on, letter, quote, name, pattern,
                       view, color, other, level, grid, letters, flags, colors, bytes, tree, unsupported))

struct Partial {
  std::int32_t sent, kept;
};
BOOST_DESCRIBE_STRUCT(Partial, (), (sent, kept))

struct Listed {
  std::int32_t x;
};

struct Shallow : Point {};
BOOST_DESCRIBE_STRUCT(Shallow, (Point), ())
struct Deep : Point {};
BOOST_DESCRIBE_STRUCT(Deep, (Point), ())

}  // namespace

template <>
struct rtpskit::Topic<Partial> {
  using fields = Fields<&Partial::sent>;
  [[maybe_unused]] static constexpr bool omits_fields = true;
};
template <>
struct rtpskit::Topic<Listed> {
  using fields = Fields<&Listed::x>;
};
template <>
struct rtpskit::Topic<Shallow> {
  static constexpr int max_filter_nesting = 2;
};
template <>
struct rtpskit::Topic<Deep> {
  static constexpr int max_filter_nesting = 200;
};

namespace {

using enum FilterProblem;
using Texts = std::vector<std::string_view>;

bool matches(std::string_view expression, const Texts& parameters = {}, const Sample& sample = {}) {
  Filter<Sample> filter;
  const auto error = filter.compile(expression, parameters);
  if (error) FAIL(expression << ": " << message(error->problem) << " at " << error->position);
  return filter.matches(sample);
}

void expect(bool verdict, const Texts& expressions) {
  for (const auto expression : expressions) {
    CAPTURE(expression);
    CHECK(matches(expression) == verdict);
  }
}

/// A `^` in each expression marks the position.
template <class Tested = Filter<Sample>>
void refuse(FilterProblem problem, const std::vector<std::string>& marked, const Texts& parameters = {}) {
  for (std::string expression : marked) {
    CAPTURE(expression);
    const std::size_t position = expression.find('^');
    const auto error = Tested{}.compile(expression.erase(position, 1), parameters);
    REQUIRE(error);
    CHECK(std::string_view{message(error->problem)} == message(problem));
    CHECK(error->position == position);
  }
}

std::string repeat(std::string_view text, std::size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

std::string random_text(std::mt19937& random, const Texts& pieces, std::size_t most) {
  std::string text;
  for (auto count = random() % (most + 1); count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

bool like_by_definition(std::string_view text, std::string_view pattern) {
  if (pattern.empty()) return text.empty();
  if (pattern[0] == '%') {
    return like_by_definition(text, pattern.substr(1)) ||
           (!text.empty() && like_by_definition(text.substr(1), pattern));
  }
  return !text.empty() && (pattern[0] == '_' || pattern[0] == text[0]) &&
         like_by_definition(text.substr(1), pattern.substr(1));
}

/// Appends a condition with only the parentheses that `binding` calls for (0 OR, 1 AND, 2 NOT); gives its
/// value.
bool random_condition(std::mt19937& random, std::string& text, unsigned depth, unsigned binding) {
  if (depth == 0 || random() % 6 == 0) {
    static const Texts leaves{"x = 2",
                              "x = 1",
                              "x BETWEEN 2 AND 3",
                              "x BETWEEN 0 AND 3",
                              "x BETWEEN -1 AND 0",
                              "x NOT BETWEEN 2 AND 3",
                              "x NOT BETWEEN 0 AND 3",
                              "x NOT BETWEEN -1 AND 0"};
    const std::size_t leaf = random() % leaves.size();
    text += leaves[leaf];
    return leaf % 2 == 1;
  }
  const auto kind = static_cast<unsigned>(random() % 3);
  if (kind == 2) return !random_condition(random, text += "NOT ", depth - 1, kind);
  if (kind < binding) text += '(';
  const bool left = random_condition(random, text, depth - 1, kind);
  const bool right = random_condition(random, text += kind == 0 ? " OR " : " AND ", depth - 1, kind);
  if (kind < binding) text += ')';
  return kind == 0 ? left || right : left && right;
}

}  // namespace

TEST_CASE("each comparison, with operands in either order") {
  expect(true, {"x = 1", "x <> 2", "x != 0", "x < 2", "x <= 1", "x <= 2", "x > 0", "x >= 1", "x >= 0",
                "0 < x", "x < y", "1 = 1", "x>-1", "\tx\r\n=+1 ", "(x=1)and(y=3)"});
  expect(false, {"x = 2", "x <> 1", "x != 1", "x < 1", "x <= 0", "x > 1", "x >= 2", "2 < x", "y < x"});
}

TEST_CASE("NOT binds tighter than AND, and AND than OR, in any case") {
  expect(true,
         {"x = 1 OR x = 0 AND y = 0", "x = 0 and y = 0 oR y = 3", "not x = 1 or y = 3", "Not NOT x = 1"});
  expect(false, {"(x = 1 OR x = 0) AND y = 0", "NOT x = 0 AND y = 0", "NOT (x = 1 OR y = 3)"});

  std::mt19937 random{1};
  for (int round = 0; round < 3000; ++round) {
    std::string expression;
    const bool verdict = random_condition(random, expression, 6, 0);
    expect(verdict, {expression});
  }
}

TEST_CASE("BETWEEN includes its ends") {
  expect(true, {"x BETWEEN 1 AND 1", "x not between 2 and 0", "2 BETWEEN x AND y", "name BETWEEN 'r' AND 's'",
                "colors[0] BETWEEN red AND 'blue'"});
  expect(false, {"x NOT BETWEEN 1 AND 1", "x BETWEEN 2 AND 0", "x BETWEEN 0 AND 2 AND y = 0"});
}

TEST_CASE("integers are exact over their whole range") {
  expect(true,
         {"least = -9223372036854775808", "least < -9223372036854775807", "least = -0x8000000000000000",
          "most = 18446744073709551615", "most > 18446744073709551614", "most = 0XFFFFffffFFFFffff",
          "most <> -1", "least < most", "tiny = -3", "octet = 0xc8", "-0 = 0", "010 = 10", "0x1e = 30"});
  expect(true, {"odd > 9007199254740992.0", "9007199254740992.0 < odd", "most < 18446744073709551616.0",
                "least = -9223372036854775808.0", "least > -1e19", "x < 1.5", "x = 1.", "x > .5", "0 > -0.5",
                "0 = -0.0", "tiny > -3.5", "tiny < -2.5", "real < -2", "real > -3"});
}

TEST_CASE("a literal beside a float is rounded to one, and NaN is only unequal") {
  expect(true, {"single = 0.1", "0.1 = single", "single < 1e300", "single > -1e300", "real = -25E-1",
                "real = -0.25e+1", "real < single", "nan <> nan", "nan <> 0"});
  expect(false, {"nan = nan", "nan < 0", "0 <= nan", "nan >= 0.0", "nan BETWEEN 0 AND 1",
                 "nan NOT BETWEEN 0 AND 1"});
}

TEST_CASE("booleans, characters, strings and enums") {
  expect(true,
         {"on = TRUE",         "on <> false",      "on = 1",           "letter = 'q'",  "letter < 'qa'",
          "quote = '''",       "name = 'robot_7'", "name = `robot_7'", "name > letter", "name > ''",
          "name < '\xc3\xa9'", "view = 'view'",    "pattern = 'r%7'",  "color = 'red'", "color = red",
          "blue > color",      "color = -1",       "color < other",    "level = 4",     "name <> 'AND'"});
  expect(false, {"on = False", "name = 'robot'", "name = 'ROBOT_7'", "name = 'r%'", "color = green"});
}

TEST_CASE("fields of bases, of nested structs and of elements") {
  expect(true, {"id = -5", "x = 1", "y = 3", "tree.at.y = 2", "tree.children[0].at.x = 8", "grid[1][0] = 3",
                "letters[1] = 'b'", "flags[0] = FALSE", "flags[1] = TRUE", "colors[0] = green"});
  const std::array<std::uint8_t, 2> bytes{6, 7};
  Sample sample;
  sample.bytes = bytes;
  CHECK(matches("bytes[1] = 7", {}, sample));
}

TEST_CASE("a comparison with a missing element is false") {
  expect(false, {"grid[2][0] = 0", "grid[0][2] <> 0", "0 <= bytes[0]", "colors[1] = green",
                 "flags[4294967295] = 0", "tree.children[0].children[0].at.x = 1",
                 "bytes[0] NOT BETWEEN 1 AND 2", "letters[2] NOT LIKE 'x'"});
  expect(true, {"NOT bytes[0] = 0", "bytes[0] = 0 OR x = 1"});
}

TEST_CASE("LIKE matches the whole string") {
  expect(true,
         {"name LIKE 'robot_7'", "name like '%'", "name LIKE 'r*?7'", "name LIKE pattern", "view LIKE '%w'",
          "letter LIKE '_'", "name NOT LIKE 'robot'", "'' LIKE '%%'", "'rx7' LIKE pattern"});
  expect(false,
         {"name LIKE 'obot%'", "name LIKE 'r.bot_7'", "name LIKE ''", "name NOT LIKE '%7'", "'' LIKE '_'"});

  std::mt19937 random{2};
  for (int round = 0; round < 20000; ++round) {
    // 'a' and 'r' together have both halves of 'b' and 'q'.
    const std::string text = random_text(random, {"a", "b", "q", "r", "\xe1"}, 6);
    const std::string pattern = random_text(random, {"a", "r", "\xe1", "%", "%", "_"}, 6);
    CAPTURE(text, pattern);
    REQUIRE(filter::is_like(text, pattern) == like_by_definition(text, pattern));
  }
}

TEST_CASE("LIKE ends on the patterns that make backtracking explode") {
  Sample sample;
  sample.name.assign(20000, 'a');
  CHECK_FALSE(matches("name LIKE '" + repeat("%a", 127) + "b'", {}, sample));
  CHECK(matches("name LIKE '%" + repeat("a", 254) + "'", {}, sample));
  CHECK_FALSE(matches("name LIKE name OR name NOT LIKE name", {}, sample));
  sample.name.resize(255);
  CHECK(matches("name LIKE name", {}, sample));
}

TEST_CASE("a parameter is one literal") {
  CHECK(matches("x BETWEEN %1 AND %0 AND %2 = name AND on = %3",
                {"1.5", " -0x1 ", "'robot_7'", "true", "unused ("}));
  CHECK(matches("color = %0 AND other = %1 AND name LIKE %2", {"red", "'blue'", "'r%'"}));
  Texts hundred(100, "0");
  hundred[99] = "1";
  CHECK(matches("x = %99", hundred));
  CHECK(matches("x = %0", {repeat(" ", 511) + "1"}));

  refuse(missing_parameter, {"x = ^%1", "x = ^%", "x = ^%a"}, {"1"});
  refuse(missing_parameter, {"x = ^%100"}, Texts(101, "1"));
  for (const std::string_view bad : {"", "y", "1 OR x = 1", "%0", "'open", "1x", "("}) {
    refuse(invalid_parameter, {"x = ^%0", "^%0 = name"}, {bad});
  }
  refuse(invalid_parameter, {"x = ^%0"}, {repeat(" ", 512) + "1"});
}

TEST_CASE("each error has its position") {
  refuse(unexpected_character, {"x = 1 ^& y = 2", "x ^! 1", "name = ^\"a\"", "^\xff", {"x = 1^\0", 7}});
  refuse(unterminated_string, {"name = ^'abc", "name = ^'", "name = ^'ab\nc'"});
  refuse(invalid_number,
         {"x = ^18446744073709551616", "x = ^-9223372036854775809", "x = ^0x", "x = ^0x-1", "x = ^1e999",
          "x = ^1e", "x = ^1.2.3", "x = ^12ab", "x = ^--1", "x = ^-inf", "x = ^- 1"});
  refuse(expected_operand,
         {"x = ^", "^= 1", "x =^= 1", "x = 1 AND ^OR y = 1", "(^)", "NOT^", "x BETWEEN ^AND 1"});
  refuse(expected_comparison, {"x^", "on ^AND on", "x NOT ^= 1", "name ^MATCH 'a'"});
  refuse(expected_and, {"x BETWEEN 1 ^OR 2"});
  refuse(expected_closing_parenthesis, {"(x = 1^", "((x = 1) ^y"});
  refuse(expected_end, {"x = 1^)", "x = 1 ^y = 2", "0 < x ^< 2"});
  refuse(invalid_index,
         {"flags[^-1] = 1", "flags[^4294967296] = 1", "flags[^x] = 1", "flags[^1.0] = 1", "flags[1 ^= 1"});
  refuse(unknown_field, {"^z = 1", "^X = 1", "x = ^z", "tree.at.^z = 1", "x.^y = 1", "^z.x = 1",
                         "name = ^red", "tree.children.^at.x = 1", "color = ^red[0]", "tree.^"});
  refuse(unknown_enumerator, {"color = ^RED", "^'pink' = color", "level = ^red"});
  refuse(not_a_collection, {"x^[0] = 1", "name^[0] = 'r'", "unsupported^[0] = 1"});
  refuse(not_a_value, {"^tree = 1", "x = ^grid[0]", "^letters = 'ab'", "^unsupported = 1"});
  refuse(incomparable_types, {"x = ^'1'", "name = ^1", "letter = ^113", "on = ^1.0", "color = ^level",
                              "color = ^name", "color = ^0.0", "color = ^TRUE", "^x LIKE '1'", "name LIKE ^1",
                              "^color LIKE 'red'", "x BETWEEN 0 AND ^'z'"});
}

TEST_CASE("each limit is reached and not passed") {
  CHECK(matches("x = 1" + repeat(" ", 4091)));
  refuse(expression_too_long, {"x = 1" + repeat(" ", 4091) + "^ "});
  CHECK(matches("name > '" + repeat("a", 255) + "'"));
  refuse(string_too_long, {"name > ^'" + repeat("a", 256) + "'"});
  CHECK(matches(repeat("x = 0 OR ", 127) + "x = 1"));
  refuse(too_many_comparisons, {repeat("x = 0 OR ", 128) + "^x = 1"});
  CHECK(matches(repeat("(", 32) + "x = 1" + repeat(")", 32)));
  refuse(nested_too_deeply, {repeat("(", 32) + "^" + repeat("(", 4000)});
  CHECK(matches(repeat("NOT ", 1000) + "x = 1"));
  CHECK(matches(repeat("%0 <> %0 OR ", 127) + "%0 < %1",
                {"'" + repeat("a", 255) + "'", "'" + repeat("b", 255) + "'"}));
}

TEMPLATE_TEST_CASE("a type sets how deep parentheses may nest", "", Shallow, Deep) {
  constexpr auto limit = static_cast<std::size_t>(Topic<TestType>::max_filter_nesting);
  Filter<TestType> filter;
  REQUIRE_FALSE(filter.compile(repeat("(", limit) + "x = 2" + repeat(")", limit)));
  CHECK_FALSE(filter.matches({}));
  refuse<Filter<TestType>>(nested_too_deeply, {repeat("(", limit) + "^(x = 1" + repeat(")", limit + 1)});
}

TEST_CASE("fixed storage holds what its capacity says") {
  using Small = Filter<Sample, Fixed<>, FilterCapacity{.comparisons = 2, .steps = 4, .text_bytes = 3}>;
  Small filter;
  REQUIRE_FALSE(filter.compile("tree.at.x = 1 AND name LIKE 'r%7'"));
  CHECK(filter.matches({}));
  refuse<Small>(no_room,
                {"x = 1 OR x = 2 OR ^x = 3", "tree.at.x = tree.^at.y", "name = 'ab' OR name = ^'cd'"});
}

TEMPLATE_TEST_CASE("a filter owns its expression, and keeps it when the next one fails", "", Heap, Fixed<>) {
  Filter<Sample, TestType> filter;
  const Sample robot;
  Sample drone;
  drone.name = "drone";
  CHECK((filter.empty() && filter.matches(robot)));
  {
    const std::string parameter = "'drone'" + repeat(" ", 30);
    REQUIRE_FALSE(filter.compile("name = %0" + repeat(" ", 30), Texts{parameter}));
  }
  CHECK(filter.compile("view <> 'other' OR x = 1 OR z = 1"));
  CHECK((!filter.empty() && filter.matches(drone) && !filter.matches(robot)));
  REQUIRE_FALSE(filter.compile("x = 0 OR name = 'robot_7'"));
  CHECK((!filter.matches(drone) && filter.matches(robot)));
  REQUIRE_FALSE(filter.compile(" \n"));
  CHECK((filter.empty() && filter.matches(drone)));
}

TEST_CASE("only fields that are named and sent are known") {
  refuse<Filter<Raw<>>>(unknown_field, {"^bytes[0] = 1"});
  refuse<Filter<Tag>>(unknown_field, {"^x = 1"});
  refuse<Filter<Listed>>(unknown_field, {"^x = 1"});
  refuse<Filter<Partial>>(unknown_field, {"sent = ^kept"});
  CHECK(Filter<Raw<>>{}.matches({}));
}

TEST_CASE("garbage is refused or evaluated, alike in both kinds of storage") {
  const Texts seeds{"x BETWEEN %0 AND 0x10 OR NOT (name LIKE 'r%' AND color = red)", "flags[1] = TRUE",
                    "tree.children[0].at.x >= -1.5e3", "%1 <> view or grid[1][1] < most"};
  const Texts pieces{"(",     ")",       "[",      "]",    ".",     "'",   "%",    "%0",     "%1",
                     "-",     "0",       "9",      "e",    "x",     " ",   "<",    "=",      " NOT ",
                     " AND ", " OR x=1", " LIKE ", "name", "color", "nan", "\xff", {"\0", 1}};
  const Sample sample;
  Filter<Sample> heap;
  Filter<Sample, Fixed<>> fixed;
  std::mt19937 random{3};
  int accepted = 0;
  for (int round = 0; round < 30000; ++round) {
    std::string text{seeds[random() % seeds.size()]};
    const std::size_t at = random() % text.size();
    const std::size_t length = random() % 4;
    text.replace(at, length, random_text(random, pieces, round % 8 == 0 ? 20 : 2));
    // With no NUL after it, so that a sanitizer sees any read past the end.
    const std::vector<char> exact(text.begin(), text.end());
    const std::string parameter = round % 2 == 0 ? "0" : random_text(random, pieces, 3);
    const Texts parameters{parameter, "'a'"};
    CAPTURE(text, parameter);
    const auto error = heap.compile({exact.data(), exact.size()}, parameters);
    REQUIRE(fixed.compile(text, parameters) == error);
    REQUIRE((!error || error->position <= text.size()));
    REQUIRE(heap.matches(sample) == fixed.matches(sample));
    accepted += error ? 0 : 1;
  }
  CHECK(accepted > 1000);
}
