#pragma once

// The writers' side of group ordering and coherent sets (RTPS 2.3 §8.7.5, §8.7.6).
//
// Each change of each writer takes the publisher's next group sequence number, and carries it in its inline
// QoS. HEARTBEATs and GAPs say which group numbers a writer does not have, so that readers can merge the
// writers' streams. A coherent set ends with an End Coherent Set DATA, which has no payload. The code calls
// that a marker.

#include <rtpskit/features/group.hpp>

namespace rtpskit {

/// A group of writers that number their changes together, and can write coherent sets (RTPS 2.3 §8.7.5,
/// §8.7.6). It is also the feature by which a writer joins it.
class Publisher : public detail::Group {
  friend class detail::Group;

  class Member : public detail::Link<>, detail::WriterPart, detail::WriterHooks, detail::GroupMember {
   public:
    using PerChange = detail::GroupInfo;

    template <class AnyHost>
    Member(AnyHost host, const WriterOptions& options, Publisher& publisher,
           std::optional<Publisher>& group_storage, detail::Pool& marker_pool, std::size_t spare_markers)
        : host_{host},
          membership_{publisher, group_storage},
          infos_{host.cache()},
          period_{options.timing.heartbeat_period},
          spare_markers_{spare_markers},
          problem_{publisher.check_member(host)} {
      publisher.add_member(membership_);
      host.cache().keep_markers_in(marker_pool, markers_);
      host.add(*this);
      host.machine().sender().add(static_cast<detail::WriterHooks&>(*this));
      host.machine().sender().add(static_cast<detail::GroupMember&>(*this));
    }

    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;

    /// Writes the marker that ends the open set. Every writer ends a set of the whole group, even one to
    /// which it added nothing.
    Result<> end_set() {
      if (has_ended_set_ || (first_in_set_.value == 0 && !owner().is_group_set_open())) return {};
      const Result<> written = make_room_for_marker() ? host_.write_marker() : Error::history_full;
      has_ended_set_ = bool{written};
      return written;
    }

    void leave_set() {
      first_in_set_ = {};
      has_ended_set_ = false;
    }

    const detail::WriterHost& host() const { return host_; }

   protected:
    ~Member() {
      while (markers_.changes.count > 0) host_.cache().remove(*markers_.changes.oldest);
      unlink();
      owner().update_digest();
    }

   private:
    Publisher& owner() const { return *membership_.group; }

    Error problem(std::string_view& /*subject*/) const final { return problem_; }
    void describe(EndpointData& data) const final { owner().describe(data); }

    void on_open() final {
      owner().members_.push_back(*this);
      owner().update_digest();
    }

    bool is_delivered(const detail::CacheChange& marker) const {
      return marker.sequence_number <= host_.machine().delivered_through();
    }

    /// Whether a marker is delivered, and the history has no sample of its set left.
    bool is_stale(const detail::CacheChange& marker) const {
      const SequenceNumber first = infos_[marker].coherent_set;
      return first.value != 0 && host_.cache().find_from(first) == &marker && is_delivered(marker);
    }

    /// Removes stale markers, and returns whether another fits. Each call examines three, round-robin, and so
    /// removes them faster than they are added.
    bool make_room_for_marker() {
      detail::WriterCache& cache = host_.cache();
      cache.release_through(host_.machine().delivered_through());
      const auto is_full = [&] { return markers_.changes.count >= cache.size() + spare_markers_; };
      for (std::uint32_t left = is_full() ? markers_.changes.count
                                          : std::min(markers_.changes.count, std::uint32_t{3});
           left > 0; --left) {
        detail::CacheChange* marker = cache.find(next_examined_);
        if (marker == nullptr) marker = markers_.changes.oldest;
        next_examined_ = marker->next_of_instance != nullptr ? marker->next_of_instance->sequence_number
                                                             : SequenceNumber{};
        if (is_stale(*marker)) cache.remove(*marker);
      }
      const bool keeps_all = is_full() && host_.endpoint().description().qos.history == HistoryKind::keep_all;
      while (is_full() && (!keeps_all || is_delivered(*markers_.changes.oldest)))
        cache.remove(*markers_.changes.oldest);
      return !is_full();
    }

    Error check_write(ChangeKind /*kind*/, const KeyHash& /*instance*/, const void* /*sample*/) final {
      return owner().end_number_.value != 0 || owner().has_abandoned_set_ ? Error::coherent_set_unfinished
                                                                          : Error::none;
    }

    void on_write(detail::CacheChange& change, const void* /*sample*/, Instant /*now*/) final {
      detail::GroupInfo& info = infos_.emplace(change);
      info.group_sequence_number = last_ = change.is_marker() ? owner().end_number_ : owner().next_number();
      if (owner().depth_ == 0) return;
      if (!change.is_marker() && first_in_set_.value == 0) first_in_set_ = change.sequence_number;
      info.coherent_set = first_in_set_;
      if (owner().is_group_set_open()) info.group_coherent_set = owner().first_in_set_;
      info.writer_set = owner().digest_;
    }

    /// Other vendors log an error for a DATA without a payload, so markers go only to readers that want sets.
    bool is_relevant(const detail::Proxy& reader, const detail::CacheChange& change) final {
      return !change.is_marker() || reader.wants_coherent_sets || reader.peer->quirks->accepts_set_markers;
    }

    void add_inline_qos(const detail::CacheChange& change, detail::wire::ParameterListWriter& list) final {
      using Id = detail::wire::ParameterId;
      const detail::GroupInfo& info = infos_[change];
      const bool in_group_set = info.group_coherent_set.value != 0;
      list.add(Id::group_sequence_number).sequence_number(info.group_sequence_number);
      if (in_group_set) list.add(Id::group_coherent_set).sequence_number(info.group_coherent_set);
      if (change.is_marker() && in_group_set) list.add(Id::writer_group_info).digest(info.writer_set);
      if (change.is_marker() && !in_group_set) {
        constexpr SequenceNumber unknown{0xffffffff00000000};
        list.add(Id::coherent_set).sequence_number(unknown);
      } else if (info.coherent_set.value != 0) {
        list.add(Id::coherent_set).sequence_number(info.coherent_set);
      }
    }

    /// Returns the highest group sequence number that comes before all of this writer's changes from `number`
    /// on.
    SequenceNumber group_number_before(SequenceNumber number) const {
      const detail::CacheChange* change = host_.cache().find_from(number);
      return change != nullptr ? infos_[*change].group_sequence_number - 1 : owner().finished_through();
    }

    void add_group_info(detail::wire::Heartbeat& heartbeat) final {
      const detail::CacheChange* first = host_.cache().find_from(heartbeat.first);
      const detail::CacheChange* last = host_.cache().find(heartbeat.last);
      detail::wire::HeartbeatGroup& group = heartbeat.group.emplace();
      group.current = group_number_before(heartbeat.last + 1);
      group.first = group_number_before(heartbeat.first) + 1;
      const bool names_any = first != nullptr && first->sequence_number <= heartbeat.last;
      group.last = !names_any        ? group.first - 1
                   : last != nullptr ? infos_[*last].group_sequence_number
                                     : group.current;
      group.writer_set = owner().digest_;
    }

    void add_group_info(detail::wire::Gap& gap) final {
      const detail::CacheChange* before = host_.cache().find(gap.start - 1);
      const SequenceNumber end = group_number_before(gap.list.base());
      gap.group = {std::min(before != nullptr ? infos_[*before].group_sequence_number + 1 : end, end), end};
    }

    /// Sends periodic HEARTBEATs even when all is acknowledged, since readers must learn that the group's
    /// newest numbers are not this writer's.
    Instant after_machine(detail::MessageSink& sink, Instant now) final {
      const SequenceNumber current = owner().finished_through();
      if (current <= last_ || host_.machine().proxies().empty()) return never;
      if (now < next_heartbeat_ && (last_announced_ == current || !owner().spans_writers()))
        return next_heartbeat_;
      for (detail::Proxy& reader : host_.machine().proxies()) {
        if (!reader.reliable) continue;
        detail::wire::Heartbeat heartbeat = host_.machine().heartbeat_for(reader);
        heartbeat.final = true;
        if (!host_.machine().sender().send_heartbeat(sink, detail::Addressee::of(reader), heartbeat))
          return detail::more_to_send;
      }
      last_announced_ = current;
      next_heartbeat_ = detail::after(now, period_);
      return next_heartbeat_;
    }

    detail::WriterHost host_;
    Membership<Publisher> membership_;
    detail::Annex<PerChange> infos_;
    Duration period_;
    Instant next_heartbeat_ = detail::long_ago;
    /// The group sequence numbers of this writer's last change, and in its last HEARTBEAT.
    SequenceNumber last_;
    SequenceNumber last_announced_;
    SequenceNumber first_in_set_;
    detail::WriterInstance markers_;
    SequenceNumber next_examined_;
    std::size_t spare_markers_;
    Error problem_;
    bool has_ended_set_ = false;
  };

  template <class Traits>
  struct Memory;

 public:
  /// @cond INTERNAL
  template <class Traits>
  struct InWriter final : Memory<Traits>, Member {
    RTPSKIT_REQUIRE(groups, Traits);

    template <class AnyHost>
    InWriter(AnyHost host, const WriterOptions& options, Publisher& publisher)
        : Member{host, options, publisher, this->group_storage, this->pool, Memory<Traits>::spare_markers} {}
  };
  /// @endcond

  /// Makes a group without writers. A writer joins by listing `Publisher` as a feature and passing this
  /// object after its options. Either may be destroyed first.
  template <class Transport>
  explicit Publisher(ParticipantBase<Transport>& participant, const Presentation& presentation = {})
      : detail::Group{participant.dispatcher(), EntityKind::writer_group, presentation} {}

  /// @cond INTERNAL
  /// Takes over from a publisher that is being destroyed. A set that is open is never ended, so readers drop
  /// it, and the writers refuse to add to it.
  Publisher(TakeOver tag, Publisher& ending)
      : detail::Group{tag, ending},
        last_{ending.last_},
        first_in_set_{ending.first_in_set_},
        end_number_{ending.end_number_},
        digest_{ending.digest_},
        has_abandoned_set_{ending.first_in_set_.value != 0} {
    while (Member* member = ending.members_.front()) members_.push_back(*member);
  }
  /// @endcond

  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;
  /// The writers that remain go on as a group.
  ~Publisher() { move_into_member(*this, memberships_); }

  /// The group sequence number of the newest change of any of its writers.
  SequenceNumber last() const { return last_; }

  /// Begins a coherent set: readers get all or none of what the writers write until the matching
  /// `end_coherent`. Calls may nest. Fails with `not_coherent` without `coherent_access`, and with
  /// `coherent_set_unfinished` while an `end_coherent` has to be repeated.
  Result<> begin_coherent() {
    if (!presentation().coherent_access) return Error::not_coherent;
    if (end_number_.value != 0) return Error::coherent_set_unfinished;
    ++depth_;
    return {};
  }

  /// Ends a coherent set, in time linear in the writers. Fails with `not_coherent` if none is open, and with
  /// `history_full` if a keep-all writer's readers lag many sets behind. Then call it again later; until that
  /// succeeds, the writers refuse to write.
  Result<> end_coherent() {
    if (depth_ == 0) return Error::not_coherent;
    if (depth_ == 1 && first_in_set_.value != 0) {
      if (const Result<> ended = end_set(); !ended) return ended;
    }
    --depth_;
    return {};
  }

 private:
  void add_member(Membership<Publisher>& membership) {
    membership.group = this;
    memberships_.push_back(membership);
  }

  bool spans_writers() const { return presentation().access_scope == AccessScope::group; }
  bool is_group_set_open() const { return spans_writers() && first_in_set_.value != 0; }

  /// While a set is half ended, some writers have yet to use its last number.
  SequenceNumber finished_through() const { return end_number_.value != 0 ? end_number_ - 1 : last_; }

  SequenceNumber next_number() {
    ++last_;
    if (depth_ > 0 && first_in_set_.value == 0) first_in_set_ = last_;
    for (const Member& member : members_) member.host().wake();
    return last_;
  }

  Result<> end_set() {
    if (end_number_.value == 0) end_number_ = next_number();
    for (Member& member : members_) {
      if (const Result<> ended = member.end_set(); !ended) return ended;
    }
    first_in_set_ = end_number_ = {};
    for (Member& member : members_) member.leave_set();
    // Send all markers together, so that the readers of several topics complete the set at the same moment.
    if (!members_.empty() && members_.front()->host().dispatcher() != nullptr)
      members_.front()->host().dispatcher()->flush_soon();
    return {};
  }

  void update_digest() {
    digest_ = detail::digest_of_writers([&](auto visit) {
      for (const Member& member : members_) visit(member.host().endpoint().guid().entity);
    });
  }

  detail::List<Membership<Publisher>, detail::Group> memberships_;
  /// The writers that are open.
  detail::List<Member> members_;
  SequenceNumber last_;
  /// The group sequence numbers of the open set's first change, and of its markers while those are being
  /// written.
  SequenceNumber first_in_set_;
  SequenceNumber end_number_;
  std::uint32_t digest_ = 0;
  std::uint32_t depth_ = 0;
  bool has_abandoned_set_ = false;
};

/// A writer's storage for markers: one for each sample, and spares for the sets to which it added nothing.
template <class Traits>
struct Publisher::Memory {
  static constexpr std::size_t spare_markers = Traits::Storage::is_fixed ? 4 : 1024;
  static constexpr std::size_t max_markers = Traits::samples + spare_markers;
  /// The other features' annexes are not known here, and this is more than all of them take.
  static constexpr std::size_t annex_bytes = sizeof(detail::GroupInfo) + 64;
  detail::PoolIn<typename Traits::Storage, detail::CacheChange, max_markers, annex_bytes> pool;
  std::optional<Publisher> group_storage;
};

}  // namespace rtpskit
