#pragma once

// Content-filtered topics (DDS 1.4 §2.2.2.3.3, RTPS 2.3 §8.7.3). The reader compiles its expression, applies
// it to every sample, and announces it in SEDP. A writer with the feature compiles each reader's expression
// too, and sends a GAP in place of a sample that fails it.

#include <charconv>
#include <rtpskit/features/writer_filter.hpp>
#include <rtpskit/filter/filter.hpp>

namespace rtpskit {

/// The values of `%0`, `%1` and so on, each as the text of a literal.
using FilterParameters = BoundedSequence<std::string_view, 16>;

namespace detail {

/// One reader's expression, as a writer evaluates it. `WriterFilter` describes the members.
template <class Traits>
class ContentPredicate {
  using Sample = typename Traits::Sample;

 public:
  /// An expression that cannot be compiled here, or might mean something else there, is left to its reader.
  bool configure(const EndpointData& reader, const VendorQuirks& quirks) {
    const std::string_view expression = reader.content_filter.expression;
    FilterParameters parameters;
    const bool too_many = reader.content_filter.parameters.any_of(
        [&](std::string_view text) { return !parameters.push_back(text); });
    if (too_many || (quirks.lacks_operator_precedence && needs_precedence(expression)) ||
        filter_.compile(expression, parameters))
      (void)filter_.compile({});
    return !filter_.empty();
  }

  bool passes(const CacheChange& change, const void* sample) const {
    if (change.kind != ChangeKind::alive) return true;
    if (sample != nullptr) return filter_.matches(*static_cast<const Sample*>(sample));
    if constexpr (!TooLargeForStack<Sample>) {
      Sample decoded{};
      return !Codec<Sample>::deserialize(change.payload(), decoded) || filter_.matches(decoded);
    }
    // The reader applies its filter too.
    return true;
  }

 private:
  /// Fast DDS 2.9 does not bind NOT, AND and OR as SQL does, which shows only where two of them meet.
  static bool needs_precedence(std::string_view expression) {
    const auto is_name = [](char c) {
      return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
    };
    const auto has = [&](std::string_view word) {
      for (const auto* at = expression.begin(); at != expression.end();) {
        const auto* end = std::find_if_not(at, expression.end(), is_name);
        if (std::equal(at, end, word.begin(), word.end(),
                       [](char c, char lower) { return (c | 0x20) == lower; }))
          return true;
        at = std::find_if(end, expression.end(), is_name);
      }
      return false;
    };
    return std::ranges::count_if(std::array{"not", "and", "or"}, has) > 1;
  }

  Filter<Sample, typename Traits::Storage> filter_;
};

}  // namespace detail

/// A reader gets only the samples for which an expression holds. A stateful writer that has the feature does
/// not even send it the others. Disposals and unregistrations always pass.
///
/// The texts are copied. An expression that does not compile gives `Error::invalid_filter`.
struct ContentFilter {
  /// The condition, in the SQL subset of DDS. Empty passes every sample. A writer must leave it empty.
  std::string_view expression{};
  /// The values of the expression's parameters.
  FilterParameters parameters{};

  /// @cond INTERNAL
  template <class Traits>
  class InWriter final : public detail::WriterFilter<detail::ContentPredicate<Traits>> {
    RTPSKIT_REQUIRE(filters, Traits);

   public:
    InWriter(detail::WriterHost host, const WriterOptions& /*options*/, const ContentFilter& settings)
        : InWriter::WriterFilter{host, !settings.expression.empty()} {}
  };
  /// @endcond

  /// What a reader's `feature<ContentFilter>()` returns.
  template <class Traits>
  class InReader final : detail::ReaderPart {
    RTPSKIT_REQUIRE(filters, Traits);

    using Sample = typename Traits::Sample;

   public:
    /// @cond INTERNAL
    InReader(detail::ReaderHost host, const ReaderOptions& /*options*/, const ContentFilter& settings)
        : host_{host} {
      host.add(*this);
      error_ = adopt(settings);
    }
    /// @endcond

    /// Replaces the filter: in this reader at once, and in writers when SEDP has reached them. Fails with
    /// `invalid_filter`, `metadata_too_long` or `closed`, and then the old filter stays.
    Result<> set(const ContentFilter& settings) {
      if (host_.dispatcher() == nullptr) return Error::closed;
      const Error error = adopt(settings);
      return error != Error::none ? error : host_.dispatcher()->announce(host_.endpoint());
    }

    /// The cause and position of the last `Error::invalid_filter`.
    std::optional<FilterError> last_error() const { return filter_error_; }

   private:
    Error adopt(const ContentFilter& settings) {
      detail::wire::FieldWriter measured;
      write(settings, measured);
      if (measured.size() > detail::max_metadata_size || !property_.grow_to(measured.size()))
        return Error::metadata_too_long;
      filter_error_ = filter_.compile(settings.expression, settings.parameters);
      if (filter_error_) return Error::invalid_filter;
      detail::wire::FieldWriter out{property_.span()};
      write(settings, out);
      if (!filter_.empty()) host_.machine().expect_gaps();
      return Error::none;
    }

    static void write(const ContentFilter& settings, detail::wire::FieldWriter& out) {
      out.string(settings.expression);
      StringList::write(out, settings.parameters);
    }

    Error problem(std::string_view& subject) const override {
      if (!filter_error_) return error_;
      // As in "position 12: there is no such field".
      constexpr std::string_view before = "position ";
      char* end = std::ranges::copy(before, explanation_.data()).out;
      end = std::to_chars(end, end + 20, filter_error_->position).ptr;
      end = std::ranges::copy(std::string_view{": "}, end).out;
      const std::string_view cause = message(filter_error_->problem);
      end = std::copy_n(cause.begin(),
                        std::min(cause.size(), static_cast<std::size_t>(explanation_.end() - end)), end);
      subject = {explanation_.data(), end};
      return error_;
    }

    void describe(EndpointData& data) const override {
      detail::wire::FieldReader in{property_.span(), detail::native_order};
      if (!filter_.empty()) data.content_filter = {in.string(), StringList{in, unlimited}};
    }

    bool admits(const detail::Candidate& candidate) const override {
      return candidate.change.kind != ChangeKind::alive ||
             filter_.matches(*static_cast<const Sample*>(candidate.sample));
    }

    detail::ReaderHost host_;
    Filter<Sample, typename Traits::Storage> filter_;
    /// The expression and its parameters, serialized.
    detail::SlotsIn<typename Traits::Storage, std::uint8_t, Traits::capacity.metadata_bytes> property_;
    std::optional<FilterError> filter_error_;
    mutable std::array<char, Traits::Storage::is_fixed ? 32 : 160> explanation_{};
    Error error_ = Error::none;
  };
};

}  // namespace rtpskit
