#pragma once

#include <rtpskit/qos/text.hpp>
#include <rtpskit/threads/threaded_participant.hpp>

namespace rtpskit {

/// A `Mismatch` that borrows nothing, since a threaded endpoint reports it later.
struct MismatchEvent {
  QosPolicyId policy;
  Guid remote;
  /// The policy, with both values.
  std::string text;
};

namespace detail {

/// The `Writer` or `Reader` in a plain endpoint, which is either that or its ROS form.
template <class Plain>
auto& dds_of(Plain& plain) {
  if constexpr (requires { plain.dds(); }) {
    return plain.dds();
  } else {
    return plain;
  }
}

/// The state of a threaded writer or reader.
template <class Plain>
class EndpointState : public Holding<Plain> {
 public:
  using Dds = std::remove_reference_t<decltype(dds_of(std::declval<Plain&>()))>;
  using Status = decltype(std::declval<const Dds&>().status());

  template <class... Arguments>
  void open(Arguments&&... arguments) {
    Holding<Plain>::open(std::forward<Arguments>(arguments)...);
    guid = dds().guid();
    log_prefix_ = endpoint().log_prefix();
    dds().on_match([this](const MatchEvent& event) { on_match.post(*this, event); });
    dds().on_mismatch([this](const Mismatch& mismatch) {
      const Guid remote = mismatch.writer.guid == guid ? mismatch.reader.guid : mismatch.writer.guid;
      on_mismatch.post(*this, {mismatch.policy, remote, to_string(mismatch)});
    });
  }

  Dds& dds() { return dds_of(*this->plain); }
  Endpoint& endpoint() { return static_cast<Endpoint&>(dds()); }
  Status status() { return is_gone_ ? final_status_ : current_status(); }

  Guid guid;
  EventSlot<MatchEvent> on_match;
  EventSlot<MismatchEvent> on_mismatch;

 protected:
  using Holding<Plain>::Holding;
  ~EndpointState() = default;

  virtual Status current_status() { return dds().status(); }

  void destroy() override {
    if (this->plain && is_writer(guid.entity)) this->release_writer(endpoint());
    if (this->plain) final_status_ = current_status();
    final_status_.matched = 0;
    is_gone_ = true;
    Holding<Plain>::destroy();
    on_match.clear();
    on_mismatch.clear();
  }

 private:
  std::string log_prefix() const final { return log_prefix_; }

  std::string log_prefix_;
  Status final_status_;
  /// Set before the plain endpoint is destroyed, which may linger and so let other threads in.
  bool is_gone_ = false;
};

/// What threaded writers and readers share. Any thread may call any of it.
template <class State>
class ThreadedEndpoint : protected Handle<State> {
 public:
  /// As the destructor, but other threads may go on calling it, and get `Error::closed`. So do the calls that
  /// are waiting. It waits for this endpoint's callback, if that runs on another thread.
  void close() { this->state_->close(); }

  const Guid& guid() const { return this->state_->guid; }
  Error error() const {
    return Call { *this } -> is_closed() ? Error::closed : Error::none;
  }
  auto status() const {
    return Call { *this } -> status();
  }
  std::size_t matched() const { return status().matched; }

  /// Waits until it has at least `count` matches. Otherwise it is `timed_out` or `closed`.
  Result<> wait_matched(Duration timeout, std::size_t count = 1) {
    Call call{*this};
    return call.wait_for_state(timeout, [&] { return !call->is_closed() && call->dds().matched() >= count; });
  }

  /// `function(const MatchEvent&)`, also for the events that came before there was a function.
  template <class Function>
  void on_match(Function function) {
    Call call{*this};
    call->on_match.set(*call, call.lock(), std::move(function));
  }

  /// `function(const MismatchEvent&)`, in the same way.
  template <class Function>
  void on_mismatch(Function function) {
    Call call{*this};
    call->on_mismatch.set(*call, call.lock(), std::move(function));
  }

  /// Calls `function` with the plain `Writer` or `Reader` under the participant's lock, for its features and
  /// all else. The function must be brief, and use no threaded object. After `close` it is not called.
  template <class Function>
  Result<> locked(Function function) {
    const Call call{*this};
    if (call->is_ended()) return Error::closed;
    function(call->dds());
    return {};
  }

  /// Makes a callback for one of its features, to be set in `locked`. That has `function` called on the
  /// callback thread, with copies of the arguments.
  template <class Function>
  auto deferred(Function function) {
    return Call { *this } -> deferred(std::move(function));
  }

 protected:
  using typename Handle<State>::Call;
  using Handle<State>::Handle;
  ~ThreadedEndpoint() = default;
};

}  // namespace detail
}  // namespace rtpskit
