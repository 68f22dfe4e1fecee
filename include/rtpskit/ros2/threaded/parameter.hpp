#pragma once

// A `Parameter` behind the lock of a threaded participant, whose changes are reported on the callback thread.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/parameters/parameter.hpp>
#include <rtpskit/ros2/threaded/event_queue.hpp>
#include <rtpskit/ros2/threaded/node.hpp>

namespace rtpskit::ros2 {

namespace detail {

template <class T>
class ParameterState final : public PartState<Parameter<T>> {
 public:
  explicit ParameterState(std::shared_ptr<Runtime> runtime) : ParameterState::PartState{std::move(runtime)} {}

  void note_change(const T& value) {
    if (on_change == nullptr) return;
    changes_.push(*this, value);
    this->schedule();
  }

  /// Returns the user's validator in the form for the plain parameter.
  template <class Validator>
  static auto guarded([[maybe_unused]] Validator validator) {
    if constexpr (std::is_null_pointer_v<Validator>) {
      return nullptr;
    } else {
      return shared_decider(std::move(validator));
    }
  }

  std::shared_ptr<std::function<void(const T&)>> on_change;

 private:
  bool deliver_one(Lock& lock) override {
    if (changes_.empty()) return false;
    const T value = changes_.pop();
    if (const auto function = on_change) this->runtime().callbacks.invoke(lock, [&] { (*function)(value); });
    return true;
  }

  void destroy() override {
    ParameterState::PartState::destroy();
    on_change = nullptr;
  }

  EventQueue<T> changes_;
};

}  // namespace detail

/// A `Parameter` of a `ThreadedNode`, for any number of threads. It keeps its value after the node or the
/// context has ended.
template <class T>
class ThreadedParameter final : rtpskit::detail::Handle<detail::ParameterState<T>> {
  using Call = typename ThreadedParameter::Handle::Call;

 public:
  /// The arguments are those of a `Parameter`. The validator runs under the participant's lock, so it must be
  /// brief. If it throws, the value is refused.
  template <class Validator = std::nullptr_t>
  ThreadedParameter(ThreadedNode& node, std::string_view name, std::type_identity_t<T> initial,
                    ParameterDescriptor<T> descriptor = {}, Validator validator = nullptr)
      : ThreadedParameter::Handle{node.runtime()} {
    open(node, name, std::move(initial), std::move(descriptor), std::move(validator));
  }

  /// The same, for a parameter that the command line must give.
  template <std::same_as<NoDefault> Tag, class Validator = std::nullptr_t>
  ThreadedParameter(ThreadedNode& node, std::string_view name, Tag /*no_default*/,
                    ParameterDescriptor<T> descriptor = {}, Validator validator = nullptr)
      : ThreadedParameter::Handle{node.runtime()} {
    open(node, name, no_default, std::move(descriptor), std::move(validator));
  }

  /// Returns the name.
  std::string_view name() const { return this->state_->plain->name(); }

  /// Returns a copy of the value.
  T get() const {
    const detail::BriefCall call{this->state_};
    return call->plain->get();
  }

  /// As `Parameter::proposed`, for the validator of another parameter.
  T proposed() const {
    const detail::BriefCall call{this->state_};
    return call->plain->proposed();
  }

  /// As `Parameter::set`, but it does not wait for the `on_change` function.
  SetResult set(T value) {
    const detail::BriefCall call{this->state_};
    return call->plain->set(std::move(value));
  }

  /// Sets `function(const T&)`, which gets each new value on the callback thread, or `nullptr`. Of the values
  /// that wait for a slow function, the latest 256 are kept.
  template <class Function>
  void on_change(Function function) {
    Call call{*this};
    call->replace(call.lock(), call->on_change, std::move(function));
  }

 private:
  template <class Initial, class Validator>
  void open(ThreadedNode& node, std::string_view name, Initial initial, ParameterDescriptor<T> descriptor,
            Validator validator) {
    const Call call{*this};
    call->open("parameter " + std::string{name}, node.plain(), name, std::move(initial),
               std::move(descriptor), call->guarded(std::move(validator)));
    call->plain->on_change([&state = *call](const T& value) { state.note_change(value); });
  }
};

}  // namespace rtpskit::ros2
