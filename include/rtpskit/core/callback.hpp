#pragma once

#include <array>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

namespace rtpskit::detail {

/// Holds a value that the user's code will use while it may also destroy or replace the holder. For that
/// time a `Loan` keeps the value on the stack, and afterwards returns it if there is still a place for it.
template <class T>
class Lendable {
 public:
  class Loan {
   public:
    explicit Loan(Lendable& lender) : lender_{&lender}, value_{std::move(lender.value_)} {
      lender.forgive();
// g++ 12 cannot see that the destructor or the lender always clears this.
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
  ~Lendable() { forgive(); }

  const T& get() const { return loan_ != nullptr ? loan_->value_ : value_; }

  void replace(T&& value) {
    forgive();
    value_ = std::move(value);
  }

 private:
  void forgive() {
    if (loan_ != nullptr) std::exchange(loan_, nullptr)->lender_ = nullptr;
  }

  T value_{};
  Loan* loan_ = nullptr;
};

/// A stored function of any signature, so that all callbacks share its code.
struct CallbackTarget {
  struct alignas(void*) State {
    std::array<unsigned char, 4 * sizeof(void*)> bytes;
  };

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
    if (destroy != nullptr) destroy(state);
  }

  State state{};
  /// Cast back to its real type before the call.
  void (*invoke)() = nullptr;
  void (*destroy)(State&) = nullptr;
};

/// Out of line, or each callback that is ever set would have its own copy.
[[gnu::noinline]] inline void install(Lendable<CallbackTarget>& place, CallbackTarget& target) {
  place.replace(std::move(target));
}

/// A function of the user's. Unlike std::function it can promise not to allocate, and it may be replaced or
/// destroyed while it runs.
template <class... Arguments>
class Callback {
  using Target = CallbackTarget;
  using State = Target::State;
  using Invoke = void (*)(State&, Arguments...);

 public:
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
        new (&target.state) Function* {new Function{std::move(function)}};
        invoke = [](State& state, Arguments... arguments) {
          (void)(*Target::as<Function*>(state))(arguments...);
        };
        target.destroy = [](State& state) { delete Target::as<Function*>(state); };
      }
    }
    target.invoke = reinterpret_cast<void (*)()>(invoke);
    install(target_, target);
  }

  /// Moves the function of `other` here. That must not be running, nor be called again.
  void take(Callback& other) {
    Lendable<Target>::Loan loan{other.target_};
    install(target_, *loan);
  }

  explicit operator bool() const { return target_.get().invoke != nullptr; }

  /// Does nothing when it is empty.
  void operator()(Arguments... arguments) {
    Lendable<Target>::Loan loan{target_};
    Target& target = *loan;
    if (target.invoke != nullptr) reinterpret_cast<Invoke>(target.invoke)(target.state, arguments...);
  }

 private:
  Lendable<Target> target_;
};

}  // namespace rtpskit::detail
