#pragma once

// A participant that runs itself. It is a plain `Participant` behind one lock, with an I/O thread that polls
// it and a second thread for callbacks.

#include <rtpskit/threads/entity.hpp>

namespace rtpskit {

namespace detail {

/// Holds the participant's own callbacks.
class ParticipantState final : public Entity {
 public:
  explicit ParticipantState(std::shared_ptr<Runtime> runtime) : Entity{std::move(runtime)} {}

  std::shared_ptr<std::function<void(const ParticipantInfo&)>> on_discovered;
  std::shared_ptr<std::function<void(const ParticipantInfo&, LossReason)>> on_lost;

 private:
  std::string log_prefix() const override { return "participant: "; }

  void destroy() override {
    on_discovered = nullptr;
    on_lost = nullptr;
  }
};

}  // namespace detail

/// While a batch exists, the writes of all threads to its participant may share datagrams. The I/O thread
/// sends them as soon as it can, and in a dense stream every 0.2 ms, so none waits for the end of the batch.
class [[nodiscard]] ThreadedBatch {
 public:
  /// @cond INTERNAL
  explicit ThreadedBatch(std::shared_ptr<detail::Runtime> runtime) : runtime_{std::move(runtime)} {
    const detail::Lock lock{runtime_->io};
    batch_.emplace(runtime_->participant->dispatcher());
    ++runtime_->io.open_batches;
  }
  /// @endcond
  /// A batch cannot be copied.
  ThreadedBatch(const ThreadedBatch&) = delete;
  /// A batch cannot be assigned.
  ThreadedBatch& operator=(const ThreadedBatch&) = delete;

  /// Ends the batch.
  ~ThreadedBatch() {
    const detail::Lock lock{runtime_->io};
    --runtime_->io.open_batches;
    batch_.reset();
  }

 private:
  std::shared_ptr<detail::Runtime> runtime_;
  std::optional<WriteBatch> batch_;
};

/// A participant with its own I/O thread. It and all that is made on it may be made, used and destroyed on
/// any thread. Its callbacks and those of its endpoints run one at a time on a second thread, and may block.
///
/// The constructors throw as those of `Udp` and `Participant` do.
class ThreadedParticipant : detail::Handle<detail::ParticipantState> {
 public:
  /// Opens a UDP transport with that range, and starts the participant on it.
  explicit ThreadedParticipant(Range range, const UdpOptions& udp = {},
                               const ParticipantOptions& options = {})
      : ThreadedParticipant{Udp{range, udp}, options} {}

  /// Starts the participant on `transport`, which must have no executor.
  explicit ThreadedParticipant(Udp transport, const ParticipantOptions& options = {})
      : ThreadedParticipant{std::move(transport), [&](detail::ThreadedUdp threaded) {
                              return std::make_shared<Participant<detail::ThreadedUdp>>(std::move(threaded),
                                                                                        options);
                            }} {}

  /// A participant cannot be copied.
  ThreadedParticipant(const ThreadedParticipant&) = delete;
  /// A participant cannot be assigned.
  ThreadedParticipant& operator=(const ThreadedParticipant&) = delete;
  /// Calls `close`.
  ~ThreadedParticipant() { close(); }

  /// Wakes every call that waits, with `Error::closed`. It then lingers, announces the participant's end, and
  /// waits for a callback that runs on another thread. Readers keep the samples that they have.
  void close() {
    std::shared_ptr { runtime_ } -> close();
  }

  /// Returns the participant's GUID.
  Guid guid() const { return runtime_->participant->guid(); }

  /// Opens a batch, which lasts as long as the value that is returned.
  ThreadedBatch batch() { return ThreadedBatch{runtime_}; }

  /// Returns how many callbacks have ended with an exception. Each is logged as an error, and the next
  /// callback runs.
  std::uint64_t callback_exceptions() const {
    return Call { *this } -> runtime().callbacks.exceptions();
  }

  /// Sets `function(const ParticipantInfo&)`, which is also called for the participants that are known
  /// already.
  template <class Function>
  void on_participant_discovered(Function function) {
    Call call{*this};
    const auto post = [&state = *call](const ParticipantInfo& info) {
      state.post(std::weak_ptr{state.on_discovered}, info);
    };
    Participant<detail::ThreadedUdp>& participant = *runtime_->participant;
    participant.on_participant_discovered(nullptr);
    call->replace(call.lock(), call->on_discovered, std::move(function));
    if (call->on_discovered == nullptr) return;
    participant.for_each_participant(post);
    participant.on_participant_discovered(post);
  }

  /// Sets `function(const ParticipantInfo&, LossReason)`, which is called when a participant leaves or its
  /// lease expires.
  template <class Function>
  void on_participant_lost(Function function) {
    Call call{*this};
    runtime_->participant->on_participant_lost(
        [&state = *call](const ParticipantInfo& info, LossReason reason) {
          if (state.on_lost != nullptr) state.post(std::weak_ptr{state.on_lost}, info, reason);
        });
    call->replace(call.lock(), call->on_lost, std::move(function));
  }

  /// Calls `function(Participant<ThreadedUdp>&)` under the participant's lock, to reach its other calls, and
  /// returns the result. The function must be brief, and use no threaded object.
  template <class Function>
  auto locked(Function function) {
    const Call call{*this};
    return function(*call->runtime().participant);
  }

  /// @cond INTERNAL
  /// Returns the state that endpoints share.
  const std::shared_ptr<detail::Runtime>& runtime() const { return runtime_; }

 protected:
  /// `make(ThreadedUdp)` returns a shared pointer to the participant, which may be part of a larger object.
  template <std::invocable<detail::ThreadedUdp> Make>
  ThreadedParticipant(Udp transport, Make make)
      : ThreadedParticipant{make_runtime(std::move(transport), make)} {}
  /// @endcond

 private:
  explicit ThreadedParticipant(const std::shared_ptr<detail::Runtime>& runtime)
      : Handle{runtime}, runtime_{runtime} {
    runtime->io.start(*runtime->participant);
  }

  template <class Make>
  static std::shared_ptr<detail::Runtime> make_runtime(Udp transport, Make& make) {
    if (transport.has_loop())
      throw std::invalid_argument{
          "a threaded participant runs its own loop: make its Udp without an executor"};
    auto runtime = std::make_shared<detail::Runtime>();
    runtime->participant = make(detail::ThreadedUdp{std::move(transport), runtime->io});
    return runtime;
  }

  std::shared_ptr<detail::Runtime> runtime_;
};

}  // namespace rtpskit
