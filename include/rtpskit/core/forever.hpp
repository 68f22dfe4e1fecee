#pragma once

#include <utility>

namespace rtpskit {

/// An object that is never destroyed. In firmware, which never ends, the linker can then drop its destructor.
template <class Object>
union Forever {
  template <class... Arguments>
  explicit Forever(Arguments&&... arguments) : object{std::forward<Arguments>(arguments)...} {}
  Forever(const Forever&) = delete;
  Forever& operator=(const Forever&) = delete;
  ~Forever() {}  // NOLINT(modernize-use-equals-default): that would be deleted.

  Object& operator*() { return object; }
  Object* operator->() { return &object; }

  Object object;
};

}  // namespace rtpskit
