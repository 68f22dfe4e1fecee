#pragma once

#include <rtpskit/discovery/sedp.hpp>
#include <rtpskit/discovery/spdp.hpp>
#include <rtpskit/discovery/turns.hpp>
#include <rtpskit/discovery/wlp.hpp>

namespace rtpskit::detail {

/// SPDP and SEDP together: who is there, and what happens when they come and go.
template <class Transport, class Config>
class SimpleDiscovery final : public Discovery {
  using Storage = typename Config::template Storage<Capacity{}>;

  static constexpr ParticipantCapacity room = Config::capacity;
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

 public:
  static constexpr bool remembers = !Storage::is_fixed;

  using ParticipantDiscovery = Spdp<Transport, Config, SimpleDiscovery>;
  using EndpointDiscovery = Sedp<Transport, Config>;
  using WriterLiveliness = std::conditional_t<Config::capacity.liveliness, Wlp<Transport, Config>, NoWlp>;

  SimpleDiscovery(ParticipantBase<Transport>& participant, const ParticipantOptions& options)
      : dispatcher_{participant.dispatcher()},
        limits_{options.limits},
        peers_{{participants_, participant_buckets_, details_, farewells_, endpoint_locators_}},
        matcher_{dispatcher_,
                 peers_,
                 limits_,
                 known_endpoints_,
                 endpoint_buckets_,
                 participant.transport().locators().self,
                 participant.user_multicast()},
        spdp_{participant, peers_, counters_, limits_, *this},
        publications_{publications_topic, participant, peers_, matcher_, counters_, on_endpoint, options},
        subscriptions_{subscriptions_topic, participant, peers_, matcher_, counters_, on_endpoint, options},
        wlp_{participant, options} {}

  Result<> start(const ParticipantOptions& options) {
    if (limits_.amplification == 0 || limits_.participants == 0 || limits_.lease <= Duration::zero())
      return Error::invalid_limits;
    if (publications_.error() != Error::none) return publications_.error();
    const Result<> started = spdp_.start(options);
    if (started) dispatcher_.set_discovery(*this);
    return started;
  }

  const PeerTable& peers() const { return peers_; }
  /// Borrowed until the next poll.
  ParticipantData own_data() const { return spdp_.own_data(); }
  void add(DiscoveryObserver& observer) { matcher_.observers().add(observer); }

  /// Whether that endpoint is of a known peer, and has no locator in range.
  bool is_unreachable(const EndpointData& endpoint) {
    const RemoteParticipant* peer = peers_.find(endpoint.guid.prefix);
    return peer != nullptr && !publications_.locator_of(*peer, endpoint);
  }

  DiscoveryCounters counters() const {
    DiscoveryCounters all = counters_;
    all.rejected_announcements += spdp_.rejected() + publications_.rejected() + subscriptions_.rejected();
    all.unanswering_participants = static_cast<std::uint32_t>(peers_.alive().count_if(
        [](const RemoteParticipant& peer) { return peer.is_reachable() && !peer.has_answered; }));
    return all;
  }

  Callback<const ParticipantData&> on_discovered;
  Callback<const ParticipantData&> on_out_of_range;
  Callback<const RemoteParticipant&> on_lost;
  EndpointCallbacks on_endpoint;

 private:
  friend ParticipantDiscovery;
  friend Announcer<Transport, Config, SimpleDiscovery>;

  /// One that has answered keeps its slot this long after its last message, to make its endpoints known.
  static constexpr Duration idle_after = std::chrono::seconds{1};
  /// A match keeps it for the default lease (RTPS 2.3 §9.6.2.2), whatever lease it has claimed.
  static constexpr Duration dead_after = std::chrono::seconds{100};

  EndpointDiscovery& sedp_for(const Endpoint& endpoint) {
    return is_writer(endpoint.guid().entity) ? publications_ : subscriptions_;
  }

  Result<> add(Endpoint& endpoint) override {
    const Result<> announced = sedp_for(endpoint).announce(endpoint);
    if (announced) matcher_.add_local(endpoint);
    return announced;
  }

  void remove(Endpoint& endpoint) override {
    matcher_.remove_local(endpoint);
    sedp_for(endpoint).withdraw(endpoint);
  }

  void heard(bool answers) override { spdp_.heard(answers); }
  void heard_acknack(const wire::AckNack& acknack) override {
    if (acknack.missing.base().value == 0) check_for_reboot(dispatcher_.arrival().state.source_prefix);
    // Any other was drawn by a HEARTBEAT of ours, so its sender hears us.
    if (acknack.is_preemptive()) return;
    if constexpr (is_hosted) {
      if (*has_unconfirmed_peers_) dispatcher_.run_discovery_at(long_ago);
    }
    if constexpr (remembers) {
      if (RemoteParticipant* peer = peers_.find(dispatcher_.arrival().state.source_prefix))
        spdp_.note_proof(*peer);
    }
  }

  /// That participant has just found us, which it had done before if it has answered our SEDP writers.
  void check_for_reboot(const GuidPrefix& participant) {
    const RemoteParticipant* peer = peers_.find(participant);
    if (peer != nullptr && peer->quirks->has_fixed_guid && dispatcher_.may_discover() &&
        publications_.is_established_with(*peer) && subscriptions_.is_established_with(*peer))
      on_restart(participant);
  }

  /// Whatever is sent to an earlier life at the same locator would reach this one too.
  void remove_earlier_life_of(const RemoteParticipant& peer) {
    RemoteParticipant* earlier = peers_.alive().find_if([&](const RemoteParticipant& other) {
      return &other != &peer && other.quirks == peer.quirks && other.metatraffic == peer.metatraffic;
    });
    if (earlier == nullptr) return;
    // A late datagram of the earlier life must not displace the present one in turn.
    peers_.note_farewell(earlier->prefix, dispatcher_.recent_time());
    on_left(*earlier, LossReason::restarted);
  }

  /// It stays known, since its next announcement may be far off.
  void on_restart(const GuidPrefix& participant) override {
    RemoteParticipant& peer = *peers_.find(participant);
    matcher_.remove_all_of(peer, false);
    peer.revision = {};
    peer.has_restarted = has_restarted_peers_ = true;
    dispatcher_.run_discovery_at(long_ago);
  }

  /// Only once their old proxies are released, since fixed storage has no room for both.
  void connect_restarted_peers() {
    for (RemoteParticipant& peer : peers_.alive()) {
      if (std::exchange(peer.has_restarted, false)) on_answered(peer);
    }
  }

  void on_new_locators() override {
    matcher_.set_self(spdp_.announce_new_locators());
    // If a new announcement does not fit, peers still follow the participant's.
    for (Endpoint& endpoint : dispatcher_.endpoints()) (void)dispatcher_.announce(endpoint);
    if constexpr (remembers) matcher_.observers().tell(&DiscoveryObserver::note_own, own_data());
  }
  void say_farewell() override { spdp_.say_farewell(); }

  void for_each_writer_in(const Guid& group, void (*visit)(void*, EntityId), void* context) override {
    matcher_.for_each_writer_in(group, [&](EntityId writer) { visit(context, writer); });
  }

  Instant run(Instant now) override {
    const Instant deadline =
        std::min({spdp_.run(now), wlp_.run(now), matcher_.remove_orphans(now), take_turns(now)});
    if constexpr (is_hosted) confirm_peers();
    if (dispatcher_.may_discover() && matcher_.review()) {
      publications_.rewind();
      subscriptions_.rewind();
    }
    // Endpoints hear first, and only then is nothing left that points to a peer.
    dispatcher_.report();
    if (dispatcher_.may_discover() && std::exchange(has_restarted_peers_, false)) connect_restarted_peers();
    while (RemoteParticipant* peer = may_report_loss() ? peers_.departed().front() : nullptr)
      report_lost(*peer);
    if (dispatcher_.may_report_discovery()) matcher_.observers().report();
    if constexpr (is_hosted) {
      if (!dispatcher_.may_report_discovery() || !peers_.departed().empty())
        dispatcher_.postpone_discovery_reports();
    }
    return deadline;
  }

  bool may_report_loss() const {
    return !dispatcher_.has_departed_proxies() && (dispatcher_.may_report_discovery() || !on_lost);
  }

  void keep_alive([[maybe_unused]] Instant now) override {
    if constexpr (is_hosted) {
      spdp_.announce(now);
      wlp_.run(now);
      confirm_peers();
    }
  }

  void on_own_lease_expired([[maybe_unused]] Instant now) override {
    if constexpr (is_hosted) {
      // The announcement goes first, or a peer that has forgotten us would drop the HEARTBEATs.
      spdp_.announce_anew();
      spdp_.announce(now);
      for (RemoteParticipant& peer : peers_.alive()) peer.may_have_forgotten_us = peer.has_answered;
      *has_unconfirmed_peers_ = true;
      for (Endpoint& endpoint : dispatcher_.endpoints()) dispatcher_.confirm_matches(endpoint, now);
      dispatcher_.run_discovery_at(long_ago);
    }
  }

  /// A peer knows our writers again once it has acknowledged their announcements anew.
  void confirm_peers() {
    if (!std::exchange(*has_unconfirmed_peers_, false)) return;
    for (RemoteParticipant& peer : peers_.alive()) {
      peer.may_have_forgotten_us = peer.may_have_forgotten_us && !publications_.is_acknowledged_by(peer);
      *has_unconfirmed_peers_ = *has_unconfirmed_peers_ || peer.may_have_forgotten_us;
    }
  }

  RemoteParticipant* admit(const GuidPrefix& prefix) {
    if (Storage::is_fixed && turns_.must_wait(prefix)) return nullptr;
    RemoteParticipant* peer = Storage::is_fixed || make_room() ? peers_.add(prefix) : nullptr;
    if (peer != nullptr) dispatcher_.note_discovery_progress();
    if (peer == nullptr) {
      log_count(LogLevel::warning, ++counters_.refused_participants, [] {
        return "announcement(s) of participants refused for lack of room: raise the limit or capacity of "
               "participants";
      });
    }
    if (Storage::is_fixed && peer == nullptr) dispatcher_.run_discovery_at(turns_.note_refusal());
    return peer;
  }

  bool make_room() {
    if (peers_.size() < limits_.participants) return true;
    RemoteParticipant* dispensable = peers_.find_dispensable([this](const RemoteParticipant& peer) {
      const Duration silence = dispatcher_.recent_time() - peer.last_heard;
      return silence >= dead_after || (silence >= idle_after && !matcher_.has_match_with(peer));
    });
    if (dispensable != nullptr) on_left(*dispensable, LossReason::displaced);
    return dispensable != nullptr;
  }

  Instant take_turns([[maybe_unused]] Instant now) {
    if constexpr (Storage::is_fixed) {
      const auto standing = [this](const RemoteParticipant& peer) {
        if (matcher_.has_match_with(peer)) return Turns::Standing::partner;
        return (peer.has_answered || !peer.is_reachable()) && publications_.is_level_with(peer) &&
                       subscriptions_.is_level_with(peer)
                   ? Turns::Standing::stranger
                   : Turns::Standing::unknown;
      };
      return turns_.run(peers_, now, standing,
                        [this](RemoteParticipant& peer) { on_left(peer, LossReason::displaced); });
    }
    return never;
  }

  void on_changed(const RemoteParticipant& peer) {
    matcher_.observers().tell(&DiscoveryObserver::note_participant, peer);
  }

  void on_reachable(const ParticipantData& info) {
    // If its loss is still to be reported, that comes first.
    if (is_hosted && find_departed(info.guid.prefix) != nullptr) return;
    report_discovery(dispatcher_, on_discovered, info);
  }

  const RemoteParticipant* find_departed(const GuidPrefix& prefix) const {
    return peers_.departed().find_if(
        [&](const RemoteParticipant& peer) { return peer.prefix == prefix && peer.is_reachable(); });
  }

  /// For a participant that was found again before its loss was reported.
  void report_return(const GuidPrefix& prefix) {
    const RemoteParticipant* successor = find_departed(prefix);
    if (successor == nullptr) successor = peers_.find(prefix);
    if (successor != nullptr && successor->is_reachable() && on_discovered)
      report_discovery(dispatcher_, on_discovered, successor->data());
  }

  void on_unreachable(const ParticipantData& info) {
    log_count(LogLevel::warning, ++counters_.unreachable_participants, [&] {
      return "participant(s) heard with no locator in range, the latest " + to_string(info.guid.prefix) +
             " (see: rtpskit-spy ls)";
    });
    report_discovery(dispatcher_, on_out_of_range, info);
  }

  void probe(const RemoteParticipant& peer, const Locator& at) {
    publications_.probe(peer, at);
    subscriptions_.probe(peer, at);
  }

  void offer_endpoints(const RemoteParticipant& peer) {
    for (EndpointDiscovery* topic : {&publications_, &subscriptions_}) {
      if (topic->has_announced()) topic->probe(peer, peer.metatraffic);
    }
  }

  bool has_match_with(const RemoteParticipant& peer) const { return matcher_.has_match_with(peer); }

  void on_answered(RemoteParticipant& peer) {
    if (peer.quirks->ignores_info_dst) remove_earlier_life_of(peer);
    peer.has_answered = true;
    on_changed(peer);
    publications_.connect(peer);
    subscriptions_.connect(peer);
    wlp_.connect(peer);
  }

  void on_left(RemoteParticipant& peer, LossReason reason) {
    if (reason == LossReason::displaced) ++counters_.displaced_participants;
    matcher_.observers().tell(&DiscoveryObserver::note_gone, Guid{peer.prefix, EntityId::participant},
                              reason);
    if (peer.has_answered)
      matcher_.remove_all_of(peer,
                             reason == LossReason::lease_expired || reason == LossReason::stopped_answering);
    peers_.depart(peer, reason);
    dispatcher_.run_discovery_at(long_ago);
  }

  void report_lost(RemoteParticipant& peer) {
    if constexpr (is_hosted) {
      const GuidPrefix prefix = peer.prefix;
      const bool was_reported = peer.is_reachable();
      dispatcher_.call_guarded([&] { report_and_free(peer); });
      if (was_reported) dispatcher_.call_guarded([&] { report_return(prefix); });
      return dispatcher_.check_time_slice();
    }
    report_and_free(peer);
  }

  void report_and_free(RemoteParticipant& peer) {
    // The user data lasts through the call, and the peer goes even if that throws.
    const struct Guard {
      ~Guard() { table.free(reported); }
      PeerTable& table;
      RemoteParticipant& reported;
    } guard{peers_, peer};
    if (peer.is_reachable()) on_lost(peer);
  }

  Dispatcher& dispatcher_;
  DiscoveryLimits limits_;
  PoolIn<Storage, RemoteParticipant, Config::capacity.participants> participants_;
  BucketsIn<Storage, Config::capacity.participants> participant_buckets_;
  PoolIn<Storage, StoredAnnouncement, 0> details_;
  PoolIn<Storage, KnownEndpoint, 0> known_endpoints_;
  BucketsIn<Storage, 0> endpoint_buckets_;
  FixedSlots<Farewell, Storage::is_fixed ? 2 : 32> farewells_;
  std::array<EndpointLocator, Storage::is_fixed ? room.endpoint_locators : 0> endpoint_locators_{};
  DiscoveryCounters counters_;
  Turns turns_;
  bool has_restarted_peers_ = false;
  [[no_unique_address]] HostOnly<bool> has_unconfirmed_peers_;
  PeerTable peers_;
  MatcherFor<Config> matcher_;
  ParticipantDiscovery spdp_;
  EndpointDiscovery publications_;
  EndpointDiscovery subscriptions_;
  [[no_unique_address]] WriterLiveliness wlp_;
};

}  // namespace rtpskit::detail
