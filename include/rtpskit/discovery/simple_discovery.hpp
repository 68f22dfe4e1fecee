#pragma once

// The simple discovery of RTPS 2.3 §8.5, put together from its parts.
//
//   Spdp ──> PeerLifecycle ──> BuiltinProtocols ──> Sedp ──> Matcher
//   finds    admits, connects  match SEDP and the   finds    pairs them with
//   peers    and loses them    others with a peer   their    local endpoints
//                                                   endpoints
//
// What they learn is kept in a directory, on the heap or in fixed storage. This file gives them the
// dispatcher's calls, and runs their timers.

#include <rtpskit/discovery/fixed_directory.hpp>
#include <rtpskit/discovery/heap_directory.hpp>
#include <rtpskit/discovery/path_mtu.hpp>
#include <rtpskit/discovery/sedp.hpp>
#include <rtpskit/discovery/spdp.hpp>
#include <rtpskit/discovery/wlp.hpp>

namespace rtpskit::detail {

/// Takes the place of a built-in protocol that is not composed.
struct NoProtocol {
  template <class Participant>
  NoProtocol(Participant& /*participant*/, BuiltinProtocols& /*protocols*/,
             const ParticipantOptions& /*options*/) {}
};

/// A configuration adds built-in protocols through a member template `Protocols<Transport>`. That is
/// constructed as `Wlp` is, and joins the list once for each of its topics.
template <class Transport, class Config>
struct AddedProtocols : std::type_identity<NoProtocol> {};

template <class Transport, class Config>
  requires requires { typename Config::template Protocols<Transport>; }
struct AddedProtocols<Transport, Config>
    : std::type_identity<typename Config::template Protocols<Transport>> {};

/// Takes the place of the type lookup service.
struct NoTypeLookup {
  template <class Participant>
  NoTypeLookup(Participant& /*participant*/, DiscoveryContext& /*context*/,
               const ParticipantOptions& /*options*/) {}
};

/// `Types` is `NoTypeLookup`, or a `TypeChecker` that enters itself in the context.
template <class Transport, class Config, class Types>
class SimpleDiscovery final : public Discovery {
  using Storage = typename Config::template Storage<Capacity{}>;

  static constexpr ParticipantCapacity room = Config::capacity;
  static_assert(enabled<Capability::discovery, Config>,
                "this program has no discovery: use StaticParticipant, or add `discovery` to "
                "RTPSKIT_CAPABILITIES");
  static_assert(Storage::is_fixed || enabled<Capability::heap>,
                "HeapConfig needs a heap: use FixedConfig, or add `heap` to RTPSKIT_CAPABILITIES");
  static_assert(!room.liveliness || enabled<Capability::liveliness>,
                "ParticipantCapacity::liveliness needs its protocol: add `liveliness` to "
                "RTPSKIT_CAPABILITIES");
  static_assert(room.participants >= 1,
                "a participant with discovery needs room for a peer: raise "
                "ParticipantCapacity::participants, or use StaticParticipant");
  static_assert(room.announcement_bytes >= 164,
                "a participant's announcement takes 164 bytes with one address and no name: raise "
                "ParticipantCapacity::announcement_bytes");
  static_assert(!Storage::is_fixed ||
                    room.announcement_bytes + datagram_overhead <= Transport::max_datagram_size,
                "an announcement must fit one datagram, with 72 bytes of headers: lower "
                "ParticipantCapacity::announcement_bytes, or give the transport larger datagrams");

  using Directory = std::conditional_t<Storage::is_fixed, FixedDirectory<room>, HeapDirectory>;

 public:
  static constexpr bool remembers = Directory::remembers;

  using EndpointDiscovery = Sedp<Transport, Config, Directory>;
  using ParticipantDiscovery = Spdp<Transport, Config, Directory, EndpointDiscovery>;
  using WriterLiveliness = std::conditional_t<room.liveliness, Wlp<Transport, Config>, NoProtocol>;
  using FurtherProtocols = typename AddedProtocols<Transport, Config>::type;

  SimpleDiscovery(ParticipantBase<Transport>& participant, const ParticipantOptions& options)
      : context_{participant.dispatcher(),
                 PeerTable{peer_buckets_},
                 decltype(context_.heap_limits){options.limits},
                 {options.limits.lease, options.limits.amplification}},
        transport_{participant.transport()},
        matcher_{context_, directory_, transport_.locators().self, participant.user_multicast()},
        directory_{context_},
        spdp_{participant, context_, directory_, sedp_},
        sedp_{{publications_topic, participant, context_, matcher_, options.sedp_writer_timing,
               options.sedp_reader_timing},
              {subscriptions_topic, participant, context_, matcher_, options.sedp_writer_timing,
               options.sedp_reader_timing}},
        wlp_{participant, context_.protocols, options},
        types_{participant, context_, options},
        further_{participant, context_.protocols, options},
        path_mtu_{context_} {}

  Result<> start(const ParticipantOptions& options) {
    const DiscoveryLimits& limits = options.limits;
    if (limits.amplification == 0 || limits.participants == 0 || limits.lease <= Duration::zero())
      return Error::invalid_limits;
    if (!is_valid(options.sedp_writer_timing) || !is_valid(options.sedp_reader_timing))
      return Error::invalid_timing;
    const Result<> started = spdp_.start(options);
    if (started) dispatcher().set_discovery(*this);
    if constexpr (is_hosted) path_mtu_->start();
    return started;
  }

  const PeerTable& peers() const { return context_.peers; }
  DiscoveryCallbacks& callbacks() { return context_.callbacks; }
  Types& types() { return types_; }
  /// Null without the type lookup service.
  TypeChecker* type_checker() const { return context_.types; }
  FurtherProtocols& further_protocols() { return further_; }
  /// Borrowed until the next poll.
  ParticipantData own_data() const { return spdp_.own_data(); }
  void add(DiscoveryObserver& observer) { directory_.observers().add(observer); }

  /// Whether that endpoint is of a known peer, and has no locator in range.
  bool is_unreachable(const EndpointData& endpoint) {
    const RemoteParticipant* peer = context_.peers.find(endpoint.guid.prefix);
    return peer != nullptr && !sedp_.publications.locator_of(*peer, endpoint);
  }

  DiscoveryCounters counters() const {
    DiscoveryCounters all = context_.counters;
    all.rejected_announcements +=
        spdp_.rejected() + sedp_.publications.rejected() + sedp_.subscriptions.rejected();
    all.unanswering_participants = static_cast<std::uint32_t>(peers().alive().count_if(
        [](const RemoteParticipant& peer) { return peer.state == PeerState::unvalidated; }));
    return all;
  }

 private:
  Dispatcher& dispatcher() const { return context_.dispatcher; }
  PeerLifecycle<Directory>& lifecycle() { return spdp_.lifecycle(); }

  // Local endpoints.

  Result<> add(Endpoint& endpoint) override {
    if (matcher_.needs_local_match(endpoint)) return Error::too_many_matches;
    if constexpr (HasTypeLookup<Config>) types_.offer_type_of(endpoint);
    const Result<> announced = sedp_.topic_of(endpoint).announce(endpoint);
    if (announced) matcher_.add_local(endpoint);
    return announced;
  }

  void remove([[maybe_unused]] Endpoint& endpoint) override {
    if constexpr (enabled<Capability::closing>) {
      matcher_.remove_local(endpoint);
      sedp_.topic_of(endpoint).withdraw(endpoint);
    }
  }

  void for_each_writer_in(const Guid& group, void (*visit)(void*, EntityId), void* context) override {
    if (enabled<Capability::groups>)
      matcher_.for_each_writer_in(group, [&](EntityId writer) { visit(context, writer); });
  }

  // Input.

  void renew_lease(bool is_response) override { spdp_.renew_lease(is_response); }

  void before_acknack(const wire::AckNack& acknack) override {
    const auto sender = [this] { return context_.peers.find(dispatcher().arrival().state.source_prefix); };
    if (enabled<Capability::other_vendors> && acknack.missing.base().value == 0) check_for_reboot(sender());
    // Any other ACKNACK was drawn by a HEARTBEAT of ours, so its sender hears us.
    if (acknack.is_preemptive()) return;
    if (has_unconfirmed_peers_) dispatcher().run_discovery_at(long_ago);
    if (RemoteParticipant* peer = remembers ? sender() : nullptr) lifecycle().on_acknowledged(*peer);
  }

  /// A pre-emptive ACKNACK shows that the peer has just found us. If it had answered our SEDP writers before,
  /// it has rebooted.
  void check_for_reboot(RemoteParticipant* peer) {
    if (peer != nullptr && peer->quirks->has_fixed_guid && dispatcher().gate().may_discover() &&
        sedp_.publications.is_established_with(*peer) && sedp_.subscriptions.is_established_with(*peer))
      lifecycle().on_restarted(*peer);
  }

  void after_builtin_submessage(const Guid& writer) override {
    if constexpr (HasTypeLookup<Config>) types_.on_contact(writer);
    auto* topic = sedp_.topic_written_by(writer.entity);
    if (topic == nullptr || topic->after_submessage(writer.prefix)) return;
    RemoteParticipant* peer = context_.peers.find(writer.prefix);
    RTPSKIT_ASSERT(peer != nullptr);
    lifecycle().on_restarted(*peer);
  }

  void before_builtin_acknack([[maybe_unused]] const Guid& reader) RTPSKIT_HOST_OVERRIDE {
    if constexpr (HasTypeLookup<Config>) types_.on_contact(reader);
    if constexpr (is_hosted) path_mtu_->on_acknack(reader);
  }

  void after_heartbeat([[maybe_unused]] const Guid& writer,
                       [[maybe_unused]] const wire::Heartbeat& heartbeat) RTPSKIT_HOST_OVERRIDE {
    if constexpr (HasTypeLookup<Config>) matcher_.acknowledge_if_refused(writer, heartbeat);
  }

  // Timers.

  Instant run(Instant now) override {
    Instant deadline = spdp_.run(now);
    if (has_protocol_timers) deadline = std::min(deadline, context_.protocols.run(now));
    if (enabled<Capability::local_matches>) deadline = std::min(deadline, matcher_.remove_orphans(now));
    deadline = std::min(deadline, share_slots(now));
    if constexpr (is_hosted) {
      confirm_peers();
      deadline = std::min(deadline, path_mtu_->run(now));
    }
    if (dispatcher().gate().may_discover() && matcher_.run_tasks()) {
      sedp_.publications.request_replay();
      sedp_.subscriptions.request_replay();
    }
    report();
    return deadline;
  }

  Instant share_slots(Instant now) {
    const auto is_synchronized = [this](const RemoteParticipant& peer) {
      return sedp_.publications.is_synchronized_with(peer) && sedp_.subscriptions.is_synchronized_with(peer);
    };
    return directory_.share_slots(now, is_synchronized, lifecycle().evictor());
  }

  void report() {
    // Endpoints hear first, and only then is nothing left that points to a peer.
    dispatcher().matches().report();
    lifecycle().finish_transitions();
    CallbackGate& gate = dispatcher().gate();
    if (gate.may_report_discovery()) directory_.observers().report();
    if constexpr (is_hosted) {
      if (!gate.may_report_discovery() || !peers().departed().empty()) gate.host().postpone_discovery();
    }
  }

  /// The peer's lease is cut short. It does not end at once, since its farewell may still be in a socket.
  void on_peer_ended([[maybe_unused]] const UniqueId& unique_id) RTPSKIT_HOST_OVERRIDE {
    if constexpr (is_hosted) {
      for (RemoteParticipant& peer : peers().alive()) {
        if (!has_unique_id(peer.prefix, unique_id)) continue;
        peer.lease = std::min<Duration>(peer.lease, std::chrono::milliseconds{50});
        peer.last_heard = dispatcher().recent_time();
        dispatcher().run_discovery_at(long_ago);
      }
    }
  }

  // Changes to this participant.

  void on_new_locators() override {
    if constexpr (enabled<Capability::address_changes>) {
      spdp_.on_new_locators();
      matcher_.set_self(transport_.locators().self);
      // If a new announcement does not fit, peers still follow the participant's.
      for (Endpoint& endpoint : dispatcher().endpoints()) (void)dispatcher().announce(endpoint);
      if constexpr (remembers) directory_.observers().tell(&DiscoveryObserver::note_own, own_data());
    }
  }

  void announce_departure() override {
    if constexpr (enabled<Capability::closing>) spdp_.announcer().announce_departure();
  }

  // Stalls of this participant, which only a host notices.

  void keep_alive([[maybe_unused]] Instant now) RTPSKIT_HOST_OVERRIDE {
    if constexpr (is_hosted) {
      spdp_.announcer().run(now);
      context_.protocols.run(now);
      confirm_peers();
    }
  }

  void on_own_lease_expired([[maybe_unused]] Instant now) RTPSKIT_HOST_OVERRIDE {
    if constexpr (is_hosted) {
      // The announcement goes first, or a peer that has forgotten us would drop the HEARTBEATs.
      spdp_.announcer().restart_rounds();
      spdp_.announcer().run(now);
      for (RemoteParticipant& peer : peers().alive()) peer.may_have_forgotten_us = peer.is_validated();
      has_unconfirmed_peers_ = true;
      for (Endpoint& endpoint : dispatcher().endpoints()) {
        endpoint.machine().confirm_matches(now);
        dispatcher().note_output(endpoint);
      }
      dispatcher().run_discovery_at(long_ago);
    }
  }

  /// A peer knows our writers again once it has acknowledged their announcements anew.
  void confirm_peers() {
    if (!std::exchange(has_unconfirmed_peers_, false)) return;
    for (RemoteParticipant& peer : peers().alive()) {
      peer.may_have_forgotten_us = peer.may_have_forgotten_us && !sedp_.publications.is_acknowledged_by(peer);
      if (peer.may_have_forgotten_us) has_unconfirmed_peers_ = true;
    }
  }

  /// SEDP has no timers but those of its endpoints.
  static constexpr bool has_protocol_timers =
      room.liveliness || HasTypeLookup<Config> || !std::same_as<FurtherProtocols, NoProtocol>;

  [[no_unique_address]] BucketsIn<Storage, room.participants> peer_buckets_;
  DiscoveryContext context_;
  Transport& transport_;
  [[no_unique_address]] IfEnabled<Capability::hosted, bool> has_unconfirmed_peers_ = false;
  Matcher<Directory> matcher_;
  Directory directory_;
  ParticipantDiscovery spdp_;
  EndpointDiscovery sedp_;
  [[no_unique_address]] WriterLiveliness wlp_;
  [[no_unique_address]] Types types_;
  [[no_unique_address]] FurtherProtocols further_;
  [[no_unique_address]] HostOnly<PathMtuDiscovery> path_mtu_;
};

}  // namespace rtpskit::detail
