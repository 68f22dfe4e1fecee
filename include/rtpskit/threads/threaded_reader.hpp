#pragma once

// The reader of a `ThreadedParticipant`. The I/O thread fills the history of a plain `Reader`, and the user's
// threads or the callback thread take from it under the lock.

#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/threads/callback_backlog.hpp>
#include <rtpskit/threads/threaded_endpoint.hpp>

namespace rtpskit {

namespace detail {

/// The feature that wakes the threads that wait for a reader's samples.
struct Notification {
  Entity* entity = nullptr;
  const CallbackBacklog* backlog = nullptr;

  class Part final : ReaderPart {
   public:
    Part(ReaderHost reader, const ReaderOptions& /*options*/, const Notification& settings)
        : host{reader}, entity_{*settings.entity}, backlog_{*settings.backlog} {
      host.add(*this);
    }

    ReaderHost host;

   private:
    bool report_one() override {
      if (host.cache()->queue().empty()) return false;
      if (backlog_.has_callback) entity_.schedule();
      entity_.notify();
      return false;
    }

    Entity& entity_;
    const CallbackBacklog& backlog_;
  };

  template <class Traits>
  using InReader = Part;
};

template <class Sample, class Plain>
class ReaderState final : public EndpointState<Plain> {
 public:
  using SampleFunction = std::function<void(const Sample&, const SampleInfo&)>;

  explicit ReaderState(std::shared_ptr<Runtime> runtime) : EndpointState<Plain>{std::move(runtime)} {}

  /// Calls `open` with the `arguments` and then the `settings`, to which it adds the backlog and the
  /// notification.
  template <class History, class... Arguments, class... Settings>
  void open_with(std::tuple<Arguments&...> arguments, Settings&... settings) {
    static_assert(
        History::fixed_samples > 0,
        "a threaded reader's samples wait in its history, and KeepNone has none: use another history");
    const WithBacklog<History> history{setting<History>(settings...), &backlog_};
    const auto adapted = [&]<class Setting>(Setting& chosen) -> auto& {
      if constexpr (OneOf<Setting, History>) {
        return history;
      } else {
        return chosen;
      }
    };
    std::apply(
        [&](auto&... first) {
          this->open(first..., history, Notification{this, &backlog_}, adapted(settings)...);
        },
        arguments);
  }

  /// Returns the plain reader, after removing the samples that may no longer exceed its depth.
  auto& trimmed() {
    backlog_.trim(this->dds().template feature<Notification>().host);
    return this->dds();
  }

  /// Call this after a sample was taken. The room that it leaves in a full history gives the I/O thread work,
  /// and waking that thread for each sample would cost far more than the sample. So while the history is
  /// long, only every so many takes wake it.
  void note_take(Lock& lock) {
    IoThread& io = this->runtime().io;
    const ReaderCache& history = *this->dds().template feature<Notification>().host.cache();
    const StoredSample* next = history.queue().front();
    const std::size_t work = next != nullptr ? 1 + next->size / bytes_per_unit : 0;
    if (history.waiting() * work <= long_history) return io.end_pause(lock);
    io.backlog_work += work;
    work_since_wake_ += work;
    if (work_since_wake_ < long_history) {
      lock.wake = Lock::Wake::deferred;
    } else {
      work_since_wake_ = 0;
    }
  }

  template <class Function>
  void set(Lock& lock, std::shared_ptr<SampleFunction>& slot, Function function) {
    this->replace(lock, slot, std::move(function));
    if (this->is_ended()) return;
    backlog_.has_callback = on_sample != nullptr;
    this->notify();
    // With a callback for samples, the end of an instance is delivered in order among them. Without one, it
    // must not wait behind samples that nobody takes.
    if (on_instance_end == nullptr || on_sample != nullptr) return this->dds().on_instance_end(nullptr);
    this->dds().on_instance_end([this](const Sample& key, const SampleInfo& info) {
      // The copy is on the heap, since a sample may be too large for the stack.
      this->post([function = std::weak_ptr{on_instance_end}, copy = std::make_shared<Sample>(key), info] {
        if (const auto held = function.lock()) (*held)(*copy, info);
      });
    });
  }

  std::shared_ptr<SampleFunction> on_sample;
  std::shared_ptr<SampleFunction> on_instance_end;

 private:
  /// The unit of work is a small sample. Copying this many bytes takes about as long.
  static constexpr std::size_t bytes_per_unit = 1024;
  static constexpr std::size_t long_history = 1024;

  bool deliver_one(Lock& lock) override {
    if (on_sample == nullptr) return false;
    const auto received = take_for_callback({.notices = on_instance_end != nullptr});
    if (!received) return false;
    note_take(lock);
    const std::shared_ptr<SampleFunction> function = received->info.valid_data ? on_sample : on_instance_end;
    this->runtime().callbacks.invoke(lock, [&] { (*function)(received->sample, received->info); });
    return true;
  }

  auto take_for_callback(const Select& select) {
    if constexpr (BorrowsPayload<Sample> || IsReadInPlace<Sample>) {
      return trimmed().loan(select);
    } else {
      return trimmed().take(select);
    }
  }

  ReaderStatus current_status() override {
    ReaderStatus status = this->dds().status();
    status.replaced += backlog_.replaced;
    return status;
  }

  void destroy() override {
    if (on_sample != nullptr && this->dds().description().qos.history == HistoryKind::keep_all)
      this->dds().log_unshown();
    EndpointState<Plain>::destroy();
    on_sample = on_instance_end = nullptr;
  }

  CallbackBacklog backlog_{this->runtime().callbacks};
  std::size_t work_since_wake_ = 0;
};

/// A threaded reader or ROS subscription.
template <class Sample, class Plain>
class BasicThreadedReader : public ThreadedEndpoint<ReaderState<Sample, Plain>> {
 public:
  /// Holds the payload that a sample's views point into.
  using Buffer = std::vector<std::uint8_t>;

  /// Removes and returns the oldest selected sample, as soon as there is one. Fails with `timed_out` or
  /// `closed`. Each sample goes to one thread. Samples that had arrived can still be taken after the
  /// participant has closed.
  Result<Received<Sample>> take(Duration timeout, const Select& select = {}) {
    static_assert(!BorrowsPayload<Sample>,
                  "this sample type points into its payload, which taking frees: give take a Buffer");
    return wait_to_take(timeout, [&](auto& reader) { return reader.take(select); });
  }

  /// As above, but it does not wait.
  std::optional<Received<Sample>> take(const Select& select = {}) {
    Result<Received<Sample>> received = take(Duration::zero(), select);
    return received ? std::optional{*std::move(received)} : std::nullopt;
  }

  /// As `take`, for a sample with `std::span` or `std::string_view` fields, which then point into `buffer`.
  Result<Received<Sample>> take(Buffer& buffer, Duration timeout, const Select& select = {}) {
    static_assert(BorrowsPayload<Sample>, "this sample type holds all its data, so take needs no Buffer");
    return wait_to_take(timeout, [&](auto& reader) -> std::optional<Received<Sample>> {
      std::optional<Loan<Sample>> loan = reader.loan(select);
      if (!loan) return std::nullopt;
      buffer.assign(loan->payload.bytes().begin(), loan->payload.bytes().end());
      // The sample was decoded once when it arrived, so this cannot fail.
      if (loan->info.valid_data) (void)deserialize_in(loan->payload.dialect(), buffer, loan->sample);
      return std::move(static_cast<Received<Sample>&>(*loan));
    });
  }

  /// Sets `function(const Sample&, const SampleInfo&)` or `function(const Sample&)`, which takes every sample
  /// from the history, on the callback thread. With `nullptr`, samples stay in the history again.
  template <class Function>
  void on_sample(Function function) {
    if constexpr (std::is_invocable_v<Function&, const Sample&>) {
      on_sample([function = std::move(function)](const Sample& sample, const SampleInfo&) mutable {
        function(sample);
      });
    } else {
      Call call{*this};
      call->set(call.lock(), call->on_sample, std::move(function));
    }
  }

  /// Sets `function(const Sample& key, const SampleInfo&)`, which is called when an instance is disposed or
  /// has no writers left.
  template <class Function>
  void on_instance_end(Function function) {
    Call call{*this};
    call->set(call.lock(), call->on_instance_end, std::move(function));
  }

 protected:
  using BasicThreadedReader::ThreadedEndpoint::ThreadedEndpoint;
  using typename BasicThreadedReader::ThreadedEndpoint::Call;
  ~BasicThreadedReader() = default;

 private:
  template <class Take>
  Result<Received<Sample>> wait_to_take(Duration timeout, Take take_from) {
    Call call{*this};
    std::optional<Received<Sample>> received;
    const Result<> waited = call.wait_for_event(timeout, [&] {
      if (!call->is_ended()) received = take_from(call->trimmed());
      return received.has_value();
    });
    if (!waited) return waited.error();
    call->note_take(call.lock());
    return *std::move(received);
  }
};

}  // namespace detail

/// A reader of a `ThreadedParticipant`, for any number of threads. By default it loses nothing: when its
/// history is full, it holds back its writers.
template <class Sample, HistoryPolicy History = KeepAll<>, ReliabilityPolicy Reliability = Reliable,
          class... Features>
class ThreadedReader final
    : public detail::BasicThreadedReader<Sample,
                                         Reader<Sample, detail::WithBacklog<History>, Reliability,
                                                detail::ThreadedUdp, Features..., detail::Notification>> {
 public:
  /// The arguments are those of a `Reader`.
  template <detail::OneOf<History, Reliability, Features...>... Settings>
  ThreadedReader(ThreadedParticipant& participant, std::string_view topic_name,
                 const ReaderOptions& options = {}, Settings&&... settings)
      : ThreadedReader::BasicThreadedReader{participant.runtime()} {
    const typename ThreadedReader::Call call{*this};
    call->template open_with<History>(std::tie(*call->runtime().participant, topic_name, options),
                                      settings...);
  }
};

}  // namespace rtpskit
