#pragma once

#include <rtpskit/endpoint/writer_core.hpp>
#include <vector>

namespace rtpskit {

namespace detail {

/// Keeps a volatile writer's changes for reliable readers that are not matched just now. It never holds the
/// writer back: the oldest go when the history needs their room.
///
/// These readers are of two kinds. One whose lease has expired may be back when a link heals. And when a
/// program starts, the readers that are already running have yet to be discovered.
class RetentionPart : WriterPart {
 public:
  RetentionPart(WriterHost host, const WriterOptions& options)
      : host_{host}, duration_{options.reader_retention} {
    host.add(*this);
  }

 private:
  /// The first announcement and its three repeats take this long.
  static constexpr Duration startup = std::chrono::milliseconds{500};
  static constexpr std::size_t max_absent = 256;

  struct AbsentReader {
    Guid guid;
    SequenceNumber acknowledged;
    SequenceNumber unsent;
    Instant until;
    bool was_left_behind;
  };

  Instant startup_end() const { return after(host_.dispatcher()->started(), startup); }

  void on_open() override {
    keeps_all_ = host_.endpoint().description().qos.history == HistoryKind::keep_all;
    const bool can_miss_readers = !host_.cache().is_durable() && host_.dispatcher()->matchmaker() != nullptr;
    if (can_miss_readers && host_.dispatcher()->now() < startup_end()) startup_after_ = host_.cache().last();
    update();
  }

  void on_match(Proxy& reader, const EndpointData& /*remote*/, bool is_new) override {
    if (!is_new || !reader.reliable) return;
    const auto absent = std::ranges::find(absent_, reader.guid(), &AbsentReader::guid);
    if (absent != absent_.end()) {
      resume(reader, *absent);
      absent_.erase(absent);
      update();
    } else if (startup_after_ && reader.is_from_first_contact) {
      const SequenceNumber before = std::max(*startup_after_, host_.cache().first() - 1);
      host_.machine().resume(reader, before, before + 1);
    }
  }

  void resume(Proxy& reader, const AbsentReader& absent) {
    // Our reader remembers its place, and requests what it lacks. Another vendor's starts anew after the
    // changes that the first HEARTBEAT names, so that one must name none that it may lack.
    const bool remembers = reader.peer->vendor == VendorId::unknown;
    if (!reader.durable)
      host_.machine().resume(reader, absent.acknowledged,
                             remembers ? absent.unsent : absent.acknowledged + 1);
    if (host_.cache().first() > absent.acknowledged + 1) {
      host_.delivery().note_failure(Error::reader_left);
    } else if (absent.was_left_behind) {
      host_.delivery().withdraw_failure();
    }
  }

  void on_unmatch(Proxy& reader) override {
    if (!keeps_all_ || !reader.may_return || !reader.reliable || !reader.established) return;
    if (absent_.size() == max_absent) absent_.erase(absent_.begin());
    const WriterMachine& machine = host_.machine();
    absent_.push_back({reader.guid(), machine.acknowledged_by(reader), machine.first_unsent(reader),
                       after(host_.dispatcher()->now(), duration_), machine.awaits(reader)});
    update();
  }

  Instant after_machine(MessageSink& /*sink*/, Instant now) override {
    if (startup_after_ && now >= startup_end()) startup_after_.reset();
    std::erase_if(absent_, [now](const AbsentReader& absent) { return absent.until <= now; });
    update();
    // An empty history has nothing to free, and so needs no wake-up.
    if (host_.cache().size() == 0) return never;
    const Instant first_end = absent_.empty() ? never : absent_.front().until;
    return std::min(first_end, startup_after_ ? std::min(startup_end(), now + startup) : never);
  }

  void update() {
    SequenceNumber lowest = startup_after_.value_or(SequenceNumber::largest());
    for (const AbsentReader& absent : absent_) lowest = std::min(lowest, absent.acknowledged);
    takes_turns = startup_after_ || !absent_.empty();
    host_.retain_after(lowest, startup_after_.has_value());
  }

  WriterHost host_;
  Duration duration_;
  /// The oldest first.
  std::vector<AbsentReader> absent_;
  /// The writer's last number when it was made, until the participant's start is over.
  std::optional<SequenceNumber> startup_after_;
  bool keeps_all_ = false;
};

}  // namespace detail

/// Holds samples for readers that are lost or not yet found. On a host, writers on the heap always have it.
struct ReaderRetention {
  template <class Shape>
  struct InWriter final : detail::RetentionPart {
    InWriter(WriterHost host, const WriterOptions& options, ReaderRetention /*settings*/)
        : RetentionPart{host, options} {}
  };
};

}  // namespace rtpskit
