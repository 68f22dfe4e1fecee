// `BoundedString` where a program would use a `std::string`.

#include <iomanip>
#include <rtpskit/core/bounded.hpp>
#include <set>
#include <sstream>
#include <unordered_set>
#include "catch.hpp"

using rtpskit::BoundedString;
using namespace std::literals;

TEST_CASE("a bounded string is assigned from any text") {
  BoundedString<4> name = "abcd"s;
  CHECK(name.view() == "abcd");
  CHECK((name = "ab"sv).view() == "ab");
  CHECK((name = "xyz"s.c_str()).c_str() == "xyz"s);
  CHECK((name = BoundedString<2>{"lo"}).view() == "lo");
  CHECK((name = BoundedString<9>{"hi"}).view() == "hi");
  CHECK((name = name.view().substr(1)).view() == "i");
  CHECK(std::string{name} == "i");
  CHECK((BoundedString<2, char16_t>{u"\u00e9"s} == u"\u00e9"));
}

TEST_CASE("assigning text above the bound throws, and changes nothing") {
  BoundedString<4> name = "abc";
  CHECK_THROWS_AS(name = "abcde"s, std::length_error);
  CHECK_THROWS_AS(name = BoundedString<5>{"abcde"}, std::length_error);
  CHECK(name.view() == "abc");
}

TEST_CASE("a bounded string prints with the stream's width") {
  std::ostringstream out;
  out << std::setw(4) << BoundedString<8>{"ab"} << '.';
  CHECK(out.str() == "  ab.");
}

TEST_CASE("a bounded string compares with any text, from either side") {
  const BoundedString<4> name = "ab";
  CHECK((name == "ab"s && "ab"s == name && name != "a"sv && "ab" == name));
  CHECK((name < "b" && "a" < name && name <= "ab"s && "abc"s > name && name >= "aa"sv));
  CHECK((name < BoundedString<4>{"abc"} && BoundedString<9>{"b"} > name && name > BoundedString<1>{"a"}));
  CHECK((name < "ab\xff" && name < "abcdefgh"));
  CHECK(*std::set<BoundedString<4>>{"b", "a", "c"}.begin() == "a");
}

TEST_CASE("a bounded string hashes as a std::string, whatever it held before") {
  BoundedString<4> name = "wxyz";
  REQUIRE(name.assign("ab"));
  CHECK(std::hash<BoundedString<4>>{}(name) == std::hash<std::string>{}("ab"));
  CHECK(std::unordered_set<BoundedString<4>>{"ab", "cd"}.contains(name));
}
