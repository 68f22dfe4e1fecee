#pragma once

// IDL's `@external` member, through which a type can hold itself, and its encoding, which is that of the
// value.

#include <memory>
#include <rtpskit/cdr/members.hpp>

namespace rtpskit {

/// A value on the heap, whose type may be incomplete where the member is declared. It is copied and compared
/// by value. It starts empty, and a sample with an empty one is refused with `invalid_payload`.
template <class T>
class External {
 public:
  /// Makes an empty one, which allocates nothing.
  External() = default;
  /// Holds `value`. It is a template so that overload resolution does not need `T` complete.
  template <std::same_as<T> Value>
  External(Value value) : value_{std::make_unique<T>(std::move(value))} {}

  /// Copies the value.
  External(const External& other) : value_{other ? std::make_unique<T>(*other) : nullptr} {}
  /// Takes the value, and leaves `other` empty.
  External(External&& other) noexcept = default;
  /// Copies or takes the value. `other` may be a part of the value that it replaces.
  External& operator=(External other) noexcept {
    value_.swap(other.value_);
    return *this;
  }
  ~External() = default;

  /// Replaces the value with a default one, and returns that.
  T& emplace() { return *(value_ = std::make_unique<T>()); }

  /// Returns whether there is a value.
  explicit operator bool() const { return value_ != nullptr; }
  /// Returns the value, which must exist.
  T& operator*() { return *value_; }
  /// Returns the value, which must exist.
  const T& operator*() const { return *value_; }
  /// Returns the address of the value, or null.
  T* operator->() { return value_.get(); }
  /// Returns the address of the value, or null.
  const T* operator->() const { return value_.get(); }

  /// Compares the values. Two empty ones are equal.
  friend bool operator==(const External& a, const External& b) { return a && b ? *a == *b : !a && !b; }

 private:
  std::unique_ptr<T> value_;
};

namespace cdr {

/// @cond INTERNAL
/// Each external member counts towards `max_depth` and the memory allowance, as a sequence does.
template <class T>
struct Field<External<T>> {
  using Parts = boost::mp11::mp_list<T>;

  static constexpr std::size_t min_size(Representation as) { return Field<T>::min_size(as); }
  static constexpr std::size_t max_end(std::size_t /*offset*/, Representation /*as*/) { return unlimited; }

  static void write(auto& out, const External<T>& field) {
    if (!field) return out.fail(Error::invalid_payload);
    if constexpr (requires { out.memory(); }) out.memory().spend(1, sizeof(T));
    out.nested([&] { out.write(*field); });
  }

  static void read(Reader& in, External<T>& field, bool is_last = false) {
    if (!in.may_allocate(1, sizeof(T))) return;
    in.nested([&] { detail::read_field(in, field ? *field : field.emplace(), is_last); });
  }
};
/// @endcond

}  // namespace cdr
}  // namespace rtpskit
