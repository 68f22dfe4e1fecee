#pragma once

#include <rtpskit/core/callback.hpp>
#include <rtpskit/core/log.hpp>
#include <rtpskit/core/result.hpp>
#include <rtpskit/dispatch/schedule.hpp>
#include <rtpskit/qos/matching.hpp>
#include <rtpskit/reliability/machine.hpp>

namespace rtpskit {

namespace detail {

class Dispatcher;
class Demultiplexer;
class Lifecycle;

}  // namespace detail

struct MatchEvent {
  Guid remote;
  /// False when the match has ended.
  bool matched = true;
  /// How many matches the endpoint has now.
  std::size_t count = 0;
};

struct MatchStatus {
  std::uint32_t matched = 0;
  /// Endpoints of this topic and partition that were kept apart by their type or QoS.
  std::uint32_t mismatches = 0;
  /// Matches for which fixed storage had no room. They are tried again when one ends.
  std::uint32_t refused_matches = 0;
};

namespace detail {

/// A writer or reader, as its participant sees it.
///
/// The user's callbacks may destroy any endpoint, so they run in two places only, and as the last thing
/// there: `receive` and `report_one`.
class Endpoint : public Link<struct Registered>,
                 public Scheduled,
                 public Link<struct HasNews>,
                 public Link<struct ToReview> {
 public:
  const Guid& guid() const { return guid_; }

  /// Why it could not be set up, or `Error::closed` once its participant is; `Error::none` while it works.
  Error error() const { return error_; }

  /// How many matches have been reported, and have not ended. While reports wait for a poll, how many there
  /// are.
  std::size_t matched() const {
    if (!is_hosted || !has_postponed_news_) return status_.matched;
    return const_cast<Endpoint*>(this)->machine().proxies().count_if(
        [](const Proxy& proxy) { return proxy.established; });
  }

  /// What it announces. The names are borrowed from it.
  EndpointData description() const {
    EndpointData data;
    data.guid = guid_;
    describe(data);
    return data;
  }

  /// Logs a count that has risen, the first time and then at each tenfold, as in `reader of "poses": 10
  /// samples were lost`. `make_text()` returns what follows the count. Discovery's own endpoints log nothing.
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

 protected:
  Endpoint() = default;
  ~Endpoint() = default;

  MatchStatus match_status() const {
    return {static_cast<std::uint32_t>(matched()), status_.mismatches, status_.refused_matches};
  }

  virtual void describe(EndpointData& data) const = 0;
  virtual Machine& machine() = 0;

  virtual void receive(Proxy& from, const wire::Submessage& submessage, Instant now) = 0;
  virtual Instant produce(MessageSink& sink, Instant now) = 0;

  /// Tells the user one thing. False if there was nothing, in which case none of the user's code ran.
  virtual bool report_one() = 0;

  /// A reader's callback is slower than its input for good. True if it will store what it cannot show at
  /// once.
  virtual bool note_overload() { return false; }

  /// Whether this writer has samples that no reader got, while discovery may yet find some.
  virtual bool awaits_readers() const { return false; }

  /// Whether `report_one` is sure to run none of the user's code just now.
  virtual bool reports_without_callbacks() const { return false; }

  /// A match is new, or its other end has changed. Built-in endpoints are not told.
  virtual void learn(Proxy& /*proxy*/, const EndpointData& /*remote*/, bool /*is_new*/) {}

  /// A match is about to end.
  virtual void unlearn(Proxy& /*proxy*/) {}

  /// Drops what refers to a proxy that is about to be freed.
  virtual void forget(Proxy& /*proxy*/) {}

  /// The endpoint is closing. Its participant will call `produce` at least once more, and a writer may
  /// linger.
  virtual void wind_up() = 0;

  /// Null unless it is set up and not closed.
  Dispatcher* dispatcher_ = nullptr;
  Error error_ = Error::closed;

  bool ignores_own_participant_ = false;
  /// Every peer may match it, so that is no reason to keep one in a fixed peer table.
  bool is_incidental_ = false;
  /// A reader that can take samples into its history while no callback may run, and loses none by that.
  bool can_store_ = false;
  /// How much longer a writer that has ended may wait for its readers.
  [[no_unique_address]] HostOnly<Duration> linger_;
  MatchStatus status_;
  Callback<const MatchEvent&> on_match_;
  Callback<const Mismatch&> on_mismatch_;

 private:
  friend Dispatcher;
  friend Demultiplexer;
  friend Lifecycle;
  friend class Registry;
  template <bool>
  friend class Matcher;
  friend class Router;

  Guid guid_;
  /// Proxies whose match has ended, until the user has been told.
  List<Proxy> departed_;
  bool has_new_match_ = false;
  bool has_postponed_news_ = false;
  bool was_refused_ = false;
  bool is_announced_ = false;
  /// Discovery has yet to look for its mismatches, or to try its refused matches again.
  bool needs_review_ = false;
  bool needs_rematch_ = false;
  bool needs_announcement_ = false;
};

/// Discovery, as the dispatcher sees it. Only `run` may run the user's code.
class Discovery {
 public:
  /// Also for one whose description has changed.
  virtual Result<> add(Endpoint& endpoint) = 0;
  virtual void remove(Endpoint& endpoint) = 0;
  /// The dispatcher's `arrival` shows that its sender is alive. It `answers` if it is for us and is more than
  /// an announcement; then this comes before that is routed.
  virtual void heard(bool answers) = 0;
  /// The `arrival` has this ACKNACK, which is yet to be routed.
  virtual void heard_acknack(const wire::AckNack& acknack) = 0;
  /// That participant has rebooted under its GUID, and remembers no match.
  virtual void on_restart(const GuidPrefix& participant) = 0;
  /// Does what is due, and returns when to call again.
  virtual Instant run(Instant now) = 0;
  /// Only announces the participant, as is safe from within a callback. Only on a host, as is the next.
  virtual void keep_alive(Instant now) = 0;
  /// The participant has been silent for about its lease, so peers may have forgotten it.
  virtual void on_own_lease_expired(Instant now) = 0;
  virtual void on_new_locators() = 0;
  virtual void say_farewell() = 0;
  /// Shows the writers that are known to be in that publisher.
  virtual void for_each_writer_in(const Guid& group, void (*visit)(void* context, EntityId),
                                  void* context) = 0;

 protected:
  ~Discovery() = default;
};

}  // namespace detail
}  // namespace rtpskit
