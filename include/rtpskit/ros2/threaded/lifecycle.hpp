#pragma once

// A `Lifecycle` behind the lock of a threaded participant. Every transition is made on the callback thread,
// which releases the lock while the user's callback runs. The I/O thread meanwhile answers for the state.

#include <rtpskit/ros2/lifecycle/lifecycle.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/threaded/node.hpp>

namespace rtpskit::ros2 {

namespace detail {

/// A lifecycle callback of any of its forms, or none.
class LifecycleCallback {
 public:
  LifecycleCallback() = default;

  template <std::invocable Function>
  LifecycleCallback(Function function)
      : run_{[shared = share_function(std::move(function))] { return run_lifecycle_callback(*shared); }} {}

  /// Returns a callback for the plain lifecycle, which runs this one without the lock.
  auto unlocking() && {
    return [run = std::move(run_)] {
      CallbackReturn outcome = CallbackReturn::success;
      if (run) Lock::held()->unlocked([&] { outcome = run(); });
      return outcome;
    };
  }

 private:
  std::function<CallbackReturn()> run_;
};

class ManagedState final : public PartState<Lifecycle<Heap, ThreadedUdp>> {
 public:
  explicit ManagedState(std::shared_ptr<Runtime> runtime) : PartState{std::move(runtime)} {}

  /// Only the callback thread may call this. The user's callback may end the entity.
  Result<CallbackReturn> trigger(std::string_view label, std::uint8_t id = 0) {
    if (is_closed()) return Error::closed;
    const bool is_nested = std::exchange(is_in_transition_, true);
    const Result<CallbackReturn> outcome = plain->trigger(label, id);
    is_in_transition_ = is_nested;
    return outcome;
  }

  void queue_request(const RequestId& request, std::string_view label, std::uint8_t id) {
    if (queued_ == max_queued) return plain->answer(request, Error::history_full);
    ++queued_;
    post([this, request, label = std::string{label}, id] {
      const Lock lock{runtime().io};
      --queued_;
      const Result<CallbackReturn> outcome = trigger(label, id);
      // The plain lifecycle lasts until this returns, so a callback that ends it still answers.
      const Dispatcher::NonBlocking scope = non_blocking();
      plain->answer(request, outcome);
    });
  }

 private:
  /// Further requests are refused, so that a stuck callback costs bounded memory.
  static constexpr std::size_t max_queued = 16;

  /// A transition may run inside the callback of another entity, for which `close` would not wait.
  void interrupt() override {
    notify();
    if (is_in_transition_) runtime().callbacks.wait_for_callback(*Lock::held());
  }

  std::size_t queued_ = 0;
  bool is_in_transition_ = false;
};

}  // namespace detail

/// The callbacks of a `ThreadedLifecycle`, in the forms that a `Lifecycle` takes. Any may be left out.
struct LifecycleCallbacks {
  /// Runs between `unconfigured` and `inactive`.
  detail::LifecycleCallback on_configure{};
  /// Runs between `inactive` and `active`.
  detail::LifecycleCallback on_activate{};
  /// Runs between `active` and `inactive`.
  detail::LifecycleCallback on_deactivate{};
  /// Runs between `inactive` and `unconfigured`.
  detail::LifecycleCallback on_cleanup{};
  /// Runs on the way to `finalized`.
  detail::LifecycleCallback on_shutdown{};
  /// Runs after an error. Its success leads to `unconfigured`, and all else to `finalized`.
  detail::LifecycleCallback on_error{};
};

/// A `Lifecycle` of a `ThreadedNode`. Its callbacks run on the callback thread, and may block. Transitions
/// that are asked for meanwhile wait their turn.
class ThreadedLifecycle final : rtpskit::detail::Handle<detail::ManagedState> {
 public:
  /// Offers the lifecycle services of `node`. It takes the callbacks here, since a launch file may configure
  /// the node as soon as those services exist.
  explicit ThreadedLifecycle(ThreadedNode& node, LifecycleCallbacks callbacks = {}) : Handle{node.runtime()} {
    const Call call{*this};
    call->start_callback_thread();
    call->open("lifecycle", node.plain());
    auto& plain = *call->plain;
    plain.on_configure(std::move(callbacks.on_configure).unlocking());
    plain.on_activate(std::move(callbacks.on_activate).unlocking());
    plain.on_deactivate(std::move(callbacks.on_deactivate).unlocking());
    plain.on_cleanup(std::move(callbacks.on_cleanup).unlocking());
    plain.on_shutdown(std::move(callbacks.on_shutdown).unlocking());
    plain.on_error(std::move(callbacks.on_error).unlocking());
    plain.defer_transitions([&state = *call](const RequestId& request, std::string_view label,
                                             std::uint8_t id) { state.queue_request(request, label, id); });
  }

  /// Withdraws the services as the destructor does. Transitions that are waiting, and later ones, get
  /// `Error::closed`.
  void close() { state_->close(); }

  /// Returns the present state, which is `finalized` after `close`.
  LifecycleState state() const {
    const detail::BriefCall call{state_};
    return call->plain ? call->plain->state() : LifecycleState::finalized;
  }
  /// As `Lifecycle::is_active`.
  bool is_active() const { return state() == LifecycleState::active; }

  /// As `Lifecycle::configure`. It waits until the callback thread has made the transition, as do the next
  /// four.
  Result<CallbackReturn> configure() { return trigger("configure"); }
  /// As `Lifecycle::cleanup`.
  Result<CallbackReturn> cleanup() { return trigger("cleanup"); }
  /// As `Lifecycle::activate`.
  Result<CallbackReturn> activate() { return trigger("activate"); }
  /// As `Lifecycle::deactivate`.
  Result<CallbackReturn> deactivate() { return trigger("deactivate"); }
  /// As `Lifecycle::shutdown`.
  Result<CallbackReturn> shutdown() { return trigger("shutdown"); }

 private:
  Result<CallbackReturn> trigger(std::string_view label) {
    const std::shared_ptr<detail::ManagedState> shared = state_;
    // This is no `Call`, since a callback that ends the lifecycle would wait for that.
    if (const detail::Lock lock{shared->runtime().io}; shared->runtime().callbacks.is_this_thread())
      return shared->trigger(label);

    Call call{shared};
    if (call->is_closed()) return Error::closed;
    const auto outcome = std::make_shared<std::optional<Result<CallbackReturn>>>();
    call->post([outcome, label, &managed = *shared] {
      const detail::Lock lock{managed.runtime().io};
      *outcome = managed.trigger(label);
      managed.notify();
    });
    const Result<> waited = call.wait_for_event(infinite, [&] { return outcome->has_value(); });
    return outcome->value_or(waited.error());
  }
};

}  // namespace rtpskit::ros2
