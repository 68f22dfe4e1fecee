#pragma once

#include <deque>
#include <random>
#include <rtpskit/features/content_filter.hpp>
#include <rtpskit/features/lifespan.hpp>
#include <rtpskit/features/publisher.hpp>
#include <rtpskit/features/time_filter.hpp>
#include "node.hpp"

namespace shapes {

/// One coordinate of a shape that bounces between two walls.
class Bounce {
 public:
  explicit Bounce(std::int32_t width) : width_{width} {
    std::random_device random;
    travelled_ = std::uniform_int_distribution{0, 2 * width}(random);
    speed_ = std::uniform_int_distribution{1, 5}(random);
  }

  std::int32_t next() {
    travelled_ = (travelled_ + speed_) % (2 * width_);
    return std::abs(travelled_ - width_);
  }

 private:
  std::int32_t width_;
  std::int32_t travelled_;
  std::int32_t speed_;
};

/// In each round, writes every instance of every topic once.
class Publishing {
 public:
  Publishing(Node& node, const Settings& settings)
      : node_{node}, settings_{settings}, publisher_{node.participant(), settings.presentation} {
    const CommonQos qos{settings};
    const WriterOptions options{.partitions = qos.partitions, .representation = settings.representation};
    while (std::cmp_less(writers_.size(), settings.topics)) {
      const std::string topic = numbered(settings.topic, writers_.size());
      writers_.emplace_back(node.participant(), topic, options, qos.history, qos.reliability, qos.deadline,
                            qos.ownership, Lifespan{or_infinite(settings.lifespan)}, publisher_);
      print_statuses(writers_.back(), topic,
                     {"on_publication_matched", "on_offered_incompatible_qos", "on_offered_deadline_missed"});
      fmt::print("Create writer for topic: {} color: {}\n", printable(topic), printable(settings.color));
    }
    shape_.additional_payload_size.assign(static_cast<std::size_t>(settings.payload_bytes), 255);
  }

  void run() {
    for (std::int64_t round = 0; node_.has_round(round); ++round) {
      if (!write_round(round)) return;
      node_.pause(settings_.write_period);
    }
    if (end_set() && end_instances()) node_.run_until([this] { return is_acknowledged(); }, patience);
  }

 private:
  /// The filters have no settings here: they apply those of each reader.
  using ShapeWriter = Writer<Shape, RuntimeHistory, RuntimeReliability, Udp, Deadline, Ownership, Lifespan,
                             ContentFilter, TimeFilter, Publisher>;

  /// How long it waits for readers when it stops.
  static constexpr std::chrono::seconds patience{1};

  bool write_round(std::int64_t round) {
    shape_.x = x_.next();
    shape_.y = y_.next();
    shape_.shapesize =
        settings_.size != 0 ? settings_.size : static_cast<std::int32_t>(round % settings_.size_modulo) + 1;

    if (settings_.presentation.coherent_access && settings_.rounds_in_set != 0 && !in_set_) {
      in_set_ = when_there_is_room([this] { return publisher_.begin_coherent(); });
      fmt::print("Started Coherent Set\n");
    }
    const bool written = all_instances([this](ShapeWriter& writer) {
      const auto result = writer.write(shape_);
      if (result && settings_.prints_writes)
        fmt::print("{}\n", sample_line(writer.description().topic_name, shape_));
      return result;
    });
    return written && (!in_set_ || (round + 1) % settings_.rounds_in_set != 0 || end_set());
  }

  bool end_set() {
    if (!std::exchange(in_set_, false)) return true;
    if (!when_there_is_room([this] { return publisher_.end_coherent(); })) return false;
    fmt::print("Finished Coherent Set\n");
    return true;
  }

  bool end_instances() {
    return settings_.final_state == FinalState::none || all_instances([this](ShapeWriter& writer) {
             return settings_.final_state == FinalState::disposed ? writer.dispose(shape_)
                                                                  : writer.unregister(shape_);
           });
  }

  /// Calls `change(writer)` with `shape_` in each color.
  template <class Change>
  bool all_instances(Change change) {
    for (ShapeWriter& writer : writers_) {
      for (std::size_t instance = 0; std::cmp_less(instance, settings_.instances); ++instance) {
        (void)shape_.color.assign(numbered(settings_.color, instance));  // The flags checked its length.
        if (!when_there_is_room([&] { return change(writer); })) return false;
      }
    }
    return true;
  }

  /// A full history waits for slow readers. False if it is told to stop, and they do not catch up.
  template <class Attempt>
  bool when_there_is_room(Attempt attempt) {
    for (Error error = attempt().error(); error != Error::none; error = attempt().error()) {
      if (error != Error::history_full || is_acknowledged()) throw std::runtime_error{to_string(error)};
      const bool is_last_chance = node_.interrupted();
      node_.run_until([this] { return is_acknowledged(); }, patience);
      if (is_last_chance && !is_acknowledged()) {
        fmt::print(stderr, "stopped with a full history: a reader does not acknowledge\n");
        return false;
      }
    }
    return true;
  }

  bool is_acknowledged() const {
    return std::ranges::all_of(writers_, [](const ShapeWriter& writer) { return writer.is_acknowledged(); });
  }

  Node& node_;
  const Settings& settings_;
  Publisher publisher_;
  std::deque<ShapeWriter> writers_;
  Shape shape_;
  Bounce x_{240};
  Bounce y_{270};
  bool in_set_ = false;
};

}  // namespace shapes
