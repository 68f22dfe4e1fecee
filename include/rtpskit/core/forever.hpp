#pragma once

// A wrapper for the participants and endpoints of firmware, whose destructors would only take up flash.

#include <utility>

namespace rtpskit {

/// An object that is never destroyed. In firmware, which never ends, the linker can then drop its destructor.
template <class Object>
union Forever {
  /// Constructs the object from `arguments`.
  template <class... Arguments>
  explicit Forever(Arguments&&... arguments) : object{std::forward<Arguments>(arguments)...} {}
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
