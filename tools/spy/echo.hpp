#pragma once

#include <deque>
#include "tap.hpp"
#include "topic_type.hpp"
#include "values.hpp"

namespace rtpskit::spy {

/// Prints a topic's changes in the order of their arrival. The first samples of a writer usually come before
/// its type does, so they wait for that.
class Echo {
 public:
  explicit Echo(Session& session) : session_{session}, request_{session.request}, tap_{session} {
    tap_.on_writer = [this](const GraphEndpoint& writer, bool is_present) {
      is_present ? add_writer(writer) : void(writers_.erase(writer.guid));
    };
    tap_.on_change = [this](const IncomingChange& change) { receive(change); };
  }

  void run() {
    tap_.run([this] {
      print_ready(false);
      return left_ > 0 || !waiting_.empty();
    });
    print_ready(true);
  }

 private:
  /// After this time, or beyond so many bytes, a sample is shown in hex so that the output keeps flowing.
  static constexpr Duration longest_wait = std::chrono::seconds{2};
  static constexpr std::size_t max_waiting_bytes = std::size_t{64} << 20U;
  static constexpr std::size_t default_max_elements = 32;

  struct Source {
    GraphEndpoint endpoint;
    CdrDialect dialect{};
    xtypes::FoundType found{xtypes::Lookup::pending};
    Json::json_pointer field{};
    bool has_noted_hex = false;
  };

  struct Arrival {
    std::shared_ptr<Source> source;
    /// Without its payload.
    IncomingChange change;
    std::vector<std::uint8_t> payload;
    std::chrono::system_clock::time_point time;
    Duration elapsed;
  };

  void add_writer(const GraphEndpoint& writer) {
    const CdrDialect dialect = quirks_of(session_.participants().at(writer.guid.prefix)).cdr_dialect;
    writers_[writer.guid] = std::make_shared<Source>(Source{writer, dialect});
    if (!request_.hex) session_.find_type(writer);
    if (writer.qos.durability != DurabilityKind::volatile_ && std::exchange(owes_hint_, false))
      print_note(
          "A writer keeps earlier samples; --reliable fetches them, but writers may then wait for the spy.");
  }

  void receive(IncomingChange change) {
    if (change.is_marker() || left_ == 0 || is_stopping != 0) return;
    if (change.kind == ChangeKind::alive) --left_;
    const ByteView payload = std::exchange(change.payload, {});
    const auto writer = writers_.find(change.writer);
    waiting_bytes_ += sizeof(Arrival) + payload.size();
    waiting_.push_back({writer != writers_.end() ? writer->second : nullptr,
                        change,
                        {payload.begin(), payload.end()},
                        std::chrono::system_clock::now(),
                        session_.elapsed()});
  }

  void print_ready(bool is_ending) {
    for (; !waiting_.empty(); waiting_.pop_front()) {
      const Arrival& next = waiting_.front();
      const bool may_wait = !is_ending && session_.elapsed() < next.elapsed + longest_wait &&
                            waiting_bytes_ <= max_waiting_bytes;
      const bool needs_type =
          !request_.hex && next.source != nullptr && next.change.kind == ChangeKind::alive;
      if (needs_type && awaits_type(*next.source) && may_wait) return;
      print(next, needs_type ? decode(next) : std::nullopt);
      waiting_bytes_ -= sizeof(Arrival) + next.payload.size();
    }
  }

  bool awaits_type(Source& source) {
    if (source.found.type != nullptr) return false;
    source.found = session_.find_type(source.endpoint);
    if (source.found.type != nullptr) source.field = pointer_to(request_.field, *source.found.type);
    return source.found.state == xtypes::Lookup::pending && !source.has_noted_hex;
  }

  /// Empty if it has to be shown in hex.
  std::optional<Json> decode(const Arrival& arrival) const {
    Source& source = *arrival.source;
    std::string cause;
    if (source.found.type != nullptr) {
      const std::size_t most =
          request_.max_elements.value_or(request_.field.empty() ? default_max_elements : unlimited);
      Json sample;
      const auto problem =
          xtypes::to_json(*source.found.type, arrival.payload, sample, {most, source.dialect});
      // An optional field, a union's member or an element may be absent from one sample.
      if (!problem)
        return std::optional<Json>{std::in_place,
                                   sample.contains(source.field) ? std::move(sample[source.field]) : Json{}};
      cause = fmt::format("A sample of writer {} is not of its type: {}.", to_string(source.endpoint.guid),
                          to_string(*problem));
    } else {
      cause = no_type_note(source.endpoint, source.found.state);
    }
    if (!std::exchange(source.has_noted_hex, true)) print_note(cause + " Such samples are shown in hex.");
    return std::nullopt;
  }

  void print(const Arrival& arrival, const std::optional<Json>& value) const {
    constexpr std::array kinds{"sample", "disposed", "unregistered", "disposed_and_unregistered"};
    const IncomingChange& change = arrival.change;
    const char* kind = kinds.at(static_cast<std::size_t>(change.kind));
    if (request_.json) {
      const auto& stamp = change.source_timestamp;
      Json line{{"event", kind},
                {"time", seconds_in(arrival.time.time_since_epoch())},
                {"writer", to_string(change.writer)},
                {"sequence_number", change.sequence_number.value},
                {"source_timestamp", stamp ? Json(seconds_in(stamp->time_since_epoch())) : Json{}},
                {"key_hash", change.key_hash ? Json(to_string(*change.key_hash)) : Json{}},
                {"size", arrival.payload.size()},
                {"payload", hex(arrival.payload)}};
      if (value) line["value"] = *value;
      return print_json(line);
    }
    std::string line = fmt::format(
        "{} {} #{} {}: ", clock_text(arrival.time), to_string(change.writer), change.sequence_number.value,
        change.kind == ChangeKind::alive ? fmt::format("{} B", arrival.payload.size()) : kind);
    if (value) {
      append_text(*value, line);
    } else {
      line += arrival.payload.empty() && change.key_hash ? "key hash " + to_string(*change.key_hash)
                                                         : hex(arrival.payload);
    }
    print_line(std::move(line));
  }

  Session& session_;
  const Request& request_;
  std::uint64_t left_ = request_.count.value_or(std::numeric_limits<std::uint64_t>::max());
  bool owes_hint_ = !request_.reliable;
  std::map<Guid, std::shared_ptr<Source>> writers_;
  std::deque<Arrival> waiting_;
  std::size_t waiting_bytes_ = 0;
  Tap tap_;
};

inline int echo(Session& session) {
  Echo{session}.run();
  return 0;
}

}  // namespace rtpskit::spy
