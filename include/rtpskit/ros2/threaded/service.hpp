#pragma once

// A `Service` behind the lock of a threaded participant, whose handler runs on the callback thread.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/service.hpp>
#include <rtpskit/ros2/threaded/node.hpp>
#include <rtpskit/threads/owned.hpp>

namespace rtpskit::ros2 {

namespace detail {

/// Queues the requests of a plain service for the callback thread.
template <class Type>
class ServiceState final : public rtpskit::detail::Holding<Service<Type, Heap, ThreadedUdp>> {
 public:
  using Request = typename Type::Request;
  using Response = typename Type::Response;
  using Handler = std::function<std::optional<Response>(const Request&, const RequestId&)>;

  explicit ServiceState(std::shared_ptr<rtpskit::detail::Runtime> runtime)
      : ServiceState::Holding{std::move(runtime)} {}

  /// Requests that the queue has no room for wait in the plain service, which holds their clients back.
  void accept_requests() {
    const bool has_room = handler != nullptr && queue_.size() < max_queued;
    if (this->is_closed() || std::exchange(is_accepting_, has_room) == has_room) return;
    if (!has_room) return this->plain->on_request(nullptr);
    this->plain->on_request([this](const Request& request, const RequestId& id) {
      queue_.push_back({rtpskit::detail::owned_copy(request), id});
      this->schedule();
      accept_requests();
    });
  }

  std::string name;
  std::shared_ptr<Handler> handler;
  std::uint32_t failed_replies = 0;

 private:
  /// Enough to keep the callback thread busy between two polls. Queued requests have no room set aside for
  /// their replies, so they are kept few.
  static constexpr std::size_t max_queued = 16;

  struct Queued {
    std::shared_ptr<const Request> request;
    RequestId id;
  };

  std::string log_prefix() const override { return "service \"" + printable(name) + "\": "; }

  bool deliver_one(rtpskit::detail::Lock& lock) override {
    const std::shared_ptr<Handler> function = handler;
    if (function == nullptr || queue_.empty()) return false;
    const Queued next = std::move(queue_.front());
    queue_.pop_front();
    accept_requests();
    std::optional<Response> response;
    this->runtime().callbacks.invoke(lock, [&] { response = (*function)(*next.request, next.id); });
    // The plain service lasts until this returns, so a handler that ends its service still answers.
    if (const Result<> sent = response ? this->plain->reply(next.id, *response) : Result<>{}; !sent) {
      ++failed_replies;
      if (!rtpskit::detail::is_worth_logging(failed_replies - 1, failed_replies)) return true;
      rtpskit::detail::log(LogLevel::warning, [&] {
        return log_prefix() + std::to_string(failed_replies) +
               " replies could not be sent: " + message(sent.error());
      });
    }
    return true;
  }

  void destroy() override {
    if (this->plain) this->release_writer(this->plain->reply_writer());
    ServiceState::Holding::destroy();
    handler = nullptr;
    queue_.clear();
  }

  std::deque<Queued> queue_;
  bool is_accepting_ = false;
};

}  // namespace detail

/// A `Service` of a `ThreadedNode`. Its handler runs on the callback thread, and may block.
template <class Type>
class ThreadedService final : rtpskit::detail::Handle<detail::ServiceState<Type>> {
  using Call = typename ThreadedService::Handle::Call;

 public:
  /// The type that clients send.
  using Request = typename Type::Request;
  /// The type that the service answers with.
  using Response = typename Type::Response;

  /// The arguments are those of a `Service`.
  ThreadedService(ThreadedNode& node, std::string_view name) : ThreadedService::Handle{node.runtime()} {
    const Call call{*this};
    call->name = name;
    call->open(node.plain(), name);
  }

  /// Ends the service as the destructor does, but other threads may go on calling it. It waits for a handler
  /// that runs on another thread.
  void close() { this->state_->close(); }

  /// As `Service::status`. After `close`, all but `failed_replies` are zero.
  ServiceStatus status() const {
    const Call call{*this};
    ServiceStatus counts = call->is_ended() ? ServiceStatus{} : call->plain->status();
    counts.failed_replies += call->failed_replies;
    return counts;
  }

  /// As `Service::on_request`.
  template <class Function>
  void on_request(Function function) {
    set_handler([function = std::move(function)](const Request& request, const RequestId& id) mutable {
      std::optional<Response> response;
      detail::call_handler(function, request, id, response);
      return response;
    });
  }

  /// Removes the handler, so that requests wait again.
  void on_request(std::nullptr_t) { set_handler(nullptr); }

  /// As `Service::reply`, from any thread.
  Result<> reply(const RequestId& id, const Response& response) {
    const Call call{*this};
    return call->is_closed() ? Error::closed : call->plain->reply(id, response);
  }

 private:
  template <class Function>
  void set_handler(Function function) {
    Call call{*this};
    call->replace(call.lock(), call->handler, std::move(function));
    call->accept_requests();
  }
};

}  // namespace rtpskit::ros2
