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
      : network{~seed},
        random{seed},
        plan{draw_world(random)},
        report{network, traces},
        has_vendors_{seed % 2 == 0} {
    cast.residents.resize(plan.hosts);
    network.set_tap([this, capture](const rtpskit::SimulatedDatagram& datagram) {
      if (capture != nullptr && !report.has_failed()) capture->add(datagram);
      monitor.on_sent(datagram);
    });
    network.set_arrival_tap([this](Ipv4Address host, const rtpskit::SimulatedDatagram& datagram) {
      monitor.on_arrival(*owners_.at(host), datagram);
    });
    network.set_refusal_tap([this](Ipv4Address host) {
      Member& member = *owners_.at(host);
      for (Instant* until : {&member.hindered_until, &member.refused_until})
        *until = std::max(*until, network.now());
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
    const auto must_stop = [&] {
      if (std::exchange(last_event_, network.now()) != network.now()) events_of_instant_ = 0;
      report.require(++events_of_instant_ < 100'000, "a participant asks to be polled without end");
      report.require(network.totals().datagrams < 3'000'000, "the traffic has no end");
      return report.has_failed() || done();
    };
    const Instant end = network.now() + duration;
    while (!returns([&] { network.run_until(must_stop, std::max(end - network.now(), Duration::zero())); })) {
    }
    if (network.now() < next_audit_) return;
    next_audit_ = network.now() + 100ms;
    monitor.audit(network.now());
  }

  Member& start(std::uint32_t host, const ParticipantPlan& member_plan) {
    await_exit(host);
    Member& member = cast.members.emplace_back();
    owners_[address_of(host)] = &member;
    member.id = static_cast<std::uint32_t>(cast.members.size() - 1);
    member.host = host;
    member.started_at = network.now();
    member.name = fmt::format("P{}", member.id);
    member.plan = member_plan;
    if (has_vendors_ && random.percent(60)) member.plan.as = random.among(personality::all);
    if (!has<Capability::other_vendors> && member.plan.as.vendor != rtpskit::VendorId::cyclone_dds &&
        member.plan.as.vendor != rtpskit::VendorId::fast_dds)
      member.plan.as = personality::rtpskit;
    // Fixed storage asks peers to announce their endpoints again, by the ACKNACK that this one never sends.
    if (member.plan.as.ignores_empty_heartbeat && member.plan.is_fixed) member.plan.as = personality::rtpskit;
    if (report.traces())
      report.trace("{} starts on 10.0.0.{}: {}", member.name, host + 1, describe(member.plan));
    member.participant = make_participant(network, host, member.id, member.plan, *this);
    member.prefix = member.participant->prefix();
    report.require(cast.by_prefix.emplace(member.prefix, &member).second, "{} has an old GUID", member.name);
    cast.residents[host] = &member;
    return member;
  }

  /// Callbacks may call it. The participant stays on its host until `stop`.
  void close(Member& member) {
    report.trace("{} closes", member.name);
    member.said_farewell = true;
    bury(member);
    call(member, EndpointPlan{}.linger, [&] { member.participant->close(); });
  }

  /// Callbacks may call it, but for those of a fixed participant.
  void stop(std::uint32_t host, bool says_farewell) {
    Member* member = std::exchange(cast.residents[host], nullptr);
    if (member == nullptr) return;
    if (!has<Capability::closing> || !says_farewell || member->is_paused) {
      report.trace("{} is killed", member->name);
      network.kill(address_of(host));
    } else {
      report.trace("{} exits", member->name);
      member->said_farewell = true;
    }
    bury(*member);
    const auto destroy_participant = [&] {
      call(*member, EndpointPlan{}.linger, [&] { member->participant.reset(); });
    };
    // Endpoints may outlive their participant.
    if (member->id % 2 == 0) destroy_participant();
    while (!member->actors.empty()) destroy(*member->actors.back());
    destroy_participant();
    set_busy(*member, false);
  }

  /// A participant that is destroyed keeps its ports while its writers linger.
  void await_exit(std::uint32_t host) {
    const auto is_down = [&] { return !network.is_up(address_of(host)); };
    if (is_down()) return;
    run_until(is_down, EndpointPlan{}.linger + 100ms);
    report.require(is_down(), "{} lingers for too long", owners_.at(address_of(host))->name);
  }

  /// Null if fixed storage has no room for it.
  Actor* make(Member& member, const EndpointPlan& actor_plan) {
    const auto id = static_cast<std::uint32_t>(cast.actors.size());
    Actor& actor = cast.actors.emplace_back();
    actor.id = id;
    actor.member = &member;
    actor.made_at = network.now();
    actor.plan = actor_plan;
    const bool writes = actor.plan.writes;
    actor.name = fmt::format("{}.{}{}", member.name, writes ? 'W' : 'R', id);
    if (writes) actor.writer = member.participant->make_writer(id, actor.plan);
    if (!writes) actor.reader = member.participant->make_reader(id, actor.plan);
    if (actor.writer == nullptr && actor.reader == nullptr) {
      report.require(member.plan.is_fixed, "{} has the heap, but refused an endpoint", member.name);
      cast.actors.pop_back();
      return nullptr;
    }
    if (report.traces()) report.trace("{} is made: {}", actor.name, describe(actor.plan));
    actor.guid = writes ? actor.writer->guid() : actor.reader->guid();
    cast.by_entity[{member.id, actor.guid.entity}] = &actor;
    member.actors.push_back(&actor);
    ++member.actors_made;
    return &actor;
  }

  void destroy(Actor& actor) {
    report.trace("{} is destroyed", actor.name);
    if (actor.reader != nullptr) ledger.audit_reader(actor);
    actor.is_alive = false;
    std::erase(actor.member->actors, &actor);
    call(*actor.member, actor.plan.linger, [&] { actor.writer.reset(); });
    call(*actor.member, 0s, [&] { actor.reader.reset(); });
  }

  /// False if the history refused it.
  bool write(Actor& writer, Act act, std::uint32_t key, std::uint32_t filling) {
    if (!writer.plan.fits(filling)) filling %= 12;
    const auto timestamp =
        rtpskit::detail::has_timestamps ? writer.member->participant->wall_time() : std::nullopt;
    // The monitor sees the DATA before `write` returns.
    writer.changes.push_back({act, key, filling, timestamp, network.now()});
    const auto bytes = filling_of(writer, writer.last());
    Sample sample{key, writer.id, static_cast<std::uint32_t>(writer.last())};
    static_cast<void>(sample.filling.resize(bytes.size()));
    std::ranges::copy(bytes, sample.filling.begin());
    std::uint64_t number = 0;
    // It may wait for room, and then for the link. In a batch it also does that for the other writers.
    const Duration limit = writer.member->is_in_call ? rtpskit::infinite : 2 * writer.plan.max_blocking_time;
    call(*writer.member, limit, [&] { number = writer.writer->write(act, sample); });
    if (number == 0) {
      writer.changes.pop_back();
      return false;
    }
    writer.changes.back().returned = network.now();
    constexpr std::array verbs{"writes", "disposes", "unregisters"};
    report.trace("{} {} {}: key {}, {} bytes", writer.name, verbs.at(static_cast<std::size_t>(act)), number,
                 key, filling);
    report.require(number == writer.last(), "{} numbered a change {}", writer.name, number);
    return true;
  }

  void in_batch(Member& member, const std::function<void()>& work) {
    report.trace("{} opens a batch", member.name);
    call(member, rtpskit::infinite, [&] { member.participant->in_batch(work); });
    report.trace("{} has ended the batch", member.name);
  }

  rtpskit::Error wait_acknowledged(Actor& writer, Duration timeout) {
    report.trace("{} waits for acknowledgement", writer.name);
    rtpskit::Error error{};
    call(*writer.member, timeout, [&] { error = writer.writer->wait_acknowledged(timeout); });
    report.trace("{} has waited: {}", writer.name, message(error));
    if (error != rtpskit::Error::timed_out) ledger.on_verdict(writer, error == rtpskit::Error::none);
    return error;
  }

  bool wait_matched(Actor& writer, Duration timeout, std::size_t count) {
    report.trace("{} waits for {} readers", writer.name, count);
    bool is_matched = false;
    call(*writer.member, timeout, [&] { is_matched = writer.writer->wait_matched(timeout, count); });
    return is_matched;
  }

  void sleep(Member& member, Duration duration) {
    report.trace("{} sleeps for {} ms", member.name, milliseconds(duration));
    const Instant held_until = member.reports_held_until;
    call(member, duration, [&] { member.participant->sleep_for(duration); });
    // Discovery finds nothing while the program sleeps. `meddle` notes a sleep inside a callback.
    member.reports_held_until = held_until;
  }

  void poll(Member& member) {
    report.trace("{} polls", member.name);
    returns([&] { member.participant->poll(); });
  }

  /// While it is busy, only its own calls move its participant.
  void set_busy(Member& member, bool is_busy) {
    if (std::exchange(member.is_busy, is_busy) == is_busy) return;
    report.trace("{} {} its loop", member.name, is_busy ? "leaves" : "is back in");
    is_busy ? network.pause(address_of(member.host)) : network.resume(address_of(member.host));
    member.hindered_until = is_busy ? rtpskit::never : std::max(network.now(), member.refused_until);
  }

  /// Whether a callback may sleep or throw. The network runs inside a call that waits, so a second wait would
  /// hold the first up, and an exception would come out of another program's call.
  bool may_disturb() const { return calls_ == 0 && !is_throwing_; }

  [[noreturn]] void throw_from_callback(const Member& member) {
    report.trace("a callback of {} throws", member.name);
    is_throwing_ = true;
    throw CallbackError{};
  }

  /// False if `work` has ended with a callback's exception.
  template <class Work>
  bool returns(Work work) {
    try {
      work();
      return true;
    } catch (const CallbackError&) {
      is_throwing_ = false;
      return false;
    }
  }

  bool is_throwing() const { return is_throwing_; }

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
  struct CallbackError {};

  /// For a call of the user's that may wait for up to `limit`, while the other participants run.
  template <class Work>
  void call(Member& member, Duration limit, Work work) {
    const Instant start = network.now();
    const bool was_in_call = std::exchange(member.is_in_call, true);
    ++calls_;
    work();
    --calls_;
    member.is_in_call = was_in_call;
    member.reports_held_until = network.now();
    if (network.now() == start) return;
    member.hindered_until = std::max(member.hindered_until, network.now());
    report.require(network.now() - start <= limit, "a call of {} took {} ms", member.name,
                   milliseconds(network.now() - start));
  }

  static void bury(Member& member) {
    member.is_alive = false;
    for (Actor* actor : member.actors) actor->is_alive = false;
  }

  void on_discovered(std::uint32_t id, const GuidPrefix& peer) override {
    ledger.on_discovered(cast.members[id], peer);
    meddle_on_status(cast.members[id], nullptr);
  }

  void on_lost(std::uint32_t id, const GuidPrefix& peer, Departure reason) override {
    ledger.on_lost(cast.members[id], peer, reason);
    meddle_on_status(cast.members[id], nullptr);
  }

  void on_match(std::uint32_t id, const Guid& remote, bool matched, std::size_t count) override {
    Actor& actor = cast.actors[id];
    ledger.on_match(actor, remote, matched, count);
    if (const Actor* other = cast.find(remote)) monitor.on_match(actor, *other);
    meddle_on_status(*actor.member, &actor);
  }

  void on_mismatch(std::uint32_t id, const Guid& writer, const Guid& reader) override {
    Actor& actor = cast.actors[id];
    ledger.on_mismatch(actor, writer, reader);
    meddle_on_status(*actor.member, &actor);
  }

  void on_delivery(std::uint32_t id, const Delivery& delivery) override {
    Actor& actor = cast.actors[id];
    ledger.on_delivery(actor, delivery);
    meddle(*actor.member, &actor);
  }

  /// Without the capability these are no callbacks, but what a `StatusPoller` has found.
  void meddle_on_status(Member& member, Actor* actor) {
    if (has<Capability::status_callbacks>) meddle(member, actor);
  }

  void meddle(Member& member, Actor* actor) {
    report.require(!member.is_in_call, "a callback of {} ran inside one of its calls", member.name);
    report.require(member.participant != nullptr, "a callback of {} ran after its end", member.name);
    if (!meddler || !member.is_alive) return;
    const Instant start = network.now();
    meddler(member, actor);
    if (network.now() != start) member.reports_held_until = network.now();
  }

  /// The latest member of each host, which may linger there after its end.
  std::map<Ipv4Address, Member*> owners_;
  /// With even seeds, participants may pass for other implementations.
  bool has_vendors_;
  std::uint32_t calls_ = 0;
  /// A callback has thrown, and that is yet to come out of the loop.
  bool is_throwing_ = false;
  Instant last_event_;
  std::uint32_t events_of_instant_ = 0;
  Instant next_audit_;
};

}  // namespace simulator
