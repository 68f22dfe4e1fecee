#pragma once

#include <list>
#include "tap.hpp"

namespace rtpskit::spy {

/// A sample, or the end of an instance.
struct Arrival {
  std::shared_ptr<TappedWriter> writer;
  IncomingChange change;
  Timestamp time;
  /// The same, as `Session::elapsed`, which no change of the wall clock affects.
  Duration elapsed;
};

/// Gives a tap's changes with their writers' types, each writer's in order. The first samples of a writer
/// usually come before its type does, so they wait for that, while those of other writers pass them.
class TypedTap {
 public:
  TypedTap(Session& session, TapOptions options, bool needs_types = true)
      : session_{session}, needs_types_{needs_types}, tap_{session, std::move(options)} {
    tap_.on_writer = [this](const std::shared_ptr<TappedWriter>& writer) {
      if (needs_types_) writer->found = session_.find_type(writer->endpoint);
      on_writer(writer);
    };
    tap_.on_change = [this](const std::shared_ptr<TappedWriter>& writer, const IncomingChange& change) {
      if (!change.is_marker())
        receive({writer, change, std::chrono::system_clock::now(), session_.elapsed()});
    };
  }

  /// `goes_on` is as for `Session::run`.
  void run(const std::function<bool()>& goes_on) {
    tap_.run([&] {
      release(false);
      return goes_on();
    });
    release(true);
  }

  /// As that of `Tap`.
  std::function<void(const std::shared_ptr<TappedWriter>&)> on_writer = [](const auto&...) {};
  std::function<void(const Arrival&)> on_arrival;

 private:
  /// After this time from a writer's discovery, or beyond so many bytes, samples go on without their type.
  static constexpr Duration longest_wait = std::chrono::seconds{2};
  static constexpr std::size_t max_waiting_bytes = std::size_t{128} << 20U;
  /// A type that is missing is not sought for every sample of a fast stream.
  static constexpr Duration lookup_period = std::chrono::milliseconds{5};

  struct Waiting {
    Arrival arrival;
    std::vector<std::uint8_t> payload;
  };

  static std::size_t size_of(const Waiting& change) { return sizeof(Waiting) + change.payload.size(); }

  void receive(const Arrival& arrival) {
    if (!waiting_.contains(arrival.writer) && !awaits_type(*arrival.writer)) return on_arrival(arrival);
    const ByteView payload = arrival.change.payload;
    Waiting& copy = waiting_[arrival.writer].emplace_back(Waiting{arrival, {payload.begin(), payload.end()}});
    copy.arrival.change.payload = copy.payload;
    waiting_bytes_ += size_of(copy);
  }

  /// Writers of one type get it together, and their changes then keep the order of their arrival.
  void release(bool is_ending) {
    const auto is_earlier = [](const Waiting& one, const Waiting& other) {
      return one.arrival.elapsed < other.arrival.elapsed;
    };
    std::list<Waiting> ready;
    for (auto& [writer, changes] : waiting_) {
      if (!awaits_type(*writer) || is_ending || waiting_bytes_ > max_waiting_bytes)
        ready.merge(changes, is_earlier);
    }
    std::erase_if(waiting_, [](const auto& each) { return each.second.empty(); });
    for (; !ready.empty(); ready.pop_front()) {
      on_arrival(ready.front().arrival);
      waiting_bytes_ -= size_of(ready.front());
    }
  }

  bool awaits_type(TappedWriter& writer) {
    if (!needs_types_ || writer.found.type != nullptr) return false;
    const Duration now = session_.elapsed();
    if (now >= writer.next_lookup) {
      writer.found = session_.find_type(writer.endpoint);
      writer.next_lookup = now + lookup_period;
    }
    return writer.found.state == xtypes::Lookup::pending && now < writer.joined + longest_wait;
  }

  Session& session_;
  bool needs_types_;
  std::map<std::shared_ptr<TappedWriter>, std::list<Waiting>> waiting_;
  std::size_t waiting_bytes_ = 0;
  Tap tap_;
};

}  // namespace rtpskit::spy
