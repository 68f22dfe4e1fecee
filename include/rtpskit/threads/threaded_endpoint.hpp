#pragma once

// The common part of threaded writers and readers. Each call takes the participant's lock and uses the plain
// endpoint, and each event is queued for the callback thread.

#include <rtpskit/qos/text.hpp>
#include <rtpskit/threads/threaded_participant.hpp>

namespace rtpskit {

/// A `Mismatch` that borrows nothing, since a threaded endpoint reports it later.
struct MismatchEvent {
  QosPolicyId policy;  ///< The first incompatible policy.
  Guid remote;         ///< The other endpoint.
  /// The name of the policy, with the offered and the requested value.
  std::string text;
};

namespace detail {

/// Returns the `Writer` or `Reader` of a plain endpoint, which is either that itself or a ROS wrapper of it.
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
  /// This is set before the plain endpoint is destroyed, since that may linger and release the lock
  /// meanwhile.
  bool is_gone_ = false;
};

/// The calls that threaded writers and readers share. Any thread may make any of them.
template <class State>
class ThreadedEndpoint : protected Handle<State> {
 public:
  /// Ends the endpoint as the destructor does, but other threads may go on calling it. They get
  /// `Error::closed`, as do the calls that are waiting. It waits for this endpoint's callback, if that runs
  /// on another thread.
  void close() { this->state_->close(); }

  /// Returns the endpoint's GUID.
  const Guid& guid() const { return this->state_->guid; }
  /// Returns `Error::closed` once the endpoint or its participant has closed, and otherwise `Error::none`.
  Error error() const {
    return Call { *this } -> is_closed() ? Error::closed : Error::none;
  }
  /// Returns the `WriterStatus` or `ReaderStatus`. After `close`, the counters keep their last values.
  auto status() const {
    return Call { *this } -> status();
  }
  /// Returns the number of matched endpoints.
  std::size_t matched() const { return status().matched; }

  /// Waits until the endpoint has at least `count` matches. Fails with `timed_out` or `closed`.
  Result<> wait_matched(Duration timeout, std::size_t count = 1) {
    Call call{*this};
    return call.wait_for_state(timeout, [&] { return !call->is_closed() && call->dds().matched() >= count; });
  }

  /// Sets `function(const MatchEvent&)`, which also gets the events that came before it was set.
  template <class Function>
  void on_match(Function function) {
    Call call{*this};
    call->on_match.set(*call, call.lock(), std::move(function));
  }

  /// Sets `function(const MismatchEvent&)`, which also gets the events that came before it was set.
  template <class Function>
  void on_mismatch(Function function) {
    Call call{*this};
    call->on_mismatch.set(*call, call.lock(), std::move(function));
  }

  /// Calls `function` with the plain `Writer` or `Reader` under the participant's lock, to reach its features
  /// and other calls. The function must be brief, and use no threaded object. After `close` it is not called.
  template <class Function>
  Result<> locked(Function function) {
    const Call call{*this};
    if (call->is_ended()) return Error::closed;
    function(call->dds());
    return {};
  }

  /// Returns a callback to set on a feature inside `locked`. It queues a call of `function` on the callback
  /// thread, with copies of the arguments.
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
