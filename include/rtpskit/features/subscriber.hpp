#pragma once

// `Subscriber`, and the part by which a reader joins it. The part takes each change from the reader's machine
// into a `StagedStream`, and records the group information of HEARTBEATs. The `Sequencer` decides when a
// change enters the history.

#include <rtpskit/features/sequencer.hpp>

namespace rtpskit {

/// A group of readers that deliver changes in their publisher's order, and coherent sets only whole (RTPS 2.3
/// §8.7.5, §8.7.6). It is also the feature by which a reader joins it.
///
/// Histories change only within a poll, so all that you take between two polls is one consistent view.
class Subscriber : public detail::Group {
  friend class detail::Group;

  class Member : public detail::SubscriberMember {
   protected:
    template <class AnyHost>
    Member(AnyHost host, const Room& room, Subscriber& subscriber, std::optional<Subscriber>& group_storage)
        : SubscriberMember{host, room},
          membership_{subscriber, group_storage},
          problem_{subscriber.check_member(host)} {
      subscriber.add_member(membership_);
    }
    ~Member() = default;

   private:
    /// A writer of the publisher that is not discovered yet may have changes that come first. The wait is
    /// bounded, because a participant with fixed storage does not remember the writers of other topics.
    static constexpr Duration discovery_timeout = std::chrono::seconds{1};

    Subscriber& owner() const { return *membership_.group; }

    Error problem(std::string_view& /*subject*/) const final { return problem_; }
    void describe(EndpointData& data) const final { owner().describe(data); }
    void on_open() final { owner().members_.push_back(*this); }

    void on_match(detail::Proxy& writer, const EndpointData& remote, bool is_new) final {
      if (is_new) {
        detail::StagedStream& stream = streams_.emplace(writer);
        stream.member = this;
        stream.writer = &writer;
        // Without HEARTBEATs nothing tells that an idle writer has no earlier change.
        if (owner().spans_readers() && host_.machine().is_reliable() && remote.group != EntityId::unknown) {
          stream.publisher = Guid{writer.peer->prefix, remote.group};
          stream.wait_for_writers_until = detail::after(host_.dispatcher()->now(), discovery_timeout);
        }
        owner().sequencer_.add(stream);
      }
    }

    void on_release(detail::Proxy& writer) final {
      owner().sequencer_.remove(streams_[writer], host_.endpoint().error() == Error::none);
      std::destroy_at(&streams_[writer]);
      owner().wake_members();
    }

    void on_submessage(detail::Proxy& writer, const detail::wire::Submessage& submessage, Instant now) final {
      const auto* heartbeat = submessage.as<detail::wire::Heartbeat>();
      detail::StagedStream& stream = streams_[writer];
      if (heartbeat == nullptr || !heartbeat->group || !stream.publisher) return;
      if (heartbeat->group->current > stream.announced) {
        stream.announced = heartbeat->group->current;
        stream.announced_after = heartbeat->last;
      }
      if (std::exchange(stream.writer_set, heartbeat->group->writer_set) != stream.writer_set) {
        stream.wait_for_writers_until = detail::after(now, discovery_timeout);
      }
      if (stream.wait_for_writers_until > now && knows_all_writers(stream))
        stream.wait_for_writers_until = detail::long_ago;
    }

    bool knows_all_writers(const detail::StagedStream& stream) const {
      detail::Discovery* discovery = host_.dispatcher()->discovery();
      return discovery == nullptr ||
             stream.writer_set == detail::digest_of_writers([&](auto visit) {
               discovery->for_each_writer_in(
                   *stream.publisher, [](void* to, EntityId id) { (*static_cast<decltype(visit)*>(to))(id); },
                   &visit);
             });
    }

    Staging stage(detail::Proxy& writer, const detail::IncomingChange& change) final {
      detail::StagedStream& stream = streams_[writer];
      const bool coherent = owner().presentation().coherent_access;
      // A change that need not wait goes straight on, so it is acknowledged only once the history has
      // accepted it.
      const bool is_in_set = coherent && (change.group->coherent_set.value != 0 || !stream.changes.empty());
      return stream.publisher || is_in_set ? hold(stream, change, coherent) : Staging::passed;
    }

    void on_accepted(const detail::Candidate& /*candidate*/, detail::StoredSample* stored) final {
      if (stored != nullptr) arrivals_->emplace(*stored, ++owner().arrivals_);
    }

    void on_room() final {
      if (owner().sequencer_.on_room(*this)) host_.note_events();
    }

    /// Discovery does not report a writer of another topic, so this polls it, twenty times within the
    /// timeout.
    Instant after_machine(detail::MessageSink& /*sink*/, Instant now) final {
      Instant deadline = never;
      for (const detail::Proxy& writer : host_.machine().proxies()) {
        detail::StagedStream& stream = streams_[writer];
        if (stream.wait_for_writers_until == detail::long_ago) continue;
        if (stream.wait_for_writers_until <= now || knows_all_writers(stream)) {
          stream.wait_for_writers_until = detail::long_ago;
          host_.note_events();
        } else {
          deadline = detail::after(now, discovery_timeout / 20);
        }
      }
      return deadline;
    }

    bool report_one() final {
      if (free_delivered()) {
        host_.resume_machine();
        return true;
      }
      for (const detail::Proxy& writer : host_.machine().proxies()) {
        detail::StagedStream& stream = streams_[writer];
        if (host_.machine().has_settled(writer, stream.announced_after))
          stream.complete_through = std::max(stream.complete_through, stream.announced);
      }
      return owner().sequencer_.step(host_.dispatcher()->recent_time());
    }

    Membership<Subscriber> membership_;
    Error problem_;
  };

  template <class Traits>
  struct Memory;

 public:
  /// @cond INTERNAL
  template <class Traits>
  class InReader final : Memory<Traits>, public Member {
    RTPSKIT_REQUIRE(groups, Traits);

   public:
    template <class AnyHost>
    InReader(AnyHost host, const ReaderOptions& options, Subscriber& subscriber)
        : Member{host,
                 {this->pool, Traits::Storage::is_fixed ? Memory<Traits>::changes : unlimited,
                  options.max_reorder_bytes},
                 subscriber,
                 this->group_storage} {}
  };
  /// @endcond

  /// Makes a group without readers. A reader joins by listing `Subscriber` as a feature and passing this
  /// object after its options. Either may be destroyed first.
  template <class Transport>
  explicit Subscriber(ParticipantBase<Transport>& participant, const Presentation& presentation = {})
      : detail::Group{participant.dispatcher(), EntityKind::reader_group, presentation} {}

  /// @cond INTERNAL
  Subscriber(TakeOver tag, Subscriber& ending) : detail::Group{tag, ending}, arrivals_{ending.arrivals_} {
    while (detail::SubscriberMember* member = ending.members_.front()) members_.push_back(*member);
    sequencer_.take_streams_of(ending.sequencer_);
  }
  /// @endcond

  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;
  /// The readers that remain go on as a group.
  ~Subscriber() { move_into_member(*this, memberships_); }

  /// The reader whose next sample comes first in the group's order, or null if none has one. Compare it with
  /// the addresses of your readers, and take one sample from that. Linear in the readers.
  const ReaderCore* next_reader() const {
    const detail::ReaderCore* next = nullptr;
    std::uint64_t earliest = 0;
    for (const detail::SubscriberMember& member : members_) {
      member.host().before_access();
      const std::optional<std::uint64_t> arrival = member.oldest_arrival();
      if (!arrival || (next != nullptr && *arrival > earliest)) continue;
      next = &member.host().reader();
      earliest = *arrival;
    }
    return next;
  }

 private:
  void add_member(Membership<Subscriber>& membership) {
    membership.group = this;
    memberships_.push_back(membership);
  }

  bool spans_readers() const {
    return presentation().access_scope == AccessScope::group &&
           (presentation().ordered_access || presentation().coherent_access);
  }

  void wake_members() const {
    for (const detail::SubscriberMember& member : members_) member.host().note_events();
  }

  detail::List<Membership<Subscriber>, detail::Group> memberships_;
  /// The readers that are open.
  detail::List<detail::SubscriberMember> members_;
  detail::Sequencer sequencer_;
  std::uint64_t arrivals_ = 0;
};

template <class Traits>
struct Subscriber::Memory {
  static constexpr std::size_t changes = std::max(Traits::samples, Traits::capacity.samples);
  /// Each stream may take the end of a set beyond its limit, and one more is being delivered.
  detail::PoolIn<typename Traits::Storage, detail::StagedChange, (changes + 1) * Traits::capacity.matches + 1,
                 Traits::sample_bytes>
      pool;
  std::optional<Subscriber> group_storage;
};

}  // namespace rtpskit
