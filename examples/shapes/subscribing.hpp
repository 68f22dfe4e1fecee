#pragma once

#include <deque>
#include <rtpskit/features/content_filter.hpp>
#include <rtpskit/features/lifespan.hpp>
#include <rtpskit/features/subscriber.hpp>
#include <rtpskit/features/time_filter.hpp>
#include "node.hpp"

namespace shapes {

/// In each round, prints what the readers hold.
class Subscribing {
 public:
  Subscribing(Node& node, const Settings& settings)
      : node_{node}, settings_{settings}, subscriber_{node.participant(), settings.presentation} {
    const CommonQos qos{settings};
    const ReaderOptions options{.partitions = qos.partitions, .representations = settings.representation};
    const std::string quoted_color = "'" + settings.color + "'";
    const ContentFilter filter =
        settings.color.empty() ? ContentFilter{settings.filter} : ContentFilter{"color = %0", {quoted_color}};
    while (std::cmp_less(readers_.size(), settings.topics)) {
      const std::string topic = numbered(settings.topic, readers_.size());
      readers_.emplace_back(node.participant(), topic, options, qos.history, qos.reliability, qos.deadline,
                            qos.ownership, filter, TimeFilter{settings.minimum_separation}, subscriber_);
      print_statuses(
          readers_.back(), topic,
          {"on_subscription_matched", "on_requested_incompatible_qos", "on_requested_deadline_missed"});
      fmt::print("Create reader for topic: {}\n", printable(topic));
    }
  }

  void run() {
    for (std::int64_t round = 0; node_.has_round(round); ++round) {
      if (settings_.presentation.coherent_access) fmt::print("Reading coherent sets, iteration {}\n", round);
      if (settings_.presentation.ordered_access)
        fmt::print("Reading with ordered access, iteration {}\n", round);
      if (is_ordered_over(AccessScope::group) && !settings_.reads) {
        take_in_group_order();
      } else {
        for (ShapeReader& reader : readers_) print_all(reader);
      }
      node_.pause(settings_.read_period);
    }
  }

 private:
  using ShapeReader = Reader<Shape, RuntimeHistory, RuntimeReliability, Udp, Deadline, Ownership, Lifespan,
                             ContentFilter, TimeFilter, Subscriber>;

  static constexpr Select everything{.notices = true};

  static std::string line(const ShapeReader& reader, const Shape& shape, const SampleInfo& info) {
    const std::string_view topic = reader.description().topic_name;
    if (info.valid_data) return sample_line(topic, shape);
    return fmt::format("{} NOT_ALIVE_{}_INSTANCE_STATE", label(topic, shape),
                       info.instance_state == InstanceState::disposed ? "DISPOSED" : "NO_WRITERS");
  }

  bool is_ordered_over(AccessScope scope) const {
    return settings_.all_instances_at_once && settings_.presentation.ordered_access &&
           settings_.presentation.access_scope >= scope;
  }

  /// A reader gives the oldest first. DDS lists instance by instance, unless a wider order is asked for.
  void print_all(ShapeReader& reader) const {
    std::map<KeyHash, std::string> lines;
    const auto note = [&](const Shape& shape, const SampleInfo& info) {
      lines[is_ordered_over(AccessScope::topic) ? KeyHash{} : info.instance] +=
          line(reader, shape, info) + '\n';
    };
    if (settings_.reads) {
      reader.read(note, everything);
    } else {
      while (const auto received = reader.take(everything)) note(received->sample, received->info);
    }
    for (const auto& [instance, text] : lines) fmt::print("{}", text);
  }

  void take_in_group_order() {
    while (const auto* next = subscriber_.next_reader()) {
      ShapeReader& reader = *std::ranges::find_if(readers_, [next](auto& each) { return &each == next; });
      if (const auto received = reader.take(everything))
        fmt::print("{}\n", line(reader, received->sample, received->info));
    }
  }

  Node& node_;
  const Settings& settings_;
  Subscriber subscriber_;
  std::deque<ShapeReader> readers_;
};

}  // namespace shapes
