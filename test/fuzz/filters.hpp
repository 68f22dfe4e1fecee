#pragma once

#include <rtpskit/filter/filter.hpp>
#include "../cdr_peers/types.hpp"
#include "random_sample.hpp"

namespace fuzz {

/// The input is an expression and its parameters, separated by NULs, then the byte 0xff and a sample's
/// payload. Both kinds of storage agree, NOT inverts the verdict, and LIKE agrees with its definition.
struct Filters {
  using Sample = ours::Everything;

  static void run(ByteView input) {
    const std::string_view text = text_of(input).substr(0, text_of(input).find('\xff'));
    Sample sample{};
    // After an error the sample is still valid.
    (void)Codec<Sample>::deserialize(input.subspan(std::min(input.size(), text.size() + 1)), sample);

    // Each has its own block, so that reading past its end shows.
    Corpus parts(1);
    for (const std::uint8_t byte : bytes_of(text))
      byte == 0 ? void(parts.emplace_back()) : parts.back().push_back(byte);
    std::vector<std::string_view> views;
    for (Bytes& part : parts) views.push_back(text_of(part = copy_of(part)));
    check(views[0], std::span{views}.subspan(1), sample);

    if (views.size() >= 3 && views[1].size() <= filter::max_string_bytes) {
      const std::string_view subject = views[2].substr(0, 300);
      require(filter::is_like(subject, views[1]) == is_like(subject, views[1]),
              "LIKE differs from its definition");
    }
  }

  static Corpus corpus() {
    using namespace std::string_view_literals;
    Corpus corpus;
    Random random{1};
    for (const std::string_view text : {
             ""sv,
             "flag = TRUE AND NOT (i64 < -9223372036854775808 OR u64 >= 0xffffffffffffffff)"sv,
             "f32 BETWEEN -.5 AND 1e+38 or f64 NOT BETWEEN i32 AND 2.5E-3"sv,
             "text LIKE %0 AND name NOT LIKE %1\0'a%b_c*?'\0'axxbyczz'"sv,
             "hue = green OR colors[1] <> 'blue' OR color_array[0] != hue OR hue > %0\0red"sv,
             "letter = ''' OR letter <= `a' OR text > texts[0] OR text_grid[1][0] LIKE pin.label"sv,
             "matrix[1][2] > points[0].x AND rows[4294967295][0] = few[2] AND flags[3] = FALSE"sv,
             "((((spot.tag = %1))) OR NOT NOT pin.y < %0) AND few_points[1].x <> u8\0-12\0+7"sv,
             "blob[0] = 1 AND doubles[1] < 3 AND pairs[0][1] = i8 AND 1.5 < 2 AND 'a' = 'b'"sv,
         }) {
      Bytes& input = corpus.emplace_back(copy_of(bytes_of(text)));
      input.push_back(0xff);
      append(input, payload_of(random_sample<Sample>(random)));
    }
    // At the limits.
    std::string longest = "i8 BETWEEN 1 AND 2";
    for (std::size_t i = 1; i < filter::max_comparisons / 2; ++i) longest += " OR u8 BETWEEN 3 AND 4";
    const std::string deepest = std::string(filter::default_max_nesting, '(') + "text LIKE '" +
                                std::string(filter::max_string_bytes, '_') + "'" +
                                std::string(filter::default_max_nesting, ')');
    corpus.insert(corpus.end(), {copy_of(bytes_of(longest)), copy_of(bytes_of(deepest))});
    return corpus;
  }

 private:
  static void check(std::string_view expression, std::span<const std::string_view> parameters,
                    const Sample& sample) {
    Filter<Sample> heap;
    require(!heap.compile("u8 <> u8"), "a valid expression is refused");
    const auto error = heap.compile(expression, parameters);
    Filter<Sample, Fixed<>> fixed;
    const auto fixed_error = fixed.compile(expression, parameters);
    require(fixed_error == error || (fixed_error && fixed_error->problem == FilterProblem::no_room),
            "fixed storage gives another error");
    if (error) {
      require(error->position <= expression.size(), "an error lies outside the expression");
      require(!heap.matches(sample), "an error does not leave the earlier filter in force");
      return;
    }
    const bool verdict = heap.matches(sample);
    require(fixed_error || fixed.matches(sample) == verdict, "fixed storage gives another verdict");
    // The space keeps a closing quote from taking the parenthesis for a character.
    if (!heap.compile("NOT (" + std::string{expression} + " )", parameters))
      require(heap.matches(sample) != verdict, "NOT does not invert the verdict");
  }

  static bool is_like(std::string_view text, std::string_view pattern) {
    // Whether the pattern so far fits the first i bytes.
    std::vector<char> fits(text.size() + 1);
    fits[0] = 1;
    for (const char c : pattern) {
      if (c == '%' || c == '*') {
        std::fill(std::ranges::find(fits, 1), fits.end(), 1);
        continue;
      }
      for (std::size_t i = text.size(); i > 0; --i)
        fits[i] = c == '_' || c == '?' || c == text[i - 1] ? fits[i - 1] : char{};
      fits[0] = 0;
    }
    return fits.back() != 0;
  }
};

}  // namespace fuzz
