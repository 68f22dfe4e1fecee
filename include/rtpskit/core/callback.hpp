#pragma once

// Storage for the user's callbacks. A small, trivially copyable function lives inside the `Callback`, and any
// other on the heap. While a function runs it is moved to the stack, so it may replace itself or destroy its
// endpoint.

#include <array>
#include <cstdint>
#include <new>
#include <rtpskit/core/optional_members.hpp>
#include <type_traits>
#include <utility>

namespace rtpskit::detail {

/// Holds a value that user code runs with, although that code may destroy the holder or replace the value. A
/// `Loan` moves the value to the stack for that time. It moves the value back afterwards, unless the holder
/// has been destroyed or given another value.
template <class T>
class Lendable {
 public:
  class Loan {
   public:
    explicit Loan(Lendable& lender) : lender_{&lender}, value_{std::move(lender.value_)} {
      lender.detach_loan();
// g++ 12 warns of a dangling pointer, but the destructor of the loan or of the lender always clears it.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wdangling-pointer"
#endif
      lender.loan_ = this;
#pragma GCC diagnostic pop
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() {
      if (lender_ != nullptr) lender_->replace(std::move(value_));
    }

    T& operator*() { return value_; }

   private:
    friend Lendable;
    Lendable* lender_;
    T value_;
  };

  Lendable() = default;
  Lendable(const Lendable&) = delete;
  Lendable& operator=(const Lendable&) = delete;
  ~Lendable() { detach_loan(); }

  const T& get() const { return loan_ != nullptr ? loan_->value_ : value_; }

  void replace(T&& value) {
    detach_loan();
    value_ = std::move(value);
  }

 private:
  /// Tells an outstanding loan not to return its value.
  void detach_loan() {
    if (loan_ != nullptr) std::exchange(loan_, nullptr)->lender_ = nullptr;
  }

  T value_{};
  Loan* loan_ = nullptr;
};

/// A stored function with its signature erased, so that all callbacks share the code that moves and destroys
/// it.
struct CallbackTarget {
  /// Four pointers hold a lambda that captures a few references, or a bound member function.
  struct alignas(void*) State {
    std::array<unsigned char, 4 * sizeof(void*)> bytes;
  };

  using Destroy = void (*)(State&);

  template <class Function>
  static constexpr bool fits =
      std::is_trivially_copy_constructible_v<Function> && std::is_trivially_destructible_v<Function> &&
      sizeof(Function) <= sizeof(State) && alignof(Function) <= alignof(State);

  template <class Held>
  static Held& as(State& state) {
    return *std::launder(reinterpret_cast<Held*>(&state));
  }

  CallbackTarget() = default;
  CallbackTarget(CallbackTarget&& other) noexcept
      : state{other.state}, invoke{other.invoke}, destroy{other.destroy} {
    other.invoke = nullptr;
    other.destroy = nullptr;
  }
  CallbackTarget& operator=(CallbackTarget&& other) noexcept {
    const CallbackTarget old{std::move(*this)};
    state = other.state;
    invoke = other.invoke;
    destroy = other.destroy;
    other.destroy = nullptr;
    return *this;
  }
  ~CallbackTarget() {
    if (destroy != nullptr) static_cast<Destroy>(destroy)(state);
  }

  State state{};
  /// `Callback` casts this back to its real type before the call.
  void (*invoke)() = nullptr;
  /// Frees a function that lives on the heap. Null for one that lives in `state`.
  [[no_unique_address]] IfEnabled<Capability::heap, Destroy> destroy = nullptr;
};

/// Replaces the function in `place`. It is not inlined, or each place that sets a callback would have a copy.
[[gnu::noinline]] inline void install(Lendable<CallbackTarget>& place, CallbackTarget& target) {
  place.replace(std::move(target));
}

/// A function that the user has given. Unlike `std::function` it can promise not to allocate, and it may be
/// replaced or destroyed while it runs.
template <class... Arguments>
class Callback {
  using Target = CallbackTarget;
  using State = Target::State;
  using Invoke = void (*)(State&, Arguments...);

 public:
  /// Stores `function`, or clears the callback if given `nullptr`.
  template <bool MayAllocate, class Function>
  void assign(Function function) {
    Target target;
    Invoke invoke = nullptr;
    if constexpr (!std::is_null_pointer_v<Function>) {
      static_assert(std::is_invocable_v<Function&, Arguments...>, "this callback takes other arguments");
      if constexpr (Target::fits<Function>) {
        new (&target.state) Function{function};
        invoke = [](State& state, Arguments... arguments) {
          (void)Target::as<Function>(state)(arguments...);
        };
      } else {
        static_assert(MayAllocate,
                      "with fixed storage a callback must be trivially copyable and no larger than four "
                      "pointers: capture one reference to a struct instead");
        static_assert(!MayAllocate || enabled<Capability::heap, Function>,
                      "this callback must be allocated: add `heap` to RTPSKIT_CAPABILITIES");
        new (&target.state) Function* {new Function{std::move(function)}};
        invoke = [](State& state, Arguments... arguments) {
          (void)(*Target::as<Function*>(state))(arguments...);
        };
        target.destroy = +[](State& state) { delete Target::as<Function*>(state); };
      }
    }
    target.invoke = reinterpret_cast<void (*)()>(invoke);
    install(target_, target);
  }

  /// Moves the function of `other` here. `other` must not be running, and must not be called again.
  void take(Callback& other) {
    Lendable<Target>::Loan loan{other.target_};
    install(target_, *loan);
  }

  explicit operator bool() const { return target_.get().invoke != nullptr; }

  /// Calls the function, if there is one.
  void operator()(Arguments... arguments) {
    Lendable<Target>::Loan loan{target_};
    Target& target = *loan;
    if (target.invoke != nullptr) reinterpret_cast<Invoke>(target.invoke)(target.state, arguments...);
  }

 private:
  Lendable<Target> target_;
};

}  // namespace rtpskit::detail
