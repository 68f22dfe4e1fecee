#pragma once

#include <fmt/format.h>
#include "cast.hpp"
#include "wire_parser.hpp"

/// Text for traces and failures.
namespace simulator {

inline double milliseconds(Duration duration) {
  return std::chrono::duration<double, std::milli>{duration}.count();
}

inline std::string describe(const ParticipantPlan& plan) {
  return fmt::format("{}, {}, {}, lease {} ms{}{}{}", plan.as.name, plan.is_fixed ? "fixed" : "heap",
                     plan.multicast ? "multicast" : "unicast", milliseconds(plan.lease),
                     plan.own_process ? ", own process" : "", plan.reads_like_udp ? ", reads like UDP" : "",
                     plan.receive_buffer_size != no_limit
                         ? fmt::format(", buffers of {} bytes", plan.receive_buffer_size)
                         : "");
}

inline std::string describe(const EndpointPlan& plan) {
  constexpr std::array protocols{
      "Reliable",   "ReliablePull",        "StatelessReliable", "StatelessReliablePull",
      "BestEffort", "StatelessBestEffort", "HybridBestEffort"};
  constexpr std::array builds{"heap",           "heap with Multicast", "fixed with Fragmentation",
                              "fixed and tiny", "fixed and deep",      "fixed and large"};
  std::string text = fmt::format("topic {}, {}, {}, {}, {}{}, timing {}/{}/{} ms", plan.topic,
                                 protocols.at(static_cast<std::size_t>(plan.kind().protocol)),
                                 builds.at(static_cast<std::size_t>(plan.kind().build)),
                                 plan.depth ? fmt::format("keep last {}", *plan.depth) : "keep all",
                                 plan.durable ? "transient-local" : "volatile", plan.is_slow ? ", slow" : "",
                                 milliseconds(plan.period), milliseconds(plan.response_delay),
                                 milliseconds(plan.suppression));
  if (plan.writes) {
    text += fmt::format(", blocks/lingers/retains {}/{}/{} ms", milliseconds(plan.max_blocking_time),
                        milliseconds(plan.linger), milliseconds(plan.reader_retention));
  }
  for (const auto& [name, limit] : {std::pair{"samples", &EndpointPlan::max_samples},
                                    {"instances", &EndpointPlan::max_instances},
                                    {"bytes", &EndpointPlan::max_bytes},
                                    {"sample_bytes", &EndpointPlan::max_sample_bytes},
                                    {"reorder_bytes", &EndpointPlan::max_reorder_bytes}}) {
    if (plan.*limit != EndpointPlan{}.*limit) text += fmt::format(", max_{} {}", name, plan.*limit);
  }
  return text;
}

inline std::string describe(const NumberSet& set) {
  std::string text;
  for (std::uint64_t number = set.base; number < set.base + set.bits; ++number) {
    if (set.contains(number)) text += fmt::format(" {}", number);
  }
  return fmt::format("base {} {{{} }}", set.base, text);
}

inline std::string describe_body(const Submessage& message) {
  const char* final = message.flag ? " final" : "";
  switch (message.id) {
    case Id::data:
      return fmt::format("DATA {}", message.number);
    case Id::data_frag:
      return fmt::format("DATA_FRAG {} from {}", message.number, message.other);
    case Id::heartbeat:
      return fmt::format("HEARTBEAT #{} {}..{}{}", message.count, message.number, message.other, final);
    case Id::gap:
      return fmt::format("GAP from {} to {}", message.number, describe(message.set));
    case Id::acknack:
      return fmt::format("ACKNACK #{} {}{}", message.count, describe(message.set), final);
    case Id::nack_frag:
      return fmt::format("NACK_FRAG #{} {} {}", message.count, message.number, describe(message.set));
    default:
      return fmt::format("HEARTBEAT_FRAG {}", message.number);
  }
}

inline std::string describe(const Cast& cast, const Submessage& message) {
  const auto name = [&](const Prefix& prefix, std::uint32_t entity) {
    const Member* member = cast.find(GuidPrefix{prefix});
    if (const Actor* actor = cast.find(member, rtpskit::EntityId{entity})) return actor->name;
    return fmt::format("{}.{:x}", member != nullptr ? member->name : "any", entity);
  };
  const bool back = message.is_from_reader();
  return fmt::format("{} > {} {}", name(message.source, back ? message.reader : message.writer),
                     name(message.destination, back ? message.writer : message.reader),
                     describe_body(message));
}

}  // namespace simulator
