#pragma once

#include <functional>
#include <rtpskit/graph.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/udp.hpp>
#include "console.hpp"
#include "names.hpp"
#include "ros_nodes.hpp"
#include "types/type_finder.hpp"

namespace rtpskit::spy {

/// What the command line asks for.
struct Request {
  Range range = Range::localhost;
  std::optional<Duration> duration;
  bool json = false;
  /// Where the user has files with types, and how `rtpskit-gen` is to read the former.
  std::vector<std::string> type_paths;
  std::vector<std::string> generator_options;
  std::string topic;
  /// The full name of a service, an action or a node.
  std::string ros_name;
  /// For `param`: `list`, `get` or `set`, and the name of the parameter.
  std::string verb;
  std::string parameter;
  /// For `ls`: with the endpoints of actions and standard services.
  bool lists_all = false;
  std::optional<std::uint64_t> count;
  bool reliable = false;
  bool is_volatile = false;
  bool hex = false;
  /// A path such as `pose.points[2].x`.
  std::string field;
  std::optional<std::size_t> max_elements;
  /// A sample, request, goal or parameter value, as JSON; and how often a second to publish.
  std::string sample = "{}";
  std::optional<double> rate;
  std::vector<std::string> partitions;
  /// What to record, where none means all; and the recording.
  std::vector<std::string> topics;
  std::string file;
  std::vector<std::string> files_to_play;
  bool overwrites = false;
  bool best_effort = false;
  /// For chunks that wait for the disk.
  std::size_t buffer_bytes = std::size_t{256} << 20U;
  /// When the next file begins, and how many remain.
  std::optional<std::uint64_t> split_bytes;
  std::optional<Duration> split_period;
  std::optional<std::size_t> kept_files;

  bool splits() const { return split_bytes || split_period; }
};

/// Who is there answers within this time, and most of those that cannot hear the spy announce themselves.
inline constexpr Duration discovery_time = std::chrono::seconds{3};

/// The other participants answer within this time of the first, unless a datagram is lost.
inline constexpr Duration settling_time = std::chrono::milliseconds{500};

/// The spy's participant, and what it knows of the others.
class Session {
 public:
  Session(Udp transport, Request asked, TypeFiles files)
      : request{std::move(asked)},
        node{std::move(transport), {.name = spy_name}},
        watcher_{node},
        types_{node, watcher_.graph(), nodes, std::move(files)} {
    watcher_.on_participant([this](const ParticipantEvent& event) {
      if (event.change == GraphChange::lost && event.participant.name != spy_name) has_anyone_left_ = true;
      pass(on_participant, event, event.participant.guid);
    });
    watcher_.on_endpoint([this](const EndpointEvent& event) {
      nodes.note(event.endpoint, node);
      pass(on_endpoint, event, event.endpoint.guid);
    });
  }

  /// Without the spy.
  Graph graph() const {
    Graph others = watcher_.graph();
    others.erase(node.guid().prefix);
    return others;
  }

  /// With the spy, and at no cost.
  const Graph& whole_graph() const { return watcher_.graph(); }
  const std::map<GuidPrefix, GraphParticipant>& participants() const { return whole_graph().participants(); }

  xtypes::FoundType find_type(const EndpointData& endpoint) { return types_.find(endpoint); }
  std::string no_type_note(const GraphEndpoint& endpoint) { return types_.explain(endpoint); }
  xtypes::FoundType find_message_type(const EndpointData& endpoint) { return types_.find_message(endpoint); }
  std::string no_message_type_note(const GraphEndpoint& endpoint) { return types_.explain_message(endpoint); }

  bool has_heard_anyone() const { return last_news_ != Duration::zero(); }
  /// Other spies do not count.
  bool has_anyone_left() const { return has_anyone_left_; }
  Duration elapsed() const { return Udp::now() - start_; }
  bool has_ended() const { return is_stopping != 0 || Udp::now() >= end(); }

  /// Until `--seconds` have passed or a signal comes, or `goes_on` says no. That is asked ten times a second
  /// at the least.
  void run(const std::function<bool()>& goes_on) {
    for (;;) {
      types_.poll();
      const Instant next = node.poll();
      if (has_ended() || !goes_on()) return;
      wait_until(next);
    }
  }

  /// Until `elapsed` has reached `time`. False if the run has ended before.
  bool run_until(Duration time) {
    for (;;) {
      types_.poll();
      const Instant next = node.poll();
      if (has_ended() || elapsed() >= time) return !has_ended();
      wait_until(std::min(next, start_ + time));
    }
  }

  /// For what must follow the end of a run: as `run`, but for up to `limit`, whatever else has ended it.
  void run_on(Duration limit, const std::function<bool()>& goes_on) {
    const Instant last = after(Udp::now(), limit);
    for (;;) {
      const Instant next = node.poll();
      if (Udp::now() >= last || !goes_on()) return;
      node.transport().wait_until(std::min(next, last));
    }
  }

  /// Without `--seconds` it listens for `discovery_time`, and then while a large system is still arriving.
  Graph survey() {
    using namespace std::chrono_literals;
    run([this] {
      return request.duration || elapsed() < discovery_time ||
             (elapsed() < last_news_ + 1s && elapsed() < 10s);
    });
    return graph();
  }

  const Request request;
  Participant<Udp> node;
  RosNodes nodes;
  /// Neither is told of the spy itself.
  std::function<void(const ParticipantEvent&)> on_participant;
  std::function<void(const EndpointEvent&)> on_endpoint;

 private:
  Instant end() const { return after(start_, request.duration.value_or(infinite)); }

  void wait_until(Instant next) {
    node.transport().wait_until(std::min({next, end(), after(Udp::now(), std::chrono::milliseconds{100})}));
  }

  template <class Event>
  void pass(const std::function<void(const Event&)>& listener, const Event& event, const Guid& subject) {
    if (subject.prefix == node.guid().prefix) return;
    last_news_ = elapsed();
    if (listener) listener(event);
  }

  GraphWatcher watcher_;
  TypeFinder types_;
  Instant start_ = Udp::now();
  Duration last_news_{};
  bool has_anyone_left_ = false;
};

}  // namespace rtpskit::spy
