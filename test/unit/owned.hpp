#pragma once

#include <memory>
#include <rtpskit/core/capabilities.hpp>
#include <utility>

/// Holds a participant or an endpoint of a test that also runs without the capability `closing`. There it is
/// never destroyed: its memory is just given back, as when a board loses power. Only a participant's
/// transport is closed, so that the network forgets it. The participant must not run once any of its
/// endpoints is gone.
template <class Object>
union Owned {
  template <class... Arguments>
  explicit Owned(Arguments&&... arguments) : object{std::forward<Arguments>(arguments)...} {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  ~Owned() {
    if constexpr (rtpskit::detail::enabled<rtpskit::Capability::closing>) {
      std::destroy_at(&object);
    } else if constexpr (requires { object.transport(); }) {
      std::destroy_at(&object.transport());
    }
  }

  Object* operator->() { return &object; }
  const Object* operator->() const { return &object; }

  Object object;
};
