#pragma once

// The LIVELINESS QoS (DDS 1.4 §2.2.3.11, RTPS 2.3 §8.4.13). A writer asserts its liveliness with a DATA, with
// a HEARTBEAT that has the liveliness flag, or through its participant's liveliness protocol. A reader keeps
// a lease for each matched writer, which each assertion renews.

#include <rtpskit/endpoint/composition.hpp>

namespace rtpskit {

/// A matched writer has become alive, or has let its lease expire.
struct LivelinessChanged {
  /// The writer whose liveliness has changed.
  Guid writer;
  /// False if its lease has expired.
  bool alive = true;
  /// The matched writers that are alive now.
  std::uint32_t alive_count = 0;
  /// The matched writers whose lease has expired.
  std::uint32_t not_alive_count = 0;
};

/// A writer asserts its liveliness within every lease, and a reader notices when one does not (RTPS 2.3
/// §8.4.13). Every write is an assertion. A reader's settings are only the least that it requests: it applies
/// each writer's own.
struct Liveliness {
  /// Who must assert it: the library, any writer of the participant, or this writer.
  LivelinessKind kind = LivelinessKind::automatic;
  /// The longest time between two assertions.
  Duration lease = infinite;

  template <class Traits>
  class InWriter;
  template <class Traits>
  class InReader;
};

namespace detail {

template <class Part>
class LivelinessPart : protected Part, protected LivelinessProtocol::Listener {
 protected:
  template <class AnyHost>
  LivelinessPart(AnyHost& host, const Liveliness& settings)
      : settings_{settings}, protocol_{host.participant.dispatcher().liveliness()} {}
  ~LivelinessPart() = default;

  Error problem(std::string_view& /*subject*/) const final {
    return protocol_ != nullptr ? Error::none : Error::no_liveliness_protocol;
  }

  void describe(EndpointData& data) const final {
    data.qos.liveliness = settings_.kind;
    data.qos.liveliness_lease = settings_.lease;
  }

  Liveliness settings_;
  LivelinessProtocol* protocol_;
};

}  // namespace detail

/// What a writer's `feature<Liveliness>()` returns.
template <class Traits>
class Liveliness::InWriter final : detail::LivelinessPart<detail::WriterPart> {
  RTPSKIT_REQUIRE(features, Traits);
  RTPSKIT_REQUIRE(liveliness, Traits);

 public:
  /// @cond INTERNAL
  template <class AnyHost>
  InWriter(AnyHost host, const WriterOptions& /*options*/, const Liveliness& settings)
      : LivelinessPart{host, settings}, host_{host} {
    host.add(*this);
  }
  /// @endcond

  /// Asserts the writer's liveliness without writing. It does nothing once the participant has closed.
  void assert_liveliness() {
    if (host_.dispatcher() == nullptr) return;
    const Instant now = host_.dispatcher()->now();
    renew(now);
    protocol_->assert_participant(now);
    if (settings_.kind == LivelinessKind::manual_by_topic) heartbeat_at_ = detail::long_ago;
    host_.wake();
    host_.dispatcher()->flush_soon();
  }

  /// Sets `function()`, which is called each time that a manual writer lets its lease expire.
  template <class Function>
  void on_lost(Function function) {
    on_lost_.template assign<!Traits::Storage::is_fixed>(std::move(function));
  }

  /// Returns how often the lease has expired.
  std::uint64_t lost() const { return lost_; }

 private:
  void on_open() override {
    if (settings_.lease == infinite) return;
    asserted_.kind = settings_.kind;
    asserted_.lease = settings_.lease;
    protocol_->add(asserted_);
    protocol_->add(*this);
    renew(host_.dispatcher()->now());
  }

  void renew(Instant now) {
    if (settings_.kind == LivelinessKind::automatic) return;
    if (expiry_ == never) host_.wake();
    expiry_ = detail::after(now, settings_.lease);
  }

  void on_write(detail::CacheChange& change, const void* /*sample*/, Instant now) override {
    if (settings_.lease == infinite) return;
    renew(now);
    if (settings_.kind == LivelinessKind::manual_by_topic) written_ = change.sequence_number;
  }

  /// Whether some reader's filter rejects that change. Such a reader does not see the write, so it needs a
  /// HEARTBEAT as the assertion.
  bool is_withheld(SequenceNumber number) const {
    const detail::CacheChange* change = host_.cache().find(number);
    return change != nullptr && host_.machine().proxies().find_if([&](const detail::Proxy& reader) {
      return !host_.machine().sender().is_relevant(reader, *change);
    }) != nullptr;
  }

  void on_assertion(const GuidPrefix& participant, LivelinessKind asserted, Instant now) override {
    if (asserted == settings_.kind && participant == host_.endpoint().guid().prefix) renew(now);
  }

  Instant after_machine(detail::MessageSink& sink, Instant now) override {
    if (is_withheld(std::exchange(written_, {})))
      heartbeat_at_ = std::min(heartbeat_at_, next_heartbeat_allowed_);
    if (heartbeat_at_ <= now) {
      for (detail::Proxy& reader : host_.machine().proxies()) {
        detail::wire::Heartbeat heartbeat = host_.machine().heartbeat_for(reader);
        // Fast DDS needs both flags.
        heartbeat.final = heartbeat.liveliness = true;
        if (!host_.machine().sender().send_heartbeat(sink, detail::Addressee::of(reader), heartbeat))
          return detail::more_to_send;
      }
      heartbeat_at_ = never;
      // Eight in a lease survive some loss, and are few beside a stream of filtered writes.
      next_heartbeat_allowed_ = detail::after(now, settings_.lease / 8);
    }
    if (expiry_ > now) return std::min(expiry_, heartbeat_at_);
    expiry_ = never;
    has_lapsed_ = true;
    host_.note_events();
    return never;
  }

  bool report_one() override {
    if (!std::exchange(has_lapsed_, false)) return false;
    ++lost_;
    on_lost_();
    return true;
  }

  detail::WriterHost host_;
  detail::LivelinessProtocol::Asserted asserted_;
  Instant expiry_ = never;
  Instant heartbeat_at_ = never;
  Instant next_heartbeat_allowed_ = detail::long_ago;
  SequenceNumber written_;
  std::uint64_t lost_ = 0;
  detail::Callback<> on_lost_;

  bool has_lapsed_ = false;
};

/// What a reader's `feature<Liveliness>()` returns.
template <class Traits>
class Liveliness::InReader final : detail::LivelinessPart<detail::ReaderPart> {
  RTPSKIT_REQUIRE(features, Traits);
  RTPSKIT_REQUIRE(liveliness, Traits);

 public:
  struct PerMatch {
    Liveliness offered;
    Instant expiry;
    bool alive = true;
    /// The state that was last reported to the user.
    std::optional<bool> reported{};
  };

  /// @cond INTERNAL
  template <class AnyHost>
  InReader(AnyHost host, const ReaderOptions& /*options*/, const Liveliness& settings)
      : LivelinessPart{host, settings}, host_{host}, writers_{host.machine()} {
    host.add(*this);
  }
  /// @endcond

  /// Sets `function(const LivelinessChanged&)`. A writer is alive when it is matched. When its lease expires,
  /// its instances no longer count it as a writer, and it loses those that it owned. A writer that is
  /// unmatched is reported only by `on_match`.
  template <class Function>
  void on_changed(Function function) {
    on_changed_.template assign<!Traits::Storage::is_fixed>(std::move(function));
  }

  /// Returns how many matched writers are alive.
  std::uint32_t alive_count() const { return alive_; }
  /// Returns how many matched writers have let their lease expire.
  std::uint32_t not_alive_count() const { return not_alive_; }

 private:
  void on_open() override { protocol_->add(*this); }

  void on_match(detail::Proxy& proxy, const EndpointData& remote, bool is_new) override {
    if (!is_new) return;
    writers_.emplace(proxy, PerMatch{{remote.qos.liveliness, remote.qos.liveliness_lease},
                                     detail::after(host_.dispatcher()->now(), remote.qos.liveliness_lease)});
    has_changes_ = true;
  }

  void on_unmatch(detail::Proxy& proxy) override { on_release(proxy); }

  void on_release(detail::Proxy& proxy) override {
    if (const std::optional<bool> reported = std::exchange(writers_[proxy].reported, {}))
      --(*reported ? alive_ : not_alive_);
  }

  void renew(detail::Proxy& proxy, Instant now) {
    PerMatch& writer = writers_[proxy];
    proxy.is_lapsed = false;
    writer.expiry = detail::after(now, writer.offered.lease);
    if (std::exchange(writer.alive, true)) return;
    has_changes_ = true;
    host_.note_events();
    host_.wake();
  }

  void on_submessage(detail::Proxy& proxy, const detail::wire::Submessage& submessage, Instant now) override {
    const auto* heartbeat = submessage.as<detail::wire::Heartbeat>();
    const bool is_data =
        submessage.as<detail::wire::Data>() != nullptr || submessage.as<detail::wire::DataFrag>() != nullptr;
    if (is_data || (heartbeat != nullptr && heartbeat->liveliness)) renew(proxy, now);
  }

  void on_assertion(const GuidPrefix& participant, LivelinessKind asserted, Instant now) override {
    for (detail::Proxy& proxy : host_.machine().proxies()) {
      if (proxy.peer->prefix == participant && writers_[proxy].offered.kind <= asserted) renew(proxy, now);
    }
  }

  Instant before_machine(detail::MessageSink& /*sink*/, Instant now) override {
    Instant deadline = never;
    for (const detail::Proxy& proxy : host_.machine().proxies()) {
      PerMatch& writer = writers_[proxy];
      if (writer.alive && writer.expiry <= now) {
        writer.alive = false;
        has_changes_ = true;
        host_.note_events();
      }
      if (writer.alive) deadline = std::min(deadline, writer.expiry);
    }
    return deadline;
  }

  bool report_one() override {
    if (!has_changes_) return false;
    for (detail::Proxy& proxy : host_.machine().proxies()) {
      PerMatch& writer = writers_[proxy];
      if (writer.reported == writer.alive) continue;
      on_release(proxy);
      writer.reported = writer.alive;
      ++(writer.alive ? alive_ : not_alive_);
      if (!writer.alive) host_.lapse(proxy);
      on_changed_({proxy.guid(), writer.alive, alive_, not_alive_});
      return true;
    }
    has_changes_ = false;
    return false;
  }

  detail::ReaderHost host_;
  detail::Annex<PerMatch> writers_;
  detail::Callback<const LivelinessChanged&> on_changed_;
  std::uint32_t alive_ = 0;
  std::uint32_t not_alive_ = 0;
  bool has_changes_ = false;
};

}  // namespace rtpskit
