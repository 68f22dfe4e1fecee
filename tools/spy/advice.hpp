#pragma once

#include "describe.hpp"
#include "session.hpp"

/// Why the spy may not see what the user looks for.
namespace rtpskit::spy {

using Notes = std::vector<std::string>;

inline std::string contact_note(const GraphParticipant& participant) {
  const std::string who = to_string(participant.guid.prefix) + ' ' + participant_label(participant);
  const std::string where = fmt::format("{}", fmt::join(texts_of(participant.metatraffic_unicast), ", "));
  if (participant.contact == Contact::unanswering) {
    return fmt::format(
        "{} is heard but does not answer, so its topics are unknown. Check that no firewall stops UDP from "
        "here to {} or back, and that this host is in its range.",
        who, where);
  }
  return fmt::format(
      "{} is heard, but announces no address in range ({}), so its topics are unknown. Have it use the "
      "interface that leads here, or add its address with --peer.",
      who, where.empty() ? "none for UDP" : where);
}

inline Notes checklist(Session& session) {
  Notes notes{fmt::format("Nobody was heard in domain {}. Check:", session.node.transport().domain()),
              "- that the others are running, and in this domain (--domain, ROS_DOMAIN_ID)"};
  if (session.request.range == Range::localhost) {
    notes.emplace_back("- the range: other hosts need --range subnet");
  } else {
    notes.emplace_back(
        "- that their range is not localhost (ROS_AUTOMATIC_DISCOVERY_RANGE, ROS_LOCALHOST_ONLY)");
    notes.emplace_back("- that multicast passes: many Wi-Fi, VPN and container networks need --peer HOST");
    notes.emplace_back("- that they use the interface that leads here");
  }
  const std::uint32_t first_port = 7400 + 250 * session.node.transport().domain();
  notes.push_back(fmt::format("- that no firewall stops UDP ports {} to {}", first_port,
                              std::min<std::uint32_t>(first_port + 249, 65535)));
  return notes;
}

/// What arrived and was of no use.
inline Notes discard_notes(Session& session) {
  const DiscoveryCounters discovery = session.node.discovery_counters();
  const UdpCounters& udp = session.node.transport().counters();
  Notes notes;
  const auto note = [&](std::uint64_t count, std::string_view noun, std::string_view fate) {
    if (count > 0) notes.push_back(count_of(count, noun) + ' ' + std::string{fate});
  };
  note(udp.dropped_out_of_range, "datagram", "came from outside the range; see --range and --peer.");
  note(udp.receive_overflows, "overflow",
       "of the spy's own receive buffer lost datagrams; other readers may have lost nothing.");
  note(discovery.foreign_announcements, "announcement", "named another domain, or a domain tag.");
  note(discovery.rejected_announcements, "announcement", "could not be read.");
  note(std::uint64_t{discovery.refused_participants} + discovery.refused_endpoints, "announcement",
       "found no room, so the picture is not whole.");
  return notes;
}

/// All that may be missing from `graph`, and why.
inline Notes network_notes(Session& session, const Graph& graph) {
  Notes notes;
  if (graph.participants().empty()) {
    notes = session.has_anyone_left()
                ? Notes{"Those that were heard have left. `watch` shows who comes and goes."}
                : checklist(session);
  }
  for (const auto& [prefix, participant] : graph.participants()) {
    if (participant.contact != Contact::answering) notes.push_back(contact_note(participant));
  }
  std::ranges::move(discard_notes(session), std::back_inserter(notes));
  return notes;
}

/// For a topic that lacks writers, readers or both; or a service or action that lacks servers or clients.
inline Notes topic_notes(const Request& request, const std::string& asked, const Graph& graph,
                         std::string_view lacking, std::string_view noun = "Topic") {
  Notes notes{fmt::format("{} {} has no {}.", noun, asked_label(asked), lacking)};
  std::vector<std::string> near = topics_near(asked, graph);
  // Only services and actions are suggested for one of those, since an action's own topics are always near.
  if (noun != "Topic") std::erase_if(near, [](const std::string& name) { return !ros2::is_full_name(name); });
  for (std::string& topic : near) topic = topic_label(topic);
  if (!near.empty()) notes.push_back(fmt::format("Near names: {}", fmt::join(near, ", ")));
  if (!graph.participants().empty()) {
    notes.push_back(fmt::format(
        "Heard {}. If `{} ls` lacks one, check its domain, and {}.",
        count_of(graph.participants().size(), "participant"), spy_name,
        request.range == Range::localhost ? "try --range subnet" : "try --peer with its address"));
  }
  return notes;
}

/// For the commands that stream: explains on standard error, once each, what the spy cannot see.
class Adviser {
 public:
  explicit Adviser(Session& session) : session_{session} {}

  /// `goes_on` is as for `Session::run`.
  void run(const std::function<bool()>& goes_on) {
    Duration next{};
    session_.run([&] {
      if (session_.elapsed() >= next) {
        if (next >= discovery_time) explain_silence();
        explain_contacts();
        next = session_.elapsed() + std::chrono::seconds{1};
      }
      return goes_on();
    });
    explain_silence();
    std::ranges::for_each(discard_notes(session_), print_note);
  }

  /// Set by a command that has topics.
  std::function<std::vector<std::string>()> topics_without_writer = [] { return std::vector<std::string>{}; };

 private:
  void explain_silence() {
    if (std::exchange(has_explained_silence_, true)) return;
    for (const std::string& topic : topics_without_writer())
      std::ranges::for_each(topic_notes(session_.request, topic, session_.graph(), "writer"), print_note);
    if (!session_.has_heard_anyone()) std::ranges::for_each(checklist(session_), print_note);
  }

  void explain_contacts() {
    std::map<GuidPrefix, std::uint64_t> still_silent;
    for (const auto& [prefix, participant] : session_.participants()) {
      if (participant.contact == Contact::answering || participant.contact == Contact::self) continue;
      still_silent[prefix] = silent_rounds_[prefix] + 1;
      // In the first round it has had no time to answer.
      if (still_silent[prefix] == 2) print_note(contact_note(participant));
    }
    silent_rounds_ = std::move(still_silent);
  }

  Session& session_;
  std::map<GuidPrefix, std::uint64_t> silent_rounds_;
  bool has_explained_silence_ = false;
};

}  // namespace rtpskit::spy
