#pragma once

#include <array>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

namespace rtpskit {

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

/// A function of the user's. Unlike std::function it can promise not to allocate, and it may be replaced or
/// destroyed while it runs.
template <class... Arguments>
class Callback {
 public:
  template <bool MayAllocate, class Function>
  void assign(Function function) {
    Target target;
    if constexpr (!std::is_null_pointer_v<Function>) {
      static_assert(std::is_invocable_v<Function&, Arguments...>, "this callback takes other arguments");
      if constexpr (fits<Function>) {
        new (&target.state) Function{function};
        target.invoke = [](State& state, Arguments... arguments) { (void)as<Function>(state)(arguments...); };
      } else {
        static_assert(MayAllocate,
                      "with fixed storage a callback must be trivially copyable and no larger than four "
                      "pointers: capture one reference to a struct instead");
        new (&target.state) Function* {new Function{std::move(function)}};
        target.invoke = [](State& state, Arguments... arguments) {
          (void)(*as<Function*>(state))(arguments...);
        };
        target.destroy = [](State& state) { delete as<Function*>(state); };
      }
    }
    target_.replace(std::move(target));
  }

  explicit operator bool() const { return target_.get().invoke != nullptr; }

  /// Does nothing when it is empty.
  void operator()(Arguments... arguments) {
    typename Lendable<Target>::Loan loan{target_};
    Target& target = *loan;
    if (target.invoke != nullptr) target.invoke(target.state, arguments...);
  }

 private:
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

  struct Target {
    Target() = default;
    Target(Target&& other) noexcept { swap(other); }
    Target& operator=(Target&& other) noexcept {
      swap(other);
      return *this;
    }
    ~Target() {
      if (destroy != nullptr) destroy(state);
    }

    void swap(Target& other) noexcept {
      std::swap(state, other.state);
      std::swap(invoke, other.invoke);
      std::swap(destroy, other.destroy);
    }

    State state{};
    void (*invoke)(State&, Arguments...) = nullptr;
    void (*destroy)(State&) = nullptr;
  };

  Lendable<Target> target_;
};

}  // namespace rtpskit
