#pragma once

// An Asio service that tells each `Loop` when its execution context shuts down.

#include <mutex>
#include <rtpskit/transport/udp/socket.hpp>

namespace rtpskit::detail::udp {

/// Tells loops that their execution context is ending. Asio cannot see the handlers of our suspended
/// operations, so without this a coroutine that owns its participant would never be freed.
class ContextWatch final : public asio::execution_context::service {
 public:
  class Listener {
   public:
    /// Releases all that belongs to the context. It runs none of the user's code.
    virtual void leave_context() = 0;
    /// Is called once every listener has left the context, since the end of one participant may destroy
    /// another.
    virtual void on_context_end() = 0;

   protected:
    ~Listener() = default;
  };

  static inline asio::execution_context::id id;

  explicit ContextWatch(asio::execution_context& owner) : service{owner} {}

  void add(const std::weak_ptr<Listener>& listener) {
    const std::lock_guard lock{mutex_};
    std::erase_if(listeners_, [](const std::weak_ptr<Listener>& known) { return known.expired(); });
    listeners_.push_back(listener);
  }

 private:
  void shutdown() override {
    const std::vector<std::weak_ptr<Listener>> listeners = std::move(listeners_);
    for (const auto step : {&Listener::leave_context, &Listener::on_context_end}) {
      for (const std::weak_ptr<Listener>& known : listeners) {
        if (const auto listener = known.lock()) ((*listener).*step)();
      }
    }
  }

  std::mutex mutex_;
  std::vector<std::weak_ptr<Listener>> listeners_;
};

}  // namespace rtpskit::detail::udp
