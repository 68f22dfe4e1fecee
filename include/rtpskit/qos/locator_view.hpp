#pragma once

// The locator lists of announcements. They are read in place, so that a list of any length needs no memory.

#include <rtpskit/core/bounded.hpp>
#include <rtpskit/wire/parameter_list.hpp>

namespace rtpskit {

/// The first eight usable locators of an announcement.
using LocatorList = BoundedSequence<Locator, 8>;

/// Borrowed locators: an array of them, or the usable ones among the parameters of one id.
class LocatorView {
 public:
  /// An empty list.
  LocatorView() = default;
  /// Borrows an array.
  explicit LocatorView(std::span<const Locator> array) : array_{array} {}

  /// Borrows a parameter list that has been checked.
  LocatorView(const detail::wire::FieldReader& parameters, detail::wire::ParameterId id)
      : parameters_{parameters}, id_{id} {}

  /// Takes the first off this view. False if there is none.
  bool pop(Locator& first) {
    if (!array_.empty()) {
      first = array_.front();
      array_ = array_.subspan(1);
      return true;
    }
    for (detail::wire::ParameterListReader list{parameters_}; list.next();) {
      if (list.id() != id_) continue;
      first = list.value().locator();
      if (first.kind == LocatorKind::invalid) continue;
      parameters_ = list.rest();
      return true;
    }
    return false;
  }

  /// Calls `visit(const Locator&)` for each, in order.
  template <class Visit>
  RTPSKIT_INLINE void for_each(Visit visit) const {
    LocatorView rest = *this;
    for (Locator locator; rest.pop(locator);) visit(locator);
  }

  /// Whether there is no usable locator.
  bool empty() const {
    Locator first;
    return !LocatorView{*this}.pop(first);
  }

  /// Counts the locators, in linear time.
  std::size_t size() const {
    std::size_t count = 0;
    for_each([&](const Locator& /*locator*/) { ++count; });
    return count;
  }

  /// Whether that locator is among them.
  bool contains(const Locator& wanted) const {
    bool found = false;
    for_each([&](const Locator& locator) { found = found || locator == wanted; });
    return found;
  }

  /// Copies the first eight.
  LocatorList list() const {
    LocatorList copy;
    for_each([&](const Locator& locator) { (void)copy.push_back(locator); });
    return copy;
  }

  /// The transport's choice among them. It is asked two at a time, so that any number needs no room.
  template <class Transport>
  std::optional<Locator> select(Transport& transport, const Locator& source) const {
    std::array<Locator, 2> pair;
    std::span<const Locator> offered;
    for (LocatorView rest = *this;;) {
      const std::optional<Locator> best = transport.select(offered, source);
      if (!rest.pop(pair[1])) return best;
      pair[0] = best.value_or(Locator{});
      offered = std::span{pair}.subspan(best ? 0 : 1);
    }
  }

  /// Adds one parameter with that id for each locator.
  void write(detail::wire::ParameterListWriter& list, detail::wire::ParameterId id) const {
    for_each([&](const Locator& locator) { list.add(id).locator(locator); });
  }

 private:
  std::span<const Locator> array_;
  detail::wire::FieldReader parameters_;
  detail::wire::ParameterId id_ = detail::wire::ParameterId::pad;
};

}  // namespace rtpskit
