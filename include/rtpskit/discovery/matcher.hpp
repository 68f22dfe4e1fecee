#pragma once

// Pairs local endpoints with the remote ones that SEDP finds, and with each other (RTPS 2.3 §8.4.4).
//
// A writer and a reader are related if they share a topic and a partition. Related endpoints are matched if
// their types and QoS are compatible, and are otherwise reported as a mismatch. A pair whose types
// must first be fetched waits for that. The endpoints of one participant match through the same code, and
// talk through the transport's own address.

#include <rtpskit/discovery/announcement_transcoder.hpp>
#include <rtpskit/discovery/deferred_report.hpp>
#include <rtpskit/discovery/directory.hpp>
#include <rtpskit/discovery/type_verdicts.hpp>
#include <rtpskit/qos/text.hpp>

namespace rtpskit::detail {

template <EndpointDirectory Directory>
class Matcher {
 public:
  /// `self` is where the participant reaches itself, and `multicast` where it can multicast user data.
  Matcher(DiscoveryContext& context, Directory& directory, const Locator& self, const Locator& multicast)
      : context_{context},
        directory_{directory},
        types_{context, directory},
        local_{self},
        multicast_{multicast} {}

  Directory& directory() const { return directory_; }

  void set_self([[maybe_unused]] const Locator& self) {
    if constexpr (has_local_matches) local_->self = self;
  }

  // Local endpoints.

  /// Without `Capability::local_matches`, whether the participant has an endpoint that this one would match.
  /// The two would never hear of each other, so this one must be refused.
  bool needs_local_match(const Endpoint& endpoint) const {
    return !has_local_matches && dispatcher().endpoints().find_if([&](const Endpoint& other) {
      return could_pair_locally(endpoint, other) && compare(other, endpoint.description()).is_match();
    }) != nullptr;
  }

  /// Matches at once, so that the very next write reaches the readers. Mismatches wait for `run_tasks`, since
  /// the user has had no chance to set a callback.
  void add_local(Endpoint& endpoint) {
    directory_.add_local(endpoint);
    match_with_known(endpoint);
    if constexpr (Directory::remembers)
      directory_.observers().tell(&DiscoveryObserver::note_endpoint, endpoint.description());
    DiscoveryTasks& tasks = endpoint.discovery_tasks();
    if (std::exchange(tasks.is_announced, true)) return;
    tasks.needs_mismatch_check = true;
    dispatcher().matches().queue_for_discovery(endpoint);
  }

  void remove_local(Endpoint& endpoint) {
    directory_.remove_local(endpoint);
    directory_.observers().tell(&DiscoveryObserver::note_gone, endpoint.guid(), std::nullopt);
    const DiscoveryTasks& tasks = endpoint.discovery_tasks();
    if (!Directory::remembers && (tasks.was_refused || tasks.needs_rematch)) {
      // The announcements for which it had no room can be acknowledged at last.
      needs_replay_ = true;
      dispatcher().run_discovery_at(long_ago);
    }
    if constexpr (has_local_matches) unmatch_locally(endpoint);
  }

  /// Ends the matches of local readers with local writers that are gone. Returns when to call again.
  Instant remove_orphans([[maybe_unused]] Instant now) {
    if constexpr (has_local_matches && enabled<Capability::closing>) {
      if (local_->orphans_until > now) return local_->orphans_until;
      dispatcher().router().for_each([&](Proxy& proxy) {
        if (proxy.is_orphaned) dispatcher().unmatch(proxy);
      });
      local_->orphans_until = never;
    }
    return never;
  }

  /// Reports the mismatches of new local endpoints, and tries refused matches again. True if peers have to
  /// repeat their announcements for that, because the directory lacks some.
  bool run_tasks() {
    while (Endpoint* local = dispatcher().matches().next_for_discovery()) {
      DiscoveryTasks& tasks = local->discovery_tasks();
      if ((tasks.needs_rematch || tasks.needs_mismatch_check) && !directory_.is_complete())
        needs_replay_ = true;
      if (is_hosted && std::exchange(tasks.needs_announcement, false)) (void)dispatcher().announce(*local);
      if (std::exchange(tasks.needs_rematch, false)) match_with_known(*local);
      if (std::exchange(tasks.needs_mismatch_check, false)) report_mismatches_of(*local);
    }
    if constexpr (checks_types) {
      for (const UnsettledPair& unsettled : types_->take_due()) revisit(unsettled);
    }
    const bool has_regained_room = directory_.has_regained_room();
    return std::exchange(needs_replay_, false) || has_regained_room;
  }

  template <class Visit>
  void for_each_writer_in(const Guid& group, Visit visit) const {
    if (group.prefix != dispatcher().self().prefix) return directory_.for_each_writer_in(group, visit);
    for (const Endpoint& local : dispatcher().endpoints()) {
      if (is_writer(local.guid().entity) && local.description().group == group.entity)
        visit(local.guid().entity);
    }
  }

  // Remote endpoints.

  /// Whether some local endpoint is related to that one.
  bool is_needed(const EndpointData& remote) const {
    bool any = false;
    directory_.for_each_local_on(remote.topic_name, [&](const Endpoint& local) {
      any = could_pair(local, remote.guid) && compare(local, remote).related;
      return !any;
    });
    return any;
  }

  RemoteEndpoint remote_end(const RemoteParticipant& peer, const EndpointData& data,
                            const Locator* locator) const {
    RemoteEndpoint end = end_of(peer, data, locator);
    if constexpr (enabled<Capability::multicast>) {
      end.multicast = inherits_locators(data) ? bool{peer.listens_to_multicast}
                                              : data.multicast_locators.contains(*multicast_);
    }
    return end;
  }

  /// Takes a new or changed announcement, and its `remote_end`. False if a match found no room. It may run
  /// the user's code.
  bool update_remote(const EndpointData& remote, const RemoteEndpoint& end, bool is_repeat) {
    // All matches come before any callback, since proxies may still point to an earlier locator.
    bool any_mismatch = false;
    bool any_refused = false;
    directory_.for_each_local_on(remote.topic_name, [&](Endpoint& local) {
      const Pairing outcome = pair(local, remote, end);
      if (outcome == Pairing::incompatible && only_counts_mismatches) local.count_mismatch();
      any_mismatch = any_mismatch || outcome == Pairing::incompatible;
      any_refused = any_refused || outcome == Pairing::no_room;
      return true;
    });
    if (only_counts_mismatches || !any_mismatch || is_repeat) return !any_refused;
    directory_.for_each_local_on(remote.topic_name, [&](Endpoint& local) {
      // An endpoint whose check is still to come finds this announcement then, if it was remembered.
      if (!local.discovery_tasks().needs_mismatch_check || !directory_.is_complete())
        report_mismatch(local, remote);
      return true;
    });
    return !any_refused;
  }

  /// Takes each HEARTBEAT of a user's writer.
  void acknowledge_if_refused(const Guid& writer, const wire::Heartbeat& heartbeat) {
    types_->acknowledge_if_refused(writer, heartbeat);
  }

 private:
  static constexpr bool has_local_matches = enabled<Capability::local_matches>;
  static constexpr bool checks_types = is_hosted && Directory::remembers;
  /// Without callbacks or a directory that remembers, a mismatch is counted when it is found, and never
  /// reported.
  static constexpr bool only_counts_mismatches =
      !enabled<Capability::status_callbacks> && !Directory::remembers;
  /// What a writer sent last is still on its way through the transport to the participant's own readers.
  static constexpr Duration orphan_grace = std::chrono::milliseconds{10};

  struct LocalMatches {
    Locator self;
    Instant orphans_until = never;
  };

  struct Verdict {
    bool related = false;
    /// The policies in which related endpoints are incompatible.
    PolicySet conflicts = 0;

    bool is_match() const { return related && conflicts == 0; }
  };

  enum class Pairing : std::uint8_t { done, incompatible, no_room };

  Dispatcher& dispatcher() const { return context_.dispatcher; }

  Endpoint* find_local(const Guid& guid) const {
    return dispatcher().endpoints().find_if([&](const Endpoint& one) { return one.guid() == guid; });
  }

  static RemoteEndpoint end_of(const Peer& peer, const EndpointData& data, const Locator* locator) {
    return {&peer,
            locator,
            data.guid.entity,
            data.qos.reliability == ReliabilityKind::reliable,
            data.qos.durability != DurabilityKind::volatile_,
            data.expects_inline_qos,
            data.qos.coherent_access};
  }

  static bool could_pair(const Endpoint& local, const Guid& other) {
    return !is_builtin(local.guid().entity) && !is_builtin(other.entity) &&
           is_writer(local.guid().entity) != is_writer(other.entity);
  }

  static bool could_pair_locally(const Endpoint& one, const Endpoint& other) {
    return could_pair(one, other.guid()) && !one.ignores_own_participant() &&
           !other.ignores_own_participant();
  }

  Verdict compare(const EndpointData& local, const EndpointData& other) const {
    const bool writes = is_writer(local.guid.entity);
    const EndpointData& writer = writes ? local : other;
    const EndpointData& reader = writes ? other : local;
    if (!are_related(writer, reader)) return {};
    PolicySet conflicts = incompatible_policies(writer, reader);
    constexpr PolicySet representation = bit_of(QosPolicyId::data_representation);
    if ((conflicts & representation) != 0 && writes && falls_back(writer, reader))
      conflicts ^= representation;
    return {true, conflicts};
  }

  /// Out of line, so that the description leaves the stack before the match is made.
  [[gnu::noinline]] Verdict compare(const Endpoint& local, const EndpointData& other) const {
    return compare(local.description(), other);
  }

  /// A writer falls back to XCDR1 only where an `AnnouncementTranscoder` tells the reader so.
  bool falls_back([[maybe_unused]] const EndpointData& local,
                  [[maybe_unused]] const EndpointData& reader) const {
    if constexpr (transcodes_announcements<Directory>) {
      const RemoteParticipant* peer = context_.peers.find(reader.guid.prefix);
      return peer != nullptr && falls_back_for(local, reader, *peer->quirks) &&
             !AnnouncementTranscoder::needs_xcdr2(directory_, *peer, local);
    }
    return false;
  }

  /// Makes or ends the match, as the descriptions say.
  Pairing pair(Endpoint& local, const EndpointData& other, const RemoteEndpoint& end) {
    if (!could_pair(local, other.guid)) return Pairing::done;
    Verdict verdict = compare(local, other);
    if constexpr (checks_types) {
      const TypeVerdict types =
          verdict.related ? types_->decide(local, other, verdict.is_match()) : TypeVerdict{};
      // A match that exists goes on while a type is fetched again.
      if (types.state == TypeVerdict::State::pending &&
          dispatcher().router().find(local, other.guid) == nullptr) {
        if (verdict.is_match()) local.note_postponed(end);
        return Pairing::done;
      }
      if (types.conflict != nullptr) local.note_refused(other.guid);
      verdict.conflicts |= types.conflicts();
    }
    const bool should_match = verdict.is_match();
    if (should_match && end.locator != nullptr)
      return dispatcher().match(local, end, &other) ? Pairing::done : Pairing::no_room;
    if (Proxy* proxy = dispatcher().router().find(local, other.guid)) dispatcher().unmatch(*proxy);
    if (!should_match) return verdict.related ? Pairing::incompatible : Pairing::done;
    directory_.note_lack_of_room();
    return Pairing::no_room;
  }

  /// Pairs two endpoints again that have waited for a type, if both are still there.
  void revisit(const UnsettledPair& unsettled) {
    if (directory_.find_remote(unsettled.remote) == nullptr) {
      if (Endpoint* local = find_local(unsettled.local)) local->note_refused(unsettled.remote);
    }
    directory_.with_remote(unsettled.remote, [&](const RemoteParticipant& peer, const EndpointData& data,
                                                 const Locator& locator) {
      directory_.for_each_local_on(data.topic_name, [&](Endpoint& local) {
        if (local.guid() != unsettled.local) return true;
        const RemoteEndpoint end = remote_end(peer, data, &locator);
        if (pair(local, data, end) == Pairing::incompatible && !local.discovery_tasks().needs_mismatch_check)
          report_mismatch(local, data);
        return false;
      });
    });
  }

  void match_with_known(Endpoint& endpoint) {
    directory_.for_each_remote_on(
        endpoint, [&](const RemoteParticipant& peer, const EndpointData& data, const Locator& locator) {
          pair(endpoint, data, remote_end(peer, data, &locator));
          return true;
        });
    if constexpr (has_local_matches) {
      directory_.for_each_local_on(endpoint, [&](Endpoint& other) {
        if (!could_pair_locally(endpoint, other)) return true;
        pair_locally(endpoint, other);
        pair_locally(other, endpoint);
        return true;
      });
    }
  }

  void pair_locally(Endpoint& endpoint, const Endpoint& other) {
    const EndpointData data = other.description();
    pair(endpoint, data, end_of(dispatcher().self(), data, &local_->self));
  }

  void unmatch_locally(const Endpoint& endpoint) {
    if (!is_writer(endpoint.guid().entity)) return dispatcher().unmatch_all(endpoint.guid());
    dispatcher().router().for_each_of(endpoint.guid(), [&](Proxy& proxy) {
      proxy.is_orphaned = true;
      local_->orphans_until = after(dispatcher().now(), orphan_grace);
      dispatcher().run_discovery_at(local_->orphans_until);
    });
  }

  // Mismatches. Each of these may run the user's code, which may destroy any endpoint.

  void report_mismatches_of([[maybe_unused]] Endpoint& endpoint) {
    if constexpr (Directory::remembers || has_local_matches) {
      const Dispatcher::Watch own{dispatcher(), &endpoint};
      directory_.for_each_remote_on(
          endpoint, [&](const Peer& /*peer*/, const EndpointData& data, const Locator& /*locator*/) {
            report_mismatch(endpoint, data);
            return own.endpoint != nullptr;
          });
      if (has_local_matches && own.endpoint != nullptr) report_local_mismatches(own);
    }
  }

  void report_local_mismatches(const Dispatcher::Watch& own) {
    directory_.for_each_local_on(*own.endpoint, [&](Endpoint& other) {
      // Each pair is reported once, by whichever is checked last.
      if (other.discovery_tasks().needs_mismatch_check || !could_pair_locally(*own.endpoint, other))
        return true;
      const Dispatcher::Watch watch{dispatcher(), &other};
      report_mismatch(*own.endpoint, other);
      if (own.endpoint != nullptr && watch.endpoint != nullptr) report_mismatch(other, *own.endpoint);
      return own.endpoint != nullptr;
    });
  }

  void report_mismatch(Endpoint& local, const Endpoint& other) {
    report_mismatch(local, other.description());
  }

  void report_mismatch(Endpoint& local, const EndpointData& other) {
    if (!could_pair(local, other.guid)) return;
    const EndpointData own = local.description();
    const Verdict verdict = compare(own, other);
    if constexpr (checks_types) {
      // A pair that waits for a type is reported when it is revisited.
      if (!verdict.related || types_->is_unsettled(own.guid, other.guid)) return;
      const TypeVerdict types = types_->check(own, other);
      report_conflicts(local, own, other, verdict.conflicts | types.conflicts(), types.conflict.get());
    } else {
      report_conflicts(local, own, other, verdict.conflicts, nullptr);
    }
  }

  RTPSKIT_INLINE void report_conflicts(Endpoint& local, const EndpointData& own, const EndpointData& other,
                                       PolicySet conflicts, const TypeConflict* types) {
    if (conflicts == 0) return;
    const Mismatch mismatch = mismatch_of(first_of(conflicts), own, other, types);
    const std::uint32_t count = local.count_mismatch();
    local.log_count(LogLevel::warning, count - 1, count,
                    [&] { return "mismatch(es), the latest on " + to_string(mismatch); });
    if (dispatcher().gate().may_report_discovery()) return local.mismatch_listener()(mismatch);
    if constexpr (is_hosted) {
      if (local.mismatch_listener()) defer_mismatch(local.guid(), mismatch.policy, other, types);
    }
  }

  static Mismatch mismatch_of(QosPolicyId policy, const EndpointData& own, const EndpointData& other,
                              const TypeConflict* types) {
    const bool writes = is_writer(own.guid.entity);
    return {policy, writes ? own : other, writes ? other : own, types};
  }

  /// The local endpoint may be gone by the next poll.
  void defer_mismatch(const Guid& guid, QosPolicyId policy, const EndpointData& remote,
                      const TypeConflict* types) {
    const auto kept = types != nullptr ? std::make_shared<TypeConflict>(*types) : nullptr;
    defer_report(dispatcher().gate().host(), remote, [this, guid, policy, kept](const EndpointData& other) {
      if (Endpoint* local = find_local(guid))
        local->mismatch_listener()(mismatch_of(policy, local->description(), other, kept.get()));
    });
  }

  DiscoveryContext& context_;
  Directory& directory_;
  [[no_unique_address]] OnlyIf<checks_types, TypeVerdicts> types_;
  bool needs_replay_ = false;
  [[no_unique_address]] OnlyWith<Capability::local_matches, LocalMatches> local_;
  [[no_unique_address]] OnlyWith<Capability::multicast, Locator> multicast_;
};

}  // namespace rtpskit::detail
