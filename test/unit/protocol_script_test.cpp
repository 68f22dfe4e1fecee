// Whole exchanges between two participants. The lines are Mermaid's, and test/docs checks that the sequence
// diagrams of docs/protocol.md have the same.

#include "script.hpp"

namespace {

using Lines = std::vector<std::string>;

/// A network that notes each datagram as a line, in the notation of the scripts. Its hosts are A and B.
struct Transcript {
  static constexpr Ipv4Address host_a{10, 0, 0, 1};
  static constexpr Ipv4Address host_b{10, 0, 0, 2};

  explicit Transcript(bool of_discovery) : shows_discovery{of_discovery} {
    network.set_tap([this](const SimulatedDatagram& datagram) {
      const std::string text = submessages_in(datagram);
      if (text.empty()) return;
      const std::string arrow = is_lost(text) ? "-x" : datagram.destination.is_multicast() ? "-)" : "->>";
      lines.push_back((datagram.source.ip_v4() == host_a ? "A" + arrow + "B:" : "B" + arrow + "A:") + text);
    });
    network.set_filter([this](const SimulatedDatagram& datagram) {
      if (!is_lost(submessages_in(datagram))) return true;
      lose_next.clear();
      return false;
    });
  }

  bool is_lost(const std::string& text) const {
    return !lose_next.empty() && text.find(lose_next) != std::string::npos;
  }

  /// Where discovery is shown, each run of submessages begins with its topic.
  std::string submessages_in(const SimulatedDatagram& datagram) const {
    std::string text;
    std::string topic;
    wire::MessageReceiver receiver{datagram.bytes};
    while (const wire::Submessage* submessage = receiver.next()) {
      const std::string next = topic_of(submessage->route.writer);
      if (!shows_discovery && next != "user") continue;
      if (shows_discovery && std::exchange(topic, next) != next) text += " " + next;
      text += " " + notation(*submessage);
    }
    return text;
  }

  static std::string topic_of(EntityId writer) {
    if (writer == EntityId::spdp_writer) return "spdp";
    if (writer == EntityId::sedp_publications_writer) return "pub";
    if (writer == EntityId::sedp_subscriptions_writer) return "sub";
    return is_builtin(writer) ? "wlp" : "user";
  }

  Lines advance(Duration duration) {
    network.run_for(duration);
    return std::exchange(lines, {});
  }

  bool shows_discovery;
  /// The next datagram with this submessage is lost.
  std::string lose_next;
  Lines lines;
  SimulatedNetwork network;
};

struct DiscoveryTranscript : Transcript {
  DiscoveryTranscript() : Transcript{true} {}
};

/// Two participants that know each other.
struct UserTranscript : Transcript {
  UserTranscript() : Transcript{false} { advance(1s); }

  Node a{Simulated{network, {.address = host_a}}};
  Node b{Simulated{network, {.address = host_b}}};
};

}  // namespace

TEST_CASE_METHOD(UserTranscript, "a reliable pair matches, and one sample is acknowledged") {
  CountWriter<> writer{a, "t"};
  advance(1s);
  CountReader<> reader{b, "t"};
  CHECK(advance(1s) == Lines{"B->>A: ACK(1)?", "A->>B: HB(1..0)?", "B->>A: ACK(1)"});
  CHECK(writer.matched() == 1);
  write_all(writer, {1});
  CHECK(advance(1ms) == Lines{"A->>B: DATA(1) HB(1..1)"});
  CHECK(take_all(reader) == Values{1});
  CHECK(advance(10s) == Lines{"A->>B: HB(1..1)?", "B->>A: ACK(2)"});
  CHECK(writer.size() == 0);
}

TEST_CASE_METHOD(UserTranscript, "the HEARTBEAT behind the next sample reveals a loss") {
  CountWriter<> writer{a, "t"};
  CountReader<> reader{b, "t"};
  advance(1s);
  lose_next = "DATA(1)";
  write_all(writer, {1});
  CHECK(advance(1ms) == Lines{"A-xB: DATA(1) HB(1..1)"});
  write_all(writer, {2});
  CHECK(advance(1ms) ==
        Lines{"A->>B: DATA(2) HB(1..2)", "B->>A: ACK(1: 1)?", "A->>B: DATA(1) HB(1..2)?", "B->>A: ACK(3)"});
  CHECK(take_all(reader) == Values{1, 2});
  CHECK(advance(10s).empty());
}

TEST_CASE_METHOD(UserTranscript, "a late joiner is sent the history, with a GAP for what was replaced") {
  CountWriter<KeepLast<1, TransientLocal>> writer{a, "t"};
  write_all(writer, {1}, 7);
  // Change 3 replaces change 2, which is of the same instance.
  write_all(writer, {2, 3}, 8);
  advance(1s);
  CountReader<KeepAll<TransientLocal>> reader{b, "t"};
  CHECK(advance(10s) == Lines{"B->>A: ACK(1)?", "A->>B: HB(1..3)?", "B->>A: ACK(1: 1 2 3)?",
                              "A->>B: DATA(1) GAP(2<3) DATA(3) HB(1..3)", "A->>B: HB(1..3)?",
                              "B->>A: ACK(4)"});
  CHECK(take_all(reader) == Values{1, 3});
  CHECK(writer.size() == 2);
}

TEST_CASE_METHOD(UserTranscript, "a lost fragment is retransmitted alone") {
  BlobWriter<> writer{a, "t"};
  BlobReader<> reader{b, "t"};
  advance(1s);
  lose_next = "FRAG(1.2)";
  REQUIRE(writer.write(make_blob(3500)));
  CHECK(advance(10s) == Lines{"A->>B: FRAG(1.1)", "A-xB: FRAG(1.2)", "A->>B: FRAG(1.3) HB(1..1)",
                              "B->>A: ACK(1) NACKFRAG(1: 2)", "A->>B: FRAG(1.2)", "A->>B: HB(1..1)?",
                              "B->>A: ACK(2)"});
  CHECK(reader.take().value().sample == make_blob(3500));
}

TEST_CASE_METHOD(DiscoveryTranscript, "two participants find each other, and then their endpoints") {
  Node a{Simulated{network, {.address = host_a}}};
  const CountWriter<> writer{a, "t"};
  advance(1s);
  Node b{Simulated{network, {.address = host_b}}};
  const CountReader<> reader{b, "t"};
  CHECK(advance(50ms) ==
        Lines{
            "B-)A: spdp DATA(1)",
            "A->>B: spdp DATA(1) pub HB(1..1)? sub HB(1..0)?",
            "B->>A: pub HB(1..0)? ACK(1: 1)? sub HB(1..1)? ACK(1) wlp HB(1..0)? ACK(1)?",
            "A->>B: pub DATA(1) HB(1..1)? ACK(1) sub HB(1..0)? ACK(1: 1)? wlp HB(1..0)? ACK(1)",
            "B->>A: pub ACK(2) sub ACK(1) DATA(1) HB(1..1)? wlp ACK(1)",
            "A->>B: user HB(1..0)?",
            "A->>B: sub ACK(2)",
            "B->>A: user ACK(1)",
        });
  CHECK(writer.matched() == 1);
  CHECK(reader.matched() == 1);
}

TEST_CASE_METHOD(DiscoveryTranscript, "a silent participant is probed five times, and lost with its lease") {
  Node a{Simulated{network, {.address = host_a}}, {.lease = 1min}};
  const CountWriter<> writer{a, "t"};
  Node b{Simulated{network, {.address = host_b}}, {.lease = 3200ms}};
  const CountReader<> reader{b, "t"};
  advance(1s);
  REQUIRE(network.run_until([&] { return !lines.empty(); }, 1s));
  network.kill(host_b);
  CHECK(advance(2650ms) == Lines{"B-)A: spdp DATA(1)"});
  CHECK(advance(500ms) == Lines(5, "A->>B: spdp DATA(1) pub HB(1..1)? sub HB(1..0)?"));
  CHECK(writer.matched() == 1);
  CHECK(advance(100ms).empty());
  CHECK(writer.matched() == 0);
}
