#pragma once

// The state of a threaded node, and of its parts that are more than one endpoint, or none. A write or a
// linger that waits releases the lock, and the I/O thread would then find the plain object half changed or
// half destroyed. So nothing waits inside these plain objects, and the I/O thread lingers for their writers.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/threads/entity.hpp>

namespace rtpskit::ros2::detail {

/// Holds the lock for a call that never waits. The thread may hold the lock already, so a validator or
/// another function that runs under it can make such calls.
template <class State>
class BriefCall {
 public:
  explicit BriefCall(std::shared_ptr<State> state)
      : state_{std::move(state)},
        lock_{lock_unless_held(state_->runtime().io)},
        non_blocking_{state_->runtime().participant->dispatcher()} {}

  State* operator->() const { return state_.get(); }

 private:
  static std::optional<Lock> lock_unless_held(IoThread& io) {
    if (Lock::held() != nullptr && Lock::held()->guards(io)) return std::nullopt;
    return std::optional<Lock>{std::in_place, io};
  }

  std::shared_ptr<State> state_;
  std::optional<Lock> lock_;
  Dispatcher::NonBlocking non_blocking_;
};

/// Wraps a user's function that decides on a request, so that it is not destroyed under the lock.
template <class Function>
auto shared_decider(Function function) {
  return [shared = share_function(std::move(function))](const auto& request) { return (*shared)(request); };
}

template <class Plain>
class PartState : public Holding<Plain> {
 public:
  /// `subject` names the part in the log.
  template <class... Arguments>
  void open(std::string subject, Arguments&&... arguments) {
    subject_ = std::move(subject);
    const Dispatcher::NonBlocking scope = non_blocking();
    Holding<Plain>::open(std::forward<Arguments>(arguments)...);
  }

  /// The value must not outlast the lock.
  Dispatcher::NonBlocking non_blocking() const {
    return Dispatcher::NonBlocking{this->runtime().participant->dispatcher()};
  }

  std::string log_prefix() const final { return printable(subject_) + ": "; }

 protected:
  using Holding<Plain>::Holding;
  ~PartState() = default;

  void destroy() override {
    const Dispatcher::NonBlocking scope = non_blocking();
    Holding<Plain>::destroy();
  }

 private:
  std::string subject_;
};

/// The state of a part that has no callback.
template <class Plain>
class PassiveState final : public PartState<Plain> {
 public:
  explicit PassiveState(std::shared_ptr<Runtime> runtime) : PartState<Plain>{std::move(runtime)} {}
};

}  // namespace rtpskit::ros2::detail
