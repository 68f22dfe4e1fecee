#pragma once

// What a participant's dispatcher works with: its endpoints, and its discovery. Both are interfaces, so the
// dispatcher is compiled once, whatever the sample types and policies.

#include <memory>
#include <rtpskit/core/log.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/core/result.hpp>
#include <rtpskit/dispatch/schedule.hpp>
#include <rtpskit/dispatch/status_callback.hpp>
#include <rtpskit/qos/matching.hpp>
#include <rtpskit/reliability/machine.hpp>
#include <vector>

namespace rtpskit {

/// A match of an endpoint has begun or ended.
struct MatchEvent {
  /// The endpoint at the other end.
  Guid remote;
  /// False when the match has ended.
  bool matched = true;
  /// How many matches the endpoint has now.
  std::size_t count = 0;
};

/// The matches of one endpoint, and those that it could not make.
struct MatchStatus {
  /// How many matches it has now.
  std::uint32_t matched = 0;
  /// Endpoints of this topic and partition that were kept apart by their type or QoS.
  std::uint32_t mismatches = 0;
  /// Matches for which fixed storage had no room. They are tried again when one ends.
  std::uint32_t refused_matches = 0;
};

namespace xtypes {
struct Type;
}

namespace detail {

class Dispatcher;

/// An endpoint's sample type. It is made only for a participant that announces it, since that allocates.
struct TypeSource {
  const xtypes::Type* given = nullptr;
  std::shared_ptr<const xtypes::Type> (*reflect)() = nullptr;
  /// What its `Topic` states for firmware, or null.
  const TypeInformation* stated = nullptr;
};

/// Whether endpoints can have events, which wait for the dispatcher to report them. A program that only sends
/// has none, unless it has a capability with callbacks or timers.
inline constexpr bool has_events = [] {
  using enum Capability;
  return capabilities - (keys | partitions | closing | address_changes | ipv6 | other_vendors | fixed_guids |
                         timestamps | heap) !=
         none;
}();

/// What discovery has yet to do for a local endpoint.
struct DiscoveryTasks {
  bool is_announced = false;
  /// A match was refused for lack of room, and is to be tried again when another ends.
  bool was_refused = false;
  bool needs_rematch = false;
  bool needs_mismatch_check = false;
  IfEnabled<Capability::hosted, bool> needs_announcement = false;
};

/// A writer or reader, as its participant sees it.
///
/// The user's callbacks may destroy any endpoint, so they run only in `receive` and the `report_` functions,
/// and as the last thing there.
class Endpoint : public Link<struct Registered>,
                 public Scheduled,
                 public Link<struct HasEvents>,
                 public Link<struct HasDiscoveryTasks> {
 public:
  /// Returns the endpoint's GUID.
  const Guid& guid() const { return guid_; }

  /// Why it could not be set up, or `Error::closed` once its participant is; `Error::none` while it works.
  Error error() const { return error_; }

  /// How many matches have been reported, and have not ended. While reports wait for a poll, how many there
  /// are.
  std::size_t matched() const {
    if (!has_postponed_events_) return status_.matched;
    return machine().proxies().count_if([](const Proxy& proxy) { return proxy.established; });
  }

  /// What the endpoint announces. The names are borrowed from it.
  EndpointData description() const {
    auto data = make_default<EndpointData>();
    data.guid = guid_;
    if constexpr (is_hosted) data.type_information = ByteView{type_->information};
    if constexpr (compares_type_ids) data.type_information = *stated_type_;
    describe(data);
    return data;
  }

  /// @cond INTERNAL
  /// Logs a count that has risen, the first time and then at each tenfold, as in `reader of "poses": 10
  /// samples were lost`. `make_text()` returns what follows the count. Built-in endpoints log nothing.
  template <class MakeText>
  void log_count(LogLevel level, std::uint64_t before, std::uint64_t after, MakeText make_text) const {
    if constexpr (is_hosted) {
      if (before == after || !is_worth_logging(before, after) || is_builtin(guid_.entity)) return;
      log(level, [&] { return log_prefix() + std::to_string(after) + ' ' + make_text(); });
    }
  }

  /// Names the endpoint at the start of a line of the log.
  [[gnu::noinline]] std::string log_prefix() const {
    return (is_writer(guid_.entity) ? "writer of \"" : "reader of \"") + printable(description().topic_name) +
           "\": ";
  }

  Machine& machine() const { return machine_base_; }

  // What writers and readers implement for the dispatcher.

  virtual void receive(Proxy& from, const wire::Submessage& submessage, Instant now) = 0;
  /// Writes what is due, and returns when to call again.
  virtual Instant produce(MessageSink& sink, Instant now) = 0;

  /// Tells the user one thing. False if there was nothing, in which case none of the user's code ran.
  virtual bool report_one() = 0;

  /// A reader's callback is slower than its input for good. True if the reader will store what it cannot show
  /// at once.
  RTPSKIT_HOST_VIRTUAL bool note_overload() { return false; }

  /// Whether this writer has samples for readers that discovery may yet match.
  RTPSKIT_HOST_VIRTUAL bool awaits_readers() const { return false; }

  /// Whether `report_one` is sure to run none of the user's code just now.
  RTPSKIT_HOST_VIRTUAL bool reports_without_callbacks() const { return false; }

  /// A match is new, or its other end has changed. Built-in endpoints are not told.
  virtual void note_match(Proxy& /*proxy*/, const EndpointData& /*remote*/, bool /*is_new*/) {}

  /// A match must wait for a type; or it has waited, and will not be made.
  RTPSKIT_HOST_VIRTUAL void note_postponed(const RemoteEndpoint& /*remote*/) {}
  RTPSKIT_HOST_VIRTUAL void note_refused(const Guid& /*remote*/) {}

  /// A match is about to end.
  virtual void note_unmatch(Proxy& /*proxy*/) {}

  /// Drops what refers to a proxy that is about to be freed.
  virtual void forget(Proxy& /*proxy*/) {}

  /// The endpoint is closing. Its participant will call `produce` at least once more, and a writer may
  /// linger.
  virtual void begin_close() = 0;

  // The state that the dispatcher and discovery keep in each endpoint.

  void join(Dispatcher& dispatcher, const Guid& guid) {
    dispatcher_ = &dispatcher;
    guid_ = guid;
  }
  bool has_joined() const { return dispatcher_ != nullptr; }
  void refuse_further_calls() { error_ = Error::closed; }
  void leave() {
    dispatcher_ = nullptr;
    status_.matched = 0;
  }

  bool ignores_own_participant() const { return ignores_own_participant_; }
  bool matches_incidentally() const { return is_incidental_; }
  bool stores_without_callbacks() const { return can_store_; }
  /// The DSCP of the datagrams that it sends.
  std::uint8_t dscp() const { return dscp_; }
  void set_dscp(std::uint8_t dscp) { dscp_ = dscp; }
  Duration& linger_left() { return *linger_; }
  DiscoveryTasks& discovery_tasks() { return discovery_tasks_; }
  /// Empty after the first call.
  TypeSource take_type_source() { return std::exchange(type_->source, {}); }
  void set_type_information(std::vector<std::uint8_t> bytes) { type_->information = std::move(bytes); }
  void set_events_postponed() { has_postponed_events_ = true; }
  void clear_events_postponed() { has_postponed_events_ = false; }

  /// The proxies whose match has ended, until the user has been told.
  List<Proxy>& ended_matches() { return ended_matches_; }
  StatusCallback<const MatchEvent&>& match_listener() { return on_match_; }
  StatusCallback<const Mismatch&>& mismatch_listener() { return on_mismatch_; }

  /// Returns the new count.
  std::uint32_t count_mismatch() { return ++status_.mismatches; }

  void count_refused_match() {
    const std::uint32_t refused = ++status_.refused_matches;
    log_count(LogLevel::warning, refused - 1, refused,
              [] { return "match(es) refused for lack of room: raise Capacity::matches"; });
    discovery_tasks_.was_refused = true;
  }

  /// Some proxy has become `established`, and `report_new_match` is to look for it.
  void note_new_match() { has_new_match_ = true; }

  /// Reports one match that is established and not yet reported. False if there is none.
  bool report_new_match() {
    if (!has_new_match_) return false;
    bool any_waits = false;
    for (Proxy& proxy : machine().proxies()) {
      if (proxy.reported || !proxy.established) continue;
      // A match that was made again is reported after the end of the one before it.
      const auto is_former = [&](const Proxy& ended) { return ended.guid() == proxy.guid(); };
      if (is_hosted && ended_matches_.find_if(is_former) != nullptr) {
        any_waits = true;
        continue;
      }
      report_match(proxy);
      return true;
    }
    has_new_match_ = any_waits;
    return false;
  }

  void report_match(Proxy& proxy) {
    proxy.reported = true;
    on_match_({proxy.guid(), true, ++status_.matched});
  }

  void report_end_of_match(const Guid& remote) { on_match_({remote, false, --status_.matched}); }
  /// @endcond

 protected:
  explicit Endpoint(Machine& machine) : machine_base_{machine} {}
  ~Endpoint() = default;

  MatchStatus match_status() const {
    return {static_cast<std::uint32_t>(matched()), status_.mismatches, status_.refused_matches};
  }

  /// Call it before the endpoint joins its participant.
  RTPSKIT_INLINE void set_type_source([[maybe_unused]] const TypeSource& source) {
    if constexpr (is_hosted) type_->source = source;
    if constexpr (compares_type_ids) {
      if (source.stated != nullptr) *stated_type_ = *source.stated;
    }
  }

  virtual void describe(EndpointData& data) const = 0;

  /// Null unless the endpoint is set up and not closed.
  Dispatcher* dispatcher_ = nullptr;
  Error error_ = Error::closed;

  bool ignores_own_participant_ = false;
  /// Every peer may match this endpoint, so a match is no reason to keep a peer in a fixed peer table.
  bool is_incidental_ = false;
  /// This reader can take samples into its history while no callback may run, and loses none by that.
  bool can_store_ = false;
  /// How much longer a writer that has ended may wait for its readers.
  [[no_unique_address]] HostOnly<Duration> linger_;
  struct AnnouncedType {
    TypeSource source;
    std::vector<std::uint8_t> information;
  };
  [[no_unique_address]] HostOnly<AnnouncedType> type_;
  [[no_unique_address]] OnlyIf<compares_type_ids, ByteView> stated_type_;
  MatchStatus status_;
  [[no_unique_address]] StatusCallback<const MatchEvent&> on_match_;
  [[no_unique_address]] StatusCallback<const Mismatch&> on_mismatch_;

 private:
  Machine& machine_base_;
  Guid guid_;
  List<Proxy> ended_matches_;
  DiscoveryTasks discovery_tasks_;
  [[no_unique_address]] IfEnabled<Capability::status_callbacks, bool> has_new_match_ = false;
  [[no_unique_address]] IfEnabled<Capability::hosted, bool> has_postponed_events_ = false;
  [[no_unique_address]] IfEnabled<Capability::hosted, std::uint8_t> dscp_{};
};

/// Discovery, as the dispatcher sees it. Only `run` may run the user's code.
class Discovery {
 public:
  /// Announces and matches a local endpoint that is new, or whose description has changed.
  virtual Result<> add(Endpoint& endpoint) = 0;
  virtual void remove(Endpoint& endpoint) = 0;
  /// The datagram in the dispatcher's `arrival` shows that its sender is alive. With `is_response`, it is
  /// unicast to us and holds more than an SPDP announcement, which is yet to be routed.
  virtual void renew_lease(bool is_response) = 0;
  /// The `arrival` has this ACKNACK, which is yet to be routed.
  virtual void before_acknack(const wire::AckNack& acknack) = 0;
  /// The same, from that built-in reader. Only a host calls it.
  RTPSKIT_HOST_VIRTUAL void before_builtin_acknack(const Guid& /*reader*/) {}
  /// This HEARTBEAT of a user's writer has been routed. Only a host calls it.
  RTPSKIT_HOST_VIRTUAL void after_heartbeat(const Guid& /*writer*/, const wire::Heartbeat& /*heartbeat*/) {}
  /// A submessage of that built-in writer has been routed, and all changes that it released are delivered.
  virtual void after_builtin_submessage(const Guid& writer) = 0;
  /// Does what is due, and returns when to call again.
  virtual Instant run(Instant now) = 0;
  /// Only announces the participant, as is safe from within a callback. Only a host calls this and the next.
  RTPSKIT_HOST_VIRTUAL void keep_alive(Instant /*now*/) {}
  /// The participant has been silent for about its lease, so peers may have forgotten it.
  RTPSKIT_HOST_VIRTUAL void on_own_lease_expired(Instant /*now*/) {}
  /// The participant whose GUID prefix ends in those bytes is gone. Only a host calls it.
  RTPSKIT_HOST_VIRTUAL void on_peer_ended(const UniqueId& /*unique_id*/) {}
  virtual void on_new_locators() = 0;
  /// Disposes of the participant's SPDP announcement.
  virtual void announce_departure() = 0;
  /// Shows the writers that are known to be in that publisher.
  virtual void for_each_writer_in(const Guid& group, void (*visit)(void* context, EntityId),
                                  void* context) = 0;

 protected:
  ~Discovery() = default;
};

}  // namespace detail
}  // namespace rtpskit
