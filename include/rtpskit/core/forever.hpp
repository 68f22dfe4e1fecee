#pragma once

// A wrapper for the participants and endpoints of firmware, whose destructors would only take up flash.

#include <string_view>
#include <utility>

namespace rtpskit {

/// An object that is never destroyed. In firmware, which never ends, the linker can then drop its destructor.
template <class Object>
union Forever {
  /// Constructs the object from `arguments`.
  template <class... Arguments>
  explicit Forever(Arguments&&... arguments) : object{std::forward<Arguments>(arguments)...} {}
  /// The same for a participant whose options are in braces.
  template <class Transport, class Same = Object>
  Forever(Transport&& transport, const typename Same::Options& options)
      : object{std::forward<Transport>(transport), options} {}
  /// The same for an endpoint whose options are in braces.
  template <class Owner, class Same = Object, class... Settings>
  Forever(Owner& participant, std::string_view topic_name, const typename Same::Options& options,
          Settings&&... settings)
      : object{participant, topic_name, options, std::forward<Settings>(settings)...} {}
  /// It cannot be copied.
  Forever(const Forever&) = delete;
  /// It cannot be assigned.
  Forever& operator=(const Forever&) = delete;
  /// Leaves the object alive.
  ~Forever() {}  // NOLINT(modernize-use-equals-default): that would be deleted.

  /// Returns the object.
  Object& operator*() { return object; }
  /// Gives access to the object's members.
  Object* operator->() { return &object; }

  Object object;  ///< The object itself.
};

}  // namespace rtpskit
