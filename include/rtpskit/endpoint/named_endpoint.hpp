#pragma once

// The base of writers and readers: it checks their QoS, keeps their names, runs their features, and joins
// and leaves the participant. `EndpointHost` is what a feature may do with it.

#include <rtpskit/endpoint/feature.hpp>
#include <rtpskit/endpoint/options.hpp>

namespace rtpskit::detail {

/// A call that is compiled stops the compilation. A `static_assert` would also refuse an endpoint inside an
/// object that is never destroyed, since a constructor names the destructors of its members.
[[gnu::error(
    "this program cannot destroy an endpoint: wrap it in Forever, or add `closing` to "
    "RTPSKIT_CAPABILITIES")]] void
cannot_destroy();

/// What writers and readers share: their names, their features, and joining and leaving a participant.
class NamedEndpoint : public Endpoint {
 public:
  /// Blocks until the endpoint has that many matches. It runs the protocol meanwhile, but no callback.
  Result<> wait_matched(Duration timeout, std::size_t count = 1) {
    return block_until(timeout, [&] { return matched() >= count; });
  }

 protected:
  template <class Done>
  Result<> block_until(Duration timeout, Done done) {
    if (error_ != Error::none) return error_;
    if (done()) return {};
    if constexpr (is_hosted) {
      if (dispatcher_->can_block() && !dispatcher_->is_polling()) {
        const Instant limit = after(dispatcher_->now(), std::max(timeout, Duration::zero()));
        const bool is_over = dispatcher_->block_until([&] { return error_ != Error::none || done(); }, limit);
        return is_over ? error_ : Error::timed_out;
      }
    }
    return Error::would_block;
  }

  struct Identity {
    std::string_view topic_name;
    std::string_view type_name;
    [[no_unique_address]] IfEnabled<Capability::partitions, std::span<const std::string_view>> partitions;
    EntityId id;
    EntityKind kind;
  };

  explicit NamedEndpoint(Machine& machine) : Endpoint{machine} {}
  ~NamedEndpoint() = default;

  /// What is wrong with that QoS and those limits. Inlined, it costs nothing where they are constants.
  [[gnu::always_inline]] static constexpr Error check(const Qos& qos, const HistoryLimits& limits,
                                                      bool is_writer) {
    const std::size_t depth = qos.history == HistoryKind::keep_last ? qos.depth : 1;
    if (depth == 0 || limits.max_samples < depth || limits.max_samples_per_instance < depth ||
        limits.max_instances == 0 || limits.max_bytes == 0)
      return Error::invalid_limits;
    return is_writer && qos.durability > DurabilityKind::transient_local ? Error::unsupported_durability
                                                                         : check_times(qos);
  }

  /// `problem` is what the caller has found wrong with its options. The outcome is in `error()`; what is
  /// returned says what it is about. Built-in endpoints are known by their ids, and need no `names`.
  RTPSKIT_INLINE std::string_view open(Dispatcher& dispatcher, Slots<std::uint8_t>* names,
                                       const Identity& identity, Error problem) {
    std::string_view subject = identity.topic_name;
    if (problem == Error::none && names != nullptr && !is_builtin(identity.id))
      problem = copy_names(*names, identity);
    if (has_features && problem == Error::none) problem = check_features(subject);
    join_participant(dispatcher, identity.id, identity.kind, problem);
    return subject;
  }

  /// The most derived destructor calls it, while the machine, the storage and the features still exist.
  void close() {
#ifndef __cpp_exceptions
    if constexpr (!enabled<Capability::closing>) cannot_destroy();
#endif
    if (dispatcher_ == nullptr) return;
    // A participant whose constructor throws destroys its built-in endpoints. So with exceptions this
    // function is compiled in any program, and can refuse only at run time.
    if (!enabled<Capability::closing> && !is_builtin(guid().entity))
      fail("an endpoint was destroyed: wrap it in Forever, or add `closing` to RTPSKIT_CAPABILITIES");
    dispatcher_->remove(*this);
  }

  /// The most derived class calls it after the policies have had their say.
  void describe_names_and_features(EndpointData& data) const {
    const auto* text = reinterpret_cast<const char*>(names_.data());
    data.topic_name = {text, topic_size_};
    data.type_name = {text + topic_size_, type_size_};
    if constexpr (enabled<Capability::partitions>) {
      wire::FieldReader partitions{names_.subspan(std::size_t{topic_size_} + type_size_), native_order};
      data.partitions = StringList{partitions, max_name_size};
    }
    for_each_part([&](const FeaturePart& part) { part.describe(data); });
  }

  template <class Part = FeaturePart, class Visit>
  void for_each_part(Visit visit) const {
    for (FeaturePart* part = parts_; part != nullptr; part = part->next_part)
      visit(static_cast<Part&>(*part));
  }

  /// It stops at the first, and then no longer touches the endpoint.
  template <class Part = FeaturePart, class Predicate>
  bool any_part(Predicate holds) const {
    for (FeaturePart* part = parts_; part != nullptr; part = part->next_part) {
      if (holds(static_cast<Part&>(*part))) return true;
    }
    return false;
  }

  bool has_parts() const { return parts_ != nullptr; }

  /// Runs the machine's `produce`, between the send hooks of the features.
  Instant produce_with_features(MessageSink& sink, Instant now) {
    if constexpr (!has_features) return machine().produce(sink, now);
    Instant deadline = never;
    const auto is_blocked = [&](Instant wanted) {
      return (deadline = std::min(deadline, wanted)) == more_to_send;
    };
    (void)(any_part([&](FeaturePart& part) {
             return part.has_send_hooks && is_blocked(part.before_machine(sink, now));
           }) ||
           is_blocked(machine().produce(sink, now)) || any_part([&](FeaturePart& part) {
             return part.has_send_hooks && is_blocked(part.after_machine(sink, now));
           }));
    return deadline;
  }

  void note_match(Proxy& proxy, const EndpointData& remote, bool is_new) override {
    if (enabled_any<Capability::keys | Capability::transcoding>)
      proxy.has_xcdr2 = remote.qos.representations.contains(Representation::xcdr2);
    for_each_part([&](FeaturePart& part) { part.on_match(proxy, remote, is_new); });
  }

  void note_unmatch(Proxy& proxy) override {
    if constexpr (is_hosted) for_each_part([&](FeaturePart& part) { part.on_unmatch(proxy); });
  }

  void forget(Proxy& proxy) override {
    for_each_part([&](FeaturePart& part) { part.on_release(proxy); });
  }

 private:
  friend class EndpointHost;

  [[gnu::always_inline]] static constexpr Error check_times(const Qos& qos) {
    constexpr Duration zero{};
    if (qos.deadline <= zero || qos.liveliness_lease <= zero || qos.lifespan <= zero ||
        qos.latency_budget < zero || qos.minimum_separation < zero)
      return Error::invalid_timing;
    return qos.deadline < qos.minimum_separation ? Error::deadline_below_time_filter : Error::none;
  }

  Error check_features(std::string_view& subject) const {
    for (FeaturePart* part = parts_; part != nullptr; part = part->next_part) {
      if (const Error problem = part->problem(subject); problem != Error::none) return problem;
    }
    return has_parts() ? check_times(description().qos) : Error::none;
  }

  void join_participant(Dispatcher& dispatcher, EntityId id, EntityKind kind, Error problem) {
    error_ = problem != Error::none ? problem : dispatcher.add(*this, id, kind).error();
    if (error_ == Error::none) for_each_part([](FeaturePart& part) { part.on_open(); });
  }

  static bool is_valid_name(std::string_view name) {
    return name.size() <= max_name_size && !has_char(name, '\0');
  }

  Error copy_names(Slots<std::uint8_t>& memory, const Identity& identity) {
    const std::span<const std::string_view> listed = identity.partitions;
    bool valid = !identity.topic_name.empty() && !identity.type_name.empty() &&
                 is_valid_name(identity.topic_name) && is_valid_name(identity.type_name);
    for (const std::string_view partition : listed) valid = valid && is_valid_name(partition);
    if (!valid) return Error::invalid_name;
    wire::FieldWriter measured;
    if (!listed.empty()) StringList::write(measured, listed);
    const std::size_t text_size = identity.topic_name.size() + identity.type_name.size();
    if (!memory.grow_to(text_size + measured.size())) return Error::names_too_long;

    copy_bytes(bytes_of(identity.type_name), copy_bytes(bytes_of(identity.topic_name), memory.data()));
    wire::FieldWriter partitions{memory.span().subspan(text_size, measured.size())};
    if (!listed.empty()) StringList::write(partitions, listed);
    names_ = memory.span().first(text_size + measured.size());
    topic_size_ = static_cast<std::uint8_t>(identity.topic_name.size());
    type_size_ = static_cast<std::uint8_t>(identity.type_name.size());
    return Error::none;
  }

  [[no_unique_address]] IfAnyEnabled<feature_capabilities, FeaturePart*> parts_{};
  /// The topic name, the type name, and the serialized partitions if there are any.
  ByteView names_;
  std::uint8_t topic_size_ = 0;
  std::uint8_t type_size_ = 0;
};

/// An endpoint, as its features see it. What concerns the participant does nothing once that is closed.
class EndpointHost {
 public:
  Endpoint& endpoint() const { return endpoint_; }
  /// Null until the endpoint is open, and after it is closed.
  Dispatcher* dispatcher() const { return endpoint_.dispatcher_; }

  bool is_incidental() const { return endpoint_.is_incidental_; }
  void make_incidental() const { endpoint_.is_incidental_ = true; }

  /// These two ask the dispatcher to call the endpoint's `produce`, and its `report_one`.
  void wake() const {
    if (dispatcher() != nullptr) dispatcher()->note_output(endpoint_);
  }
  void note_events() const {
    if (dispatcher() != nullptr) dispatcher()->note_events(endpoint_);
  }

 protected:
  explicit EndpointHost(NamedEndpoint& endpoint) : endpoint_{endpoint} {}

  /// Hooks run in the order in which the features are listed.
  void attach(FeaturePart& part) const {
    FeaturePart* last = endpoint_.parts_;
    if (last == nullptr) {
      endpoint_.parts_ = &part;
      return;
    }
    while (last->next_part != nullptr) last = last->next_part;
    last->next_part = &part;
  }

  /// For a part that is destroyed before its endpoint.
  void detach(FeaturePart& part) const {
    FeaturePart* before = endpoint_.parts_;
    if (before == &part) {
      endpoint_.parts_ = part.next_part;
      return;
    }
    while (before->next_part != &part) before = before->next_part;
    before->next_part = part.next_part;
  }

 private:
  NamedEndpoint& endpoint_;
};

}  // namespace rtpskit::detail
