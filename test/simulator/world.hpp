#pragma once

#include "capture.hpp"
#include "draw.hpp"
#include "ledger.hpp"
#include "wire_monitor.hpp"

namespace simulator {

/// The network and all that lives on it. Whatever is done through it is recorded and checked.
class World final : Listener {
 public:
  World(std::uint64_t seed, bool traces, Capture* capture)
      : network{~seed}, random{seed}, plan{draw_world(random)}, report{network, traces} {
    cast.residents.resize(plan.hosts);
    network.set_tap([this, capture](const rtpskit::SimulatedDatagram& datagram) {
      if (capture != nullptr && !report.has_failed()) capture->add(datagram);
      monitor.on_sent(datagram);
    });
    network.set_arrival_tap([this](Ipv4Address host, const rtpskit::SimulatedDatagram& datagram) {
      monitor.on_arrival(*owners_.at(host), datagram);
    });
    network.set_refusal_tap([this](Ipv4Address host) {
      Instant& until = owners_.at(host)->hindered_until;
      until = std::max(until, network.now());
    });
  }

  World(const World&) = delete;
  World& operator=(const World&) = delete;

  ~World() {
    for (const auto& [address, owner] : owners_) network.kill(address);
    for (std::uint32_t host = 0; host < plan.hosts; ++host) stop(host, false);
  }

  void run_for(Duration duration) {
    run_until([] { return false; }, duration);
  }

  template <class Predicate>
  void run_until(Predicate done, Duration duration) {
    network.run_until(
        [&] {
          if (std::exchange(last_event_, network.now()) != network.now()) events_of_instant_ = 0;
          report.require(++events_of_instant_ < 100'000, "a participant asks to be polled without end");
          report.require(network.totals().datagrams < 3'000'000, "the traffic has no end");
          return report.has_failed() || done();
        },
        duration);
    if (network.now() < next_audit_) return;
    next_audit_ = network.now() + 100ms;
    monitor.audit(network.now());
  }

  Member& start(std::uint32_t host) {
    await_exit(host);
    Member& member = cast.members.emplace_back();
    owners_[address_of(host)] = &member;
    member.id = static_cast<std::uint32_t>(cast.members.size() - 1);
    member.host = host;
    member.started_at = network.now();
    member.name = fmt::format("P{}", member.id);
    member.plan = draw_participant(random, plan);
    if (report.traces())
      report.trace("{} starts on 10.0.0.{}: {}", member.name, host + 1, describe(member.plan));
    member.participant = make_participant(network, host, member.id, member.plan, *this);
    member.prefix = member.participant->prefix();
    report.require(cast.by_prefix.emplace(member.prefix, &member).second, "{} has an old GUID", member.name);
    cast.residents[host] = &member;
    return member;
  }

  /// Callbacks may call it. The participant stays on its host until `stop`.
  void close(Member& member) const {
    report.trace("{} closes", member.name);
    member.said_farewell = true;
    bury(member);
    member.participant->close();
  }

  void stop(std::uint32_t host, bool says_farewell) {
    Member* member = cast.residents[host];
    if (member == nullptr) return;
    if (!says_farewell || member->is_paused) {
      report.trace("{} is killed", member->name);
      network.kill(address_of(host));
    } else if (member->is_alive) {
      close(*member);
    }
    bury(*member);
    // Endpoints may outlive their participant.
    if (member->id % 2 == 0) member->participant.reset();
    while (!member->actors.empty()) destroy(*member->actors.back());
    member->participant.reset();
    cast.residents[host] = nullptr;
  }

  /// A participant that is destroyed keeps its ports while its writers linger.
  void await_exit(std::uint32_t host) {
    const auto is_down = [&] { return !network.is_up(address_of(host)); };
    run_until(is_down, EndpointPlan{}.linger + 100ms);
    report.require(is_down(), "the participant on 10.0.0.{} lingers for too long", host + 1);
  }

  void make(Member& member, bool writes) {
    const auto id = static_cast<std::uint32_t>(cast.actors.size());
    Actor& actor = cast.actors.emplace_back();
    actor.id = id;
    actor.member = &member;
    actor.made_at = network.now();
    actor.name = fmt::format("{}.{}{}", member.name, writes ? 'W' : 'R', id);
    actor.plan = draw_endpoint(random, plan, writes);
    if (writes) actor.writer = member.participant->make_writer(id, actor.plan);
    if (!writes) actor.reader = member.participant->make_reader(id, actor.plan);
    if (actor.writer == nullptr && actor.reader == nullptr) {
      report.require(member.plan.is_fixed, "{} has the heap, but refused an endpoint", member.name);
      return cast.actors.pop_back();
    }
    if (report.traces()) report.trace("{} is made: {}", actor.name, describe(actor.plan));
    actor.guid = writes ? actor.writer->guid() : actor.reader->guid();
    cast.by_entity[{member.id, actor.guid.entity}] = &actor;
    member.actors.push_back(&actor);
    ++member.actors_made;
  }

  void destroy(Actor& actor) {
    report.trace("{} is destroyed", actor.name);
    if (actor.reader != nullptr) ledger.audit_reader(actor);
    actor.is_alive = false;
    std::erase(actor.member->actors, &actor);
    actor.writer.reset();
    actor.reader.reset();
  }

  /// False if the history refused it.
  bool write(Actor& writer, Act act, std::uint32_t key, std::uint32_t filling) {
    if (!writer.plan.fits(filling)) filling %= 12;
    // The monitor sees the DATA before `write` returns.
    writer.changes.push_back({act, key, filling, writer.member->participant->wall_time(), network.now()});
    const auto bytes = filling_of(writer, writer.last());
    const Sample sample{
        key, writer.id, static_cast<std::uint32_t>(writer.last()), {bytes.begin(), bytes.end()}};
    const std::uint64_t number = writer.writer->write(act, sample);
    if (number == 0) {
      writer.changes.pop_back();
      return false;
    }
    constexpr std::array verbs{"writes", "disposes", "unregisters"};
    report.trace("{} {} {}: key {}, {} bytes", writer.name, verbs.at(static_cast<std::size_t>(act)), number,
                 key, filling);
    report.require(number == writer.last(), "{} numbered a change {}", writer.name, number);
    return true;
  }

  rtpskit::SimulatedNetwork network;
  Random random;
  WorldPlan plan;
  Report report;
  Cast cast;
  Ledger ledger{cast, report, network};
  WireMonitor monitor{cast, report};
  /// Runs at the end of each callback. The actor is null for those of the participant.
  std::function<void(Member&, Actor*)> meddler;

 private:
  static void bury(Member& member) {
    member.is_alive = false;
    for (Actor* actor : member.actors) actor->is_alive = false;
  }

  void on_discovered(std::uint32_t id, const GuidPrefix& peer) override {
    ledger.on_discovered(cast.members[id], peer);
    meddle(cast.members[id], nullptr);
  }

  void on_lost(std::uint32_t id, const GuidPrefix& peer, Departure reason) override {
    ledger.on_lost(cast.members[id], peer, reason);
    meddle(cast.members[id], nullptr);
  }

  void on_match(std::uint32_t id, const Guid& remote, bool matched, std::size_t count) override {
    Actor& actor = cast.actors[id];
    ledger.on_match(actor, remote, matched, count);
    if (const Actor* other = cast.find(remote)) monitor.on_match(actor, *other);
    meddle(*actor.member, &actor);
  }

  void on_mismatch(std::uint32_t id, const Guid& writer, const Guid& reader) override {
    Actor& actor = cast.actors[id];
    ledger.on_mismatch(actor, writer, reader);
    meddle(*actor.member, &actor);
  }

  void on_delivery(std::uint32_t id, const Delivery& delivery) override {
    Actor& actor = cast.actors[id];
    ledger.on_delivery(actor, delivery);
    meddle(*actor.member, &actor);
  }

  void meddle(Member& member, Actor* actor) const {
    if (meddler && member.is_alive) meddler(member, actor);
  }

  /// The latest member of each host, which may linger there after its end.
  std::map<Ipv4Address, Member*> owners_;
  Instant last_event_;
  std::uint32_t events_of_instant_ = 0;
  Instant next_audit_;
};

}  // namespace simulator
