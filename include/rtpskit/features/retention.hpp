#pragma once

// Keeps a volatile writer's changes for reliable readers that are not matched just now. These are of three
// kinds. A reader whose lease has expired may return when a link heals. When a program starts, the readers
// that are already running have yet to be discovered. And the type of a reader may have to be fetched first.
//
// Retention never blocks the writer: the oldest changes are removed when the history needs their room.

#include <rtpskit/endpoint/writer_core.hpp>
#include <rtpskit/reliability/stateful_writer.hpp>
#include <tuple>
#include <vector>

namespace rtpskit {

namespace detail {

/// Records where each absent reader stopped, and resumes its stream there.
class RetentionPart : WriterPart {
 public:
  RetentionPart(WriterHost host, const WriterOptions& options)
      : host_{host}, duration_{options.reader_retention} {
    host.add(*this);
  }

 protected:
  ~RetentionPart() = default;

  /// Starts a new reader's stream at `unsent`, and lets it request what follows `acknowledged`.
  virtual void start_stream(Proxy& reader, SequenceNumber acknowledged, SequenceNumber unsent) = 0;

 private:
  /// The first SPDP announcement and its three repeats take this long.
  static constexpr Duration startup = std::chrono::milliseconds{500};
  /// Longer than a type lookup that is not answered takes to end.
  static constexpr Duration longest_postponement = std::chrono::seconds{15};
  /// Bounds the memory and the search when readers keep leaving. The oldest record is dropped.
  static constexpr std::size_t max_absent = 256;

  struct AbsentReader {
    Guid guid;
    SequenceNumber acknowledged;
    SequenceNumber unsent;
    Instant until;
    /// The id of the delivery failure that its absence has caused, or 0.
    std::uint64_t failure;
    /// Its new proxy, until that has sent an ACKNACK. The link may fail again before then.
    const Proxy* returned = nullptr;
    /// It has never been matched, and waits for a type.
    bool is_postponed = false;
  };

  Instant startup_end() const { return after(host_.dispatcher()->started(), startup); }

  void on_open() override {
    keeps_all_ = host_.endpoint().description().qos.history == HistoryKind::keep_all;
    if (host_.dispatcher()->discovery() != nullptr && host_.dispatcher()->now() < startup_end())
      startup_after_ = host_.cache().last();
    update();
  }

  void on_match(Proxy& reader, const EndpointData& /*remote*/, bool is_new) override {
    if (!is_new || !reader.reliable) return;
    const auto absent = std::ranges::find(absent_, reader.guid(), &AbsentReader::guid);
    if (absent == absent_.end()) {
      if (startup_after_ && reader.is_from_first_contact) start_after(reader, *startup_after_);
    } else if (absent->is_postponed) {
      start_after(reader, absent->acknowledged);
      absent_.erase(absent);
      update();
    } else {
      resume(reader, *absent);
      absent->returned = &reader;
      absent->failure = 0;
    }
  }

  void start_after(Proxy& reader, SequenceNumber number) {
    const SequenceNumber before = std::max(number, host_.cache().first() - 1);
    if (!host_.cache().is_durable()) start_stream(reader, before, before + 1);
  }

  /// The reader is owed what it would have got if it had been matched now.
  void on_postponed(const RemoteEndpoint& reader) RTPSKIT_HOST_OVERRIDE {
    if (!reader.reliable || std::ranges::count(absent_, reader.guid(), &AbsentReader::guid) != 0) return;
    const SequenceNumber before =
        startup_after_ && reader.is_from_first_contact ? *startup_after_ : host_.cache().last();
    const Instant until = after(host_.dispatcher()->now(), longest_postponement);
    remember({reader.guid(), before, before + 1, until, 0, nullptr, true});
    update();
  }

  void on_refused(const Guid& reader) RTPSKIT_HOST_OVERRIDE {
    const auto is_its = [&](const AbsentReader& absent) {
      return absent.is_postponed && absent.guid == reader;
    };
    if (std::erase_if(absent_, is_its) == 0) return;
    update();
    host_.wake();
  }

  void remember(const AbsentReader& reader) {
    if (absent_.size() == max_absent) absent_.erase(absent_.begin());
    absent_.push_back(reader);
  }

  void resume(Proxy& reader, const AbsentReader& absent) {
    // An rtpskit reader remembers its position, and requests what it lacks. Another vendor's reader starts
    // after the changes that the first HEARTBEAT announces, so that HEARTBEAT must announce none that it may
    // lack.
    const bool remembers = reader.peer->quirks->remembers_lost_writers;
    if (!reader.durable)
      start_stream(reader, absent.acknowledged, remembers ? absent.unsent : absent.acknowledged + 1);
    if (host_.cache().first() > absent.acknowledged + 1) {
      host_.delivery().note_failure(Error::reader_left);
    } else if (absent.failure != 0) {
      host_.delivery().withdraw(absent.failure);
      log(LogLevel::info, [&] {
        return host_.endpoint().log_prefix() + "reader " + to_string(absent.guid) +
               " is back, and misses nothing";
      });
    }
  }

  void on_unmatch(Proxy& reader) override {
    const WriterMachine& machine = host_.machine();
    AbsentReader lost{
        reader.guid(), machine.acknowledged_by(reader), machine.first_unsent(reader),
        after(host_.dispatcher()->now(), duration_),
        machine.acknowledged_by(reader) < host_.cache().last() ? host_.delivery().next_failure() : 0};
    bool is_known = reader.established;
    if (const auto earlier = std::ranges::find(absent_, &reader, &AbsentReader::returned);
        earlier != absent_.end()) {
      // The machine stops keeping changes for a reader that never answers, so its place is the earlier one.
      if (!std::exchange(is_known, true)) {
        std::tie(lost.acknowledged, lost.unsent) = std::pair{earlier->acknowledged, earlier->unsent};
        // One absence is one failure, which the reader's next return withdraws.
        if (lost.failure == 0) std::swap(lost.failure, earlier->failure);
        host_.delivery().withdraw(earlier->failure);
      }
      absent_.erase(earlier);
    }
    if (keeps_all_ && reader.may_return && reader.reliable && is_known) remember(lost);
    update();
  }

  Instant after_machine(MessageSink& /*sink*/, Instant now) override {
    if (startup_after_ && now >= startup_end()) startup_after_.reset();
    for (AbsentReader& absent : absent_) fail_if_inactive(absent);
    std::erase_if(absent_, [&](const AbsentReader& absent) {
      if (absent.is_postponed && absent.until <= now && absent.acknowledged < host_.cache().last())
        host_.delivery().note_failure(Error::reader_left);
      if (absent.returned == nullptr) return absent.until <= now;
      return absent.returned->established ||
             (absent.until <= now && !host_.machine().awaits(*absent.returned));
    });
    if (absent_.empty()) absent_.shrink_to_fit();
    update();
    // An empty history has nothing to free, and so needs no wake-up.
    if (host_.cache().size() == 0 && std::ranges::none_of(absent_, &AbsentReader::is_postponed)) return never;
    Instant first_end = never;
    for (const AbsentReader& absent : absent_) {
      // A record that outlasts its time waits for an ACKNACK or a heartbeat period, which wake the writer.
      if (absent.until > now) first_end = std::min(first_end, absent.until);
    }
    return std::min(first_end, startup_after_ ? std::min(startup_end(), now + startup) : never);
  }

  /// A reader's failure is withdrawn at its new match. If it then never answers, the machine stops waiting
  /// for it, so the failure is noted again.
  void fail_if_inactive(AbsentReader& absent) {
    const Proxy* reader = absent.returned;
    if (reader == nullptr || reader->established || absent.failure != 0 ||
        absent.acknowledged >= host_.cache().last() || host_.machine().awaits(*reader))
      return;
    absent.failure = host_.delivery().next_failure();
    host_.delivery().note_failure(Error::reader_left);
  }

  void update() {
    SequenceNumber lowest = startup_after_.value_or(SequenceNumber::largest());
    SequenceNumber postponed = SequenceNumber::largest();
    for (const AbsentReader& absent : absent_) {
      lowest = std::min(lowest, absent.acknowledged);
      if (absent.is_postponed) postponed = std::min(postponed, absent.acknowledged);
    }
    has_send_hooks = startup_after_ || !absent_.empty();
    host_.retain_after(host_.cache().is_durable() ? SequenceNumber::largest() : lowest,
                       startup_after_.has_value());
    host_.owe_postponed_after(postponed);
  }

  WriterHost host_;
  Duration duration_;
  /// The absent readers, oldest first.
  std::vector<AbsentReader> absent_;
  /// The writer's last number when it was made, until the participant's start is over.
  std::optional<SequenceNumber> startup_after_;
  bool keeps_all_ = false;
};

}  // namespace detail

/// Keeps a writer's samples for reliable readers that are lost or not yet discovered, as far as its history
/// has room. On a host, writers on the heap always have it. `WriterOptions::reader_retention` sets the time.
struct ReaderRetention {
  /// @cond INTERNAL
  template <class Traits>
  struct InWriter final : detail::RetentionPart {
    RTPSKIT_REQUIRE(hosted, Traits);

    InWriter(detail::WriterHost host, const WriterOptions& options, ReaderRetention /*settings*/)
        : RetentionPart{host, options} {}

    void start_stream([[maybe_unused]] detail::Proxy& reader, [[maybe_unused]] SequenceNumber acknowledged,
                      [[maybe_unused]] SequenceNumber unsent) override {
      if constexpr (detail::IsStatefulWriter<typename Traits::Protocol>)
        detail::proxy_cast<detail::ReaderProxy>(reader).start_stream(acknowledged, unsent);
    }
  };
  /// @endcond
};

}  // namespace rtpskit
