#pragma once

// A writer and a reader of rtpskit with any policies and features, behind the driver's interfaces.

#include <map>
#include <rtpskit/features.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/udp.hpp>
#include "peer.hpp"

namespace interop {

struct Numbered {
  std::uint32_t id = 0;
  std::uint32_t counter = 0;
  std::vector<std::uint8_t> payload;
};
BOOST_DESCRIBE_STRUCT(Numbered, (), (id, counter, payload))

struct Named {
  std::string id;
  std::uint32_t counter = 0;
  std::vector<std::uint8_t> payload;
};
BOOST_DESCRIBE_STRUCT(Named, (), (id, counter, payload))

}  // namespace interop

template <>
struct rtpskit::Topic<interop::Numbered> {
  static constexpr auto type_name = "interop::Numbered";
  using key = Key<&interop::Numbered::id>;
};

template <>
struct rtpskit::Topic<interop::Named> {
  static constexpr auto type_name = "interop::Named";
  using key = Key<&interop::Named::id>;
};

namespace interop {

using rtpskit::Udp;
using Node = rtpskit::Participant<Udp>;

inline std::string key_of(const Numbered& wire) { return std::to_string(wire.id); }
inline std::string key_of(const Named& wire) { return wire.id; }
inline void set_key(Numbered& wire, const std::string& key) {
  wire.id = static_cast<std::uint32_t>(std::stoul(key));
}
inline void set_key(Named& wire, const std::string& key) { wire.id = key; }

inline rtpskit::ByteView bytes_of(const std::string& text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

/// The QosPolicyId of DDS, or its "invalid" for those that no test provokes.
inline std::uint32_t policy_id(rtpskit::QosPolicyId policy) {
  using enum rtpskit::QosPolicyId;
  static const std::map<rtpskit::QosPolicyId, std::uint32_t> ids{
      {durability, 2}, {presentation, 3}, {deadline, 4},          {ownership, 6},
      {liveliness, 8}, {reliability, 11}, {destination_order, 12}};
  return ids.contains(policy) ? ids.at(policy) : 0;
}

template <class Value>
bool accepted(const rtpskit::Result<Value>& result) {
  if (result || result.error() == rtpskit::Error::history_full) return bool{result};
  throw std::runtime_error{message(result.error())};
}

template <class Group>
using Groups = std::map<std::tuple<Scope, bool, bool>, Group>;

/// What an endpoint is made from. `of` gives the value of each policy and feature.
struct Recipe {
  Node& node;
  Groups<rtpskit::Publisher>& publishers;
  Groups<rtpskit::Subscriber>& subscribers;
  const EndpointOptions& options;
  EndpointEvents& events;

  template <class Options>
  Options common_options() const {
    Options converted;
    for (const auto& name : options.partitions) {
      if (!converted.partitions.push_back(name)) throw std::invalid_argument{"too many partitions"};
    }
    if constexpr (requires { converted.expects_inline_qos; })
      converted.expects_inline_qos = options.expects_inline_qos;
    return converted;
  }

  template <class T>
  using Tag = std::type_identity<T>;

  template <class WithoutSettings>
  static WithoutSettings of(Tag<WithoutSettings>) {
    return {};
  }

  rtpskit::RuntimeHistory of(Tag<rtpskit::RuntimeHistory>) const {
    return {options.depth == 0 ? rtpskit::HistoryKind::keep_all : rtpskit::HistoryKind::keep_last,
            static_cast<std::uint32_t>(options.depth),
            static_cast<rtpskit::DurabilityKind>(options.durability)};
  }

  rtpskit::RuntimeReliability of(Tag<rtpskit::RuntimeReliability>) const {
    return {options.best_effort ? rtpskit::ReliabilityKind::best_effort : rtpskit::ReliabilityKind::reliable};
  }

  rtpskit::Deadline of(Tag<rtpskit::Deadline>) const { return {duration(options.features.deadline)}; }
  rtpskit::Lifespan of(Tag<rtpskit::Lifespan>) const { return {duration(options.features.lifespan)}; }
  rtpskit::TimeFilter of(Tag<rtpskit::TimeFilter>) const { return {options.features.separation}; }

  rtpskit::Liveliness of(Tag<rtpskit::Liveliness>) const {
    return {static_cast<rtpskit::LivelinessKind>(options.features.liveliness),
            duration(options.features.lease)};
  }

  rtpskit::Ownership of(Tag<rtpskit::Ownership>) const {
    const auto& strength = options.features.strength;
    return {strength.value_or(0),
            strength ? rtpskit::OwnershipKind::exclusive : rtpskit::OwnershipKind::shared};
  }

  rtpskit::DestinationOrder of(Tag<rtpskit::DestinationOrder>) const {
    using enum rtpskit::DestinationOrderKind;
    return {options.features.by_source_timestamp ? by_source_timestamp : by_reception_timestamp};
  }

  rtpskit::ContentFilter of(Tag<rtpskit::ContentFilter>) const {
    rtpskit::ContentFilter filter{options.features.filter};
    for (const auto& parameter : options.features.parameters) {
      if (!filter.parameters.push_back(parameter)) throw std::invalid_argument{"too many parameters"};
    }
    return filter;
  }

  rtpskit::Metadata of(Tag<rtpskit::Metadata>) const {
    const Features& features = options.features;
    return {bytes_of(features.user_data), bytes_of(features.topic_data), bytes_of(features.group_data)};
  }

  rtpskit::Publisher& of(Tag<rtpskit::Publisher>) const { return group_among(publishers); }
  rtpskit::Subscriber& of(Tag<rtpskit::Subscriber>) const { return group_among(subscribers); }

 private:
  static rtpskit::Duration duration(Milliseconds time) {
    return time.count() == 0 ? rtpskit::infinite : time;
  }

  template <class Group>
  Group& group_among(Groups<Group>& groups) const {
    const Scope scope = options.scope.value_or(Scope::instance);
    const rtpskit::Presentation presentation{static_cast<rtpskit::AccessScope>(scope), options.coherent,
                                             options.ordered};
    return groups.try_emplace({scope, options.coherent, options.ordered}, node, presentation).first->second;
  }
};

template <class Wanted, class... Parts>
inline constexpr bool has = (std::same_as<Wanted, Parts> || ...);

template <class... Parts>
void report_statuses(auto& endpoint, EndpointEvents& events) {
  endpoint.on_match(
      [&events](const rtpskit::MatchEvent& match) { events.matches_changed(static_cast<int>(match.count)); });
  endpoint.on_mismatch(
      [&events](const rtpskit::Mismatch& mismatch) { events.incompatible(policy_id(mismatch.policy)); });
  if constexpr (has<rtpskit::Deadline, Parts...>) {
    endpoint.template feature<rtpskit::Deadline>().on_missed(
        [&events](const rtpskit::DeadlineMissed&) { events.deadline_missed(); });
  }
}

template <class Wire, class Reliability, class... Parts>
class OurWriter final : public Writer {
 public:
  explicit OurWriter(const Recipe& recipe)
      : writer_{recipe.node,
                recipe.options.topic,
                recipe.common_options<rtpskit::WriterOptions>(),
                recipe.of(Recipe::Tag<rtpskit::RuntimeHistory>{}),
                recipe.of(Recipe::Tag<Reliability>{}),
                recipe.of(Recipe::Tag<Parts>{})...} {
    report_statuses<Parts...>(writer_, recipe.events);
    if constexpr (has<rtpskit::Liveliness, Parts...>) {
      writer_.template feature<rtpskit::Liveliness>().on_lost(
          [&events = recipe.events] { events.liveliness_lost(); });
    }
    if constexpr (has<rtpskit::Publisher, Parts...>)
      publisher_ = &recipe.of(Recipe::Tag<rtpskit::Publisher>{});
  }

  bool write(const Sample& sample) override {
    set_key(wire_, sample.key);
    wire_.counter = sample.counter;
    wire_.payload.assign(sample.payload.begin(), sample.payload.end());
    return accepted(sample.timestamp ? writer_.write(wire_, rtpskit::Timestamp{*sample.timestamp})
                                     : writer_.write(wire_));
  }

  bool dispose(const std::string& key) override {
    set_key(wire_, key);
    return accepted(writer_.dispose(wire_));
  }

  bool unregister(const std::string& key) override {
    set_key(wire_, key);
    return accepted(writer_.unregister(wire_));
  }

  void assert_liveliness() override {
    if constexpr (has<rtpskit::Liveliness, Parts...>) {
      writer_.template feature<rtpskit::Liveliness>().assert_liveliness();
    } else {
      throw std::invalid_argument{"this writer has no liveliness"};
    }
  }

  bool set_coherent(bool begins) override {
    if (publisher_ == nullptr) throw std::invalid_argument{"this writer has no publisher"};
    return accepted(begins ? publisher_->begin_coherent() : publisher_->end_coherent());
  }

 private:
  rtpskit::Writer<Wire, rtpskit::RuntimeHistory, Reliability, Udp, Parts...> writer_;
  rtpskit::Publisher* publisher_ = nullptr;
  Wire wire_;
};

template <class Wire, class Reliability, class... Parts>
class OurReader final : public Reader {
 public:
  explicit OurReader(const Recipe& recipe)
      : events_{recipe.events},
        reader_{recipe.node,
                recipe.options.topic,
                recipe.common_options<rtpskit::ReaderOptions>(),
                recipe.of(Recipe::Tag<rtpskit::RuntimeHistory>{}),
                recipe.of(Recipe::Tag<Reliability>{}),
                recipe.of(Recipe::Tag<Parts>{})...} {
    report_statuses<Parts...>(reader_, events_);
    if constexpr (has<rtpskit::Liveliness, Parts...>) {
      reader_.template feature<rtpskit::Liveliness>().on_changed([this](
                                                                     const rtpskit::LivelinessChanged& now) {
        events_.liveliness_changed(static_cast<int>(now.alive_count), static_cast<int>(now.not_alive_count));
      });
    }
    if (recipe.options.hold) return;
    const auto show = [this](const Wire& wire, const rtpskit::SampleInfo& info) { report(wire, info); };
    reader_.on_sample(show);
    reader_.on_instance_end(show);
  }

  void take() override {
    while (const auto received = reader_.take()) report(received->sample, received->info);
  }

 private:
  void report(const Wire& wire, const rtpskit::SampleInfo& info) {
    const std::uint64_t instance = fold_handle(info.instance.bytes.data());
    if (info.valid_data) {
      events_.received({key_of(wire), wire.counter, wire.payload, instance});
    } else if (info.instance_state == rtpskit::InstanceState::disposed) {
      events_.disposed(key_of(wire), instance);
    } else {
      events_.no_writers(key_of(wire), instance);
    }
  }

  EndpointEvents& events_;
  rtpskit::Reader<Wire, rtpskit::RuntimeHistory, Reliability, Udp, Parts...> reader_;
};

}  // namespace interop
