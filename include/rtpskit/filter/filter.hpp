#pragma once

// The content filter of a sample type. It owns the storage of a compiled expression, and evaluates that on
// decoded samples.

#include <rtpskit/core/storage.hpp>
#include <rtpskit/filter/compiler.hpp>
#include <rtpskit/filter/reflection.hpp>

namespace rtpskit {

namespace detail::filter {

template <class Sample>
inline constexpr std::size_t max_nesting = default_max_nesting;
template <class Sample>
  requires requires { Topic<Sample>::max_filter_nesting; }
inline constexpr std::size_t max_nesting<Sample>{Topic<Sample>::max_filter_nesting};

}  // namespace detail::filter

/// The room of a filter with fixed storage. An expression that needs more is refused with `no_room`.
struct FilterCapacity {
  /// The number of comparisons, in which `BETWEEN` counts as two.
  std::size_t comparisons = 8;
  /// The number of names and indices in all fields together. `a.b[2]` has three.
  std::size_t steps = 16;
  /// The length of all strings together, including those in parameters.
  std::size_t text_bytes = 64;
};

/// A content filter: an expression in the DDS subset of SQL, over the fields that Boost.Describe names.
/// `Room` matters only with fixed storage, which allocates nothing.
template <class Sample, class Storage = Heap, FilterCapacity Room = FilterCapacity{}>
class Filter {
 public:
  /// Replaces the expression. Each parameter is the text of a literal. Neither argument is needed after the
  /// call. An error leaves the previous expression in force.
  [[nodiscard]] std::optional<FilterError> compile(std::string_view expression,
                                                   std::span<const std::string_view> parameters = {}) {
    constexpr auto room = Storage::is_fixed
                              ? detail::filter::ProgramSize{Room.comparisons, Room.steps, Room.text_bytes}
                              : detail::filter::ProgramSize{unlimited, unlimited, unlimited};
    const detail::filter::Type& type = detail::filter::type_of<Sample>();
    // A first run only checks the expression, so that keeping the previous one needs no second storage.
    detail::filter::Compiler trial{type, expression, parameters, detail::filter::max_nesting<Sample>, room};
    if (const auto error = trial.run()) return error;
    const detail::filter::ProgramSize size = trial.size();
    if (!comparisons_.grow_to(size.comparisons) || !steps_.grow_to(size.steps) ||
        !text_.grow_to(size.text_bytes)) {
      return FilterError{FilterProblem::no_room, 0};
    }
    empty_ = size.comparisons == 0;
    const detail::filter::Program out = program();
    return detail::filter::Compiler{type, expression, parameters, detail::filter::max_nesting<Sample>,
                                    size, &out}
        .run();
  }

  /// Returns whether the sample passes. It allocates nothing and looks up no name. Each comparison is made at
  /// most once, in time linear in its strings.
  bool matches(const Sample& sample) const { return empty_ || program().accepts(&sample); }

  /// Returns whether there is no expression, so that every sample matches.
  bool empty() const { return empty_; }

 private:
  detail::filter::Program program() const { return {comparisons_.data(), steps_.data(), text_.data()}; }

  detail::SlotsIn<Storage, detail::filter::Comparison, Room.comparisons> comparisons_;
  detail::SlotsIn<Storage, detail::filter::Step, Room.steps> steps_;
  detail::SlotsIn<Storage, char, Room.text_bytes> text_;
  bool empty_ = true;
};

}  // namespace rtpskit
