#pragma once

#include "topic_type.hpp"
#include "typed_tap.hpp"
#include "values.hpp"

namespace rtpskit::spy {

/// Prints a topic's changes.
class Echo {
 public:
  explicit Echo(Session& session)
      : session_{session},
        request_{session.request},
        tap_{session,
             {.topics = {request_.topic},
              .reads_services = true,
              .is_reliable = request_.reliable,
              .reads_history = !request_.is_volatile},
             !request_.hex} {
    tap_.on_arrival = [this](const Arrival& arrival) {
      if (left_ == 0) return;
      const bool is_sample = arrival.change.kind == ChangeKind::alive;
      if (is_sample) --left_;
      print(arrival, is_sample && !request_.hex ? decode(arrival) : std::nullopt);
    };
  }

  void run() {
    tap_.run([this] { return left_ > 0; });
  }

 private:
  static constexpr std::size_t default_max_elements = 32;

  /// Empty if it has to be shown in hex.
  std::optional<Json> decode(const Arrival& arrival) {
    const TappedWriter& writer = *arrival.writer;
    const std::shared_ptr<const xtypes::Type>& type = writer.found.type;
    std::string cause;
    if (type != nullptr) {
      if (std::exchange(field_type_, type) != type) field_ = field_in(writer);
      const std::size_t most =
          request_.max_elements.value_or(request_.field.empty() ? default_max_elements : unlimited);
      Json sample;
      const auto problem =
          xtypes::to_json(*type, arrival.change.payload, sample, {most, writer.quirks.cdr_dialect});
      // An optional field, a union's member or an element may be absent from one sample.
      if (!problem)
        return std::optional<Json>{std::in_place,
                                   field_ && sample.contains(*field_) ? std::move(sample[*field_]) : Json{}};
      cause = fmt::format("A sample of writer {} is not of its type: {}.", to_string(writer.endpoint.guid),
                          to_string(*problem));
    } else if (!shown_in_hex_.contains(writer.endpoint.guid)) {
      cause = session_.no_type_note(writer.endpoint);
    }
    if (shown_in_hex_.insert(writer.endpoint.guid).second)
      print_note(cause + " Such samples are shown in hex.");
    return std::nullopt;
  }

  /// Empty if that writer's type lacks the field, while another version of the type may have it.
  std::optional<Json::json_pointer> field_in(const TappedWriter& writer) {
    try {
      return pointer_to(request_.field, *writer.found.type);
    } catch (const NoSuchField& error) {
      const auto may_have_it = [&](const GraphEndpoint& other) {
        const auto [state, type] = session_.find_type(other);
        return state == xtypes::Lookup::pending || (type != nullptr && has_field(request_.field, *type));
      };
      if (!lacking_.contains(writer.endpoint.guid) &&
          std::ranges::none_of(topic_endpoints(session_), may_have_it))
        throw;
      if (lacking_.insert(writer.endpoint.guid).second)
        print_note(fmt::format("Writer {} shows null. {}.", to_string(writer.endpoint.guid), error.what()));
      return std::nullopt;
    }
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
                {"size", change.payload.size()},
                {"payload", hex(change.payload)}};
      if (value) line["value"] = *value;
      return print_json(line);
    }
    std::string line = fmt::format(
        "{} {} #{} {}: ", clock_text(arrival.time), to_string(change.writer), change.sequence_number.value,
        change.kind == ChangeKind::alive ? fmt::format("{} B", change.payload.size()) : kind);
    if (value) {
      append_text(*value, line);
    } else {
      line += change.payload.empty() && change.key_hash ? "key hash " + to_string(*change.key_hash)
                                                        : hex(change.payload);
    }
    print_line(std::move(line));
  }

  Session& session_;
  const Request& request_;
  std::uint64_t left_ = request_.count.value_or(std::numeric_limits<std::uint64_t>::max());
  /// The requested field, in the type of the last sample.
  std::optional<Json::json_pointer> field_;
  std::shared_ptr<const xtypes::Type> field_type_;
  std::set<Guid> shown_in_hex_;
  /// The writers whose type lacks the field.
  std::set<Guid> lacking_;
  TypedTap tap_;
};

inline int echo(Session& session) {
  Echo{session}.run();
  return 0;
}

}  // namespace rtpskit::spy
