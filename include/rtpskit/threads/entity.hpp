#pragma once

// The life cycle of a threaded participant and of the entities on it. Each entity wraps a plain object, such
// as a `Writer`, that is used only under the participant's lock. The user holds a `Handle`, and calls and
// callbacks share the entity's state, so any thread may destroy the handle at any time.

#include <unistd.h>
#include <deque>
#include <functional>
#include <list>
#include <rtpskit/threads/callback_thread.hpp>

namespace rtpskit::detail {

class Entity;

/// What a threaded participant shares with its entities, any of which may outlive it.
struct Runtime {
  /// Refuses new calls, wakes those that wait, lingers, announces the participant's end, and stops both
  /// threads.
  void close();

  /// Returns whether this is a child of `fork`. It has neither thread, and the lock may be held there
  /// forever.
  bool is_inherited() const { return process != ::getpid(); }

  IoThread io;
  CallbackThread callbacks{io};
  std::shared_ptr<Participant<ThreadedUdp>> participant;
  List<Entity, Entity> entities;
  enum class State : std::uint8_t { open, closing, closed } state = State::open;
  std::size_t ending_entities = 0;
  pid_t process = ::getpid();
};

/// The state of an endpoint or a ROS node. Each call and each running callback shares it, so its handle may
/// be destroyed meanwhile. Every member function but `close` needs the lock.
class Entity : public Link<Entity>, public CallbackThread::Source {
 public:
  /// Holds the lock for one call from a user, and keeps the plain object alive while that call waits.
  class Call {
   public:
    explicit Call(std::shared_ptr<Entity> entity) : entity_{std::move(entity)}, lock_{entity_->runtime_->io} {
      ++entity_->calls_;
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      if (--entity_->calls_ == 0 && entity_->is_closed_) entity_->changed_.notify_all();
    }

    Lock& lock() { return lock_; }

    /// Waits until `holds()`, which is called after each `notify`. Fails with `timed_out` or `closed`.
    template <class Predicate>
    Result<> wait_for_event(Duration timeout, Predicate holds) {
      return wait(entity_->changed_, timeout, holds);
    }

    /// As `wait_for_event`, but `holds()` is called after each poll.
    template <class Predicate>
    Result<> wait_for_state(Duration timeout, Predicate holds) {
      return wait(entity_->runtime_->io.progress, timeout, holds);
    }

   private:
    template <class Predicate>
    Result<> wait(IoThread::Condition& condition, Duration timeout, Predicate& holds) {
      std::optional<Instant> limit;
      while (!holds()) {
        if (entity_->is_closed()) return Error::closed;
        const Instant now = Udp::now();
        if (!limit) limit = after(now, std::max(timeout, Duration::zero()));
        if (now >= *limit) return Error::timed_out;
        lock_.wait(condition, *limit);
      }
      return {};
    }

    std::shared_ptr<Entity> entity_;
    Lock lock_;
  };

  Runtime& runtime() const { return *runtime_; }
  bool is_closed() const { return is_closed_ || runtime_->state != Runtime::State::open; }

  /// Returns whether this entity itself was closed. Unlike `is_closed`, it ignores the closing of the
  /// participant.
  bool is_ended() const { return is_closed_; }

  /// Wakes the calls that are in `wait_for_event`.
  void notify() {
    if (calls_ > 0) changed_.notify_all();
  }

  /// Asks the callback thread to serve this entity.
  void schedule() {
    if (!is_closed()) runtime_->callbacks.schedule(*this);
  }

  void start_callback_thread() { runtime_->callbacks.start(runtime_); }

  /// Queues a callback. After `close` it is kept but not run, so that the I/O thread never destroys a user's
  /// function.
  void post(std::function<void()> event) {
    events_.push_back(std::move(event));
    schedule();
  }

  /// Queues a call of `function` with copies of `arguments`. It is skipped if the function has been released.
  template <class Function, class... Arguments>
  void post(std::weak_ptr<Function> function, Arguments... arguments) {
    post([function = std::move(function), ... arguments = std::move(arguments)] {
      if (const auto held = function.lock()) (void)(*held)(arguments...);
    });
  }

  /// Puts `function`, which may be `nullptr`, in a `slot` of this entity. On return, the previous function is
  /// not running on another thread.
  template <class Signature, class Function>
  void replace(Lock& lock, std::shared_ptr<std::function<Signature>>& slot, Function function) {
    const bool was_set = std::exchange(slot, nullptr) != nullptr;
    if constexpr (!std::is_null_pointer_v<Function>) {
      // The wrapper lets a `std::function` hold a function that cannot be copied.
      auto call = [held = std::make_shared<Function>(std::move(function))](const auto&... arguments) {
        return static_cast<typename std::function<Signature>::result_type>((*held)(arguments...));
      };
      slot = share_function(std::function<Signature>{std::move(call)});
      if (is_ended()) slot = nullptr;
      start_callback_thread();
      schedule();
    }
    if (was_set) runtime_->callbacks.wait_for_callback(lock, this);
  }

  /// Returns a callback for a plain endpoint, which queues a call of `function` on the callback thread.
  template <class Function>
  auto deferred(Function function) {
    start_callback_thread();
    return
        [source = weak_from_this(), shared = share_function(std::move(function))](const auto&... arguments) {
          if (const auto entity = source.lock())
            static_cast<Entity&>(*entity).post(std::weak_ptr{shared}, arguments...);
        };
  }

  /// Wakes the calls that wait, and waits for them and for a callback on another thread. It then destroys the
  /// plain object or, inside the entity's own callback, does so when that returns.
  void close() {
    const std::shared_ptr<Source> self = shared_from_this();
    if (runtime_->is_inherited()) return (void)new auto{self};
    Lock lock{runtime_->io};
    if (!std::exchange(is_closed_, true)) interrupt();
    CallbackThread::unschedule(*this);
    notify();
    runtime_->io.progress.notify_all();

    runtime_->callbacks.wait_for_callback(lock, this);
    is_closed_by_callback_ = runtime_->callbacks.is_running(*this);
    if (!is_closed_by_callback_) finish(lock);
  }

 protected:
  explicit Entity(std::shared_ptr<Runtime> runtime) : runtime_{std::move(runtime)} {}
  ~Entity() = default;

  /// Makes sure that no thread still waits for a plain writer. Call it before the writer is destroyed.
  void release_writer(Endpoint& writer) {
    runtime_->participant->dispatcher().begin_close(writer);
    runtime_->io.wake_sleepers(*Lock::held());
  }

  /// Ends the waits inside the plain object.
  virtual void interrupt() {}
  /// Destroys the plain object and the user's functions.
  virtual void destroy() = 0;
  /// As `run_one`, for the samples or requests that are delivered once no event is queued.
  virtual bool deliver_one(Lock& /*lock*/) { return false; }

 private:
  bool run_one(Lock& lock) final {
    if (is_closed()) return false;
    if (events_.empty()) return deliver_one(lock);
    const std::function<void()> event = std::move(events_.front());
    events_.pop_front();
    runtime_->callbacks.invoke(lock, std::ref(event));
    return true;
  }

  void after_run(Lock& lock) final {
    if (is_closed_) CallbackThread::unschedule(*this);
    if (is_closed_by_callback_) finish(lock);
  }

  void finish(Lock& lock) {
    IoThread::Condition& progress = runtime_->io.progress;
    while (calls_ > 0) lock.wait(changed_, never);
    if (std::exchange(is_finished_, true)) return;
    // The destruction counts as a call, so that another thread that closes the entity waits for the linger
    // too.
    ++calls_;
    // An endpoint and its participant both release the lock while they linger, so only one of them may end at
    // a time.
    while (runtime_->state == Runtime::State::closing) lock.wait(progress, never);
    ++runtime_->ending_entities;
    // Lingering on the callback thread would hold up every other callback.
    lock.is_in_handler = runtime_->callbacks.is_this_thread();
    destroy();
    lock.is_in_handler = false;
    events_.clear();
    decltype(runtime_->entities)::remove(*this);
    --runtime_->ending_entities;
    --calls_;
    changed_.notify_all();
    progress.notify_all();
  }

  std::shared_ptr<Runtime> runtime_;
  IoThread::Condition changed_;
  std::deque<std::function<void()>> events_;
  std::size_t calls_ = 0;
  bool is_closed_ = false;
  bool is_closed_by_callback_ = false;
  bool is_finished_ = false;
};

inline void Runtime::close() {
  if (is_inherited()) return;
  Lock lock{io};
  if (state == State::open) {
    state = State::closing;
    callbacks.refuse_work();
    for (Entity& entity : entities) entity.notify();
    io.progress.notify_all();
    while (ending_entities > 0) lock.wait(io.progress, never);
    participant->close();
    // With readers in its own participant, the last of the linger is left to the I/O thread.
    while (!participant->dispatcher().is_closed()) lock.wait(io.progress, never);
    io.stop(lock);
    state = State::closed;
    io.progress.notify_all();
  }
  while (state != State::closed) lock.wait(io.progress, never);
  callbacks.join(lock);
}

/// Holds a callback, and the events that came before it was set. Those occur because the I/O thread is
/// already running.
template <class Event>
class EventSlot {
 public:
  void post(Entity& entity, Event event) {
    if (function_ != nullptr) return entity.post(std::weak_ptr{function_}, std::move(event));
    if (early_.size() == max_early) early_.pop_front();
    early_.push_back(std::move(event));
  }

  template <class Function>
  void set(Entity& entity, Lock& lock, Function function) {
    entity.replace(lock, function_, std::move(function));
    for (Event& event : std::exchange(early_, {})) post(entity, std::move(event));
  }

  void clear() { function_ = nullptr; }

 private:
  /// Only the latest events are kept, so that a program which never sets the callback uses bounded memory.
  static constexpr std::size_t max_early = 256;

  std::shared_ptr<std::function<void(const Event&)>> function_;
  std::list<Event> early_;
};

/// An entity that holds a plain object.
template <class Plain>
class Holding : public Entity {
 public:
  template <class... Arguments>
  void open(Arguments&&... arguments) {
    plain.emplace(std::forward<Arguments>(arguments)...);
    runtime().entities.push_back(*this);
  }

  /// The plain object, which is empty once the entity has ended.
  std::optional<Plain> plain;

 protected:
  using Entity::Entity;
  ~Holding() = default;

  void destroy() override { plain.reset(); }
};

/// The user's reference to an entity. Destroying it closes the entity.
template <class State>
class Handle {
 public:
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

 protected:
  /// A call that shares the entity's state, since it may go on after the handle has been destroyed.
  class Call : public Entity::Call {
   public:
    explicit Call(const Handle& handle) : Call{handle.state_} {}
    explicit Call(const std::shared_ptr<State>& state) : Entity::Call{state}, state_{*state} {}
    State* operator->() const { return &state_; }
    State& operator*() const { return state_; }

   private:
    State& state_;
  };

  explicit Handle(const std::shared_ptr<Runtime>& runtime) : state_{std::make_shared<State>(runtime)} {}
  ~Handle() { state_->close(); }

  std::shared_ptr<State> state_;
};

}  // namespace rtpskit::detail
