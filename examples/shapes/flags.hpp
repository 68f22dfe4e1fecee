#pragma once

#include <limits>
#include <map>
#include <network_flags.hpp>
#include <rtpskit/features/group.hpp>
#include "shape.hpp"

namespace shapes {

using namespace rtpskit;
using Milliseconds = std::chrono::milliseconds;

enum class FinalState : std::uint8_t { none, unregistered, disposed };

/// What the command line says. For a time or a count, 0 means none.
struct Settings {
  bool publishes = false;
  bool subscribes = false;
  bool verbose = false;
  std::string topic;
  std::int32_t topics = 1;
  std::string color;
  std::string partition;
  std::int32_t iterations = 0;
  Milliseconds announcement_period{0};
  std::int32_t fragment_size = 0;

  bool best_effort = false;
  std::int32_t depth = 1;
  DurabilityKind durability = DurabilityKind::volatile_;
  Representation representation = Representation::xcdr1;
  Milliseconds deadline{0};
  std::int32_t strength = -1;
  Presentation presentation;

  bool prints_writes = false;
  std::int32_t size = 20;
  std::int32_t size_modulo = std::numeric_limits<std::int32_t>::max();
  std::int32_t instances = 1;
  std::int32_t payload_bytes = 0;
  std::int32_t rounds_in_set = 0;
  Milliseconds write_period{33};
  Milliseconds lifespan{0};
  FinalState final_state = FinalState::none;

  bool reads = false;
  bool all_instances_at_once = false;
  std::string filter;
  Milliseconds read_period{100};
  Milliseconds minimum_separation{0};
};

/// The flags by which the suite's driver steers a shapes application.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_{app}, network_{app} {
    add_general();
    add_qos();
    add_publishing();
    add_subscribing();
    app.final_callback([this] { check(); });
  }

  const Settings& settings() const { return settings_; }
  const tools::NetworkFlags& network() const { return network_; }

 private:
  static constexpr std::int32_t most = std::numeric_limits<std::int32_t>::max();
  static constexpr auto for_publishers = "With -P";
  static constexpr auto for_subscribers = "With -S";

  void add_general() {
    auto* publish = app_.add_flag("-P", settings_.publishes, "Publish");
    app_.add_flag("-S", settings_.subscribes, "Subscribe")->excludes(publish);
    app_.add_option_function<std::string>(
            "-d", [this](const std::string& id) { app_.get_option("--domain")->add_result(id); },
            "The same as --domain")
        ->type_name("INT")
        ->trigger_on_parse();
    app_.add_option("-t", settings_.topic, "The topic")->required();
    number("--num-topics", settings_.topics, 1, 1000, "Use this many topics: Square, Square1, ...");
    app_.add_option("-c", settings_.color, "The color to publish (BLUE), or the only one to receive");
    number("--num-iterations", settings_.iterations, 1, most, "Stop after this many rounds");
    time("--periodic-announcement", settings_.announcement_period,
         "Between announcements of the participant");
    number("--datafrag-size", settings_.fragment_size, 0, 65535,
           "Only 0: fragments fill the link's datagrams");
    choice<bool>("-v", settings_.verbose, {{"e", false}, {"d", true}}, "Errors only, or discovery too");
  }

  void add_qos() {
    app_.option_defaults()->group("QoS");
    auto* best_effort = app_.add_flag("-b", settings_.best_effort, "Best-effort");
    app_.add_flag("-r")->description("Reliable, which is the default")->excludes(best_effort);
    number("-k", settings_.depth, 0, most, "The history's depth (1); 0 keeps all");
    choice("-D", settings_.durability,
           {{"v", DurabilityKind::volatile_},
            {"l", DurabilityKind::transient_local},
            {"t", DurabilityKind::transient},
            {"p", DurabilityKind::persistent}},
           "Volatile (default), transient-local, transient or persistent");
    choice("-x", settings_.representation, {{"1", Representation::xcdr1}, {"2", Representation::xcdr2}},
           "XCDR1 (default) or XCDR2");
    time("-f", settings_.deadline, "The deadline");
    number("-s", settings_.strength, -1, most, "Exclusive ownership with this strength; -1 is shared");
    app_.add_option("-p", settings_.partition, "The partition");
    app_.add_flag("--coherent", settings_.presentation.coherent_access, "Coherent access");
    app_.add_flag("--ordered", settings_.presentation.ordered_access, "Ordered access");
    choice("--access-scope", settings_.presentation.access_scope,
           {{"i", AccessScope::instance}, {"t", AccessScope::topic}, {"g", AccessScope::group}},
           "Of those two: instance (default), topic or group");
  }

  void add_publishing() {
    app_.option_defaults()->group(for_publishers);
    app_.add_flag("-w", settings_.prints_writes, "Print what is written");
    number("-z", settings_.size, 0, most, "The size (20); 0 counts up from 1");
    number("--size-modulo", settings_.size_modulo, 1, most, "With -z 0, start again after this size");
    number("--num-instances", settings_.instances, 1, 100'000, "Write this many colors: BLUE, BLUE1, ...");
    number("--additional-payload-size", settings_.payload_bytes, 0, default_max_sample_bytes,
           "Add this many bytes to each sample");
    number("--coherent-sample-count", settings_.rounds_in_set, 1, most,
           "With --coherent, make a set of this many rounds");
    time("--write-period", settings_.write_period, "Between rounds (33)");
    time("--lifespan", settings_.lifespan, "Until a sample expires");
    choice("--final-instance-state", settings_.final_state,
           {{"u", FinalState::unregistered}, {"d", FinalState::disposed}},
           "Unregister or dispose the instances at the end");
  }

  void add_subscribing() {
    app_.option_defaults()->group(for_subscribers);
    app_.add_flag("-R", settings_.reads, "Read samples, and leave them in the history");
    app_.add_flag("--take-read", settings_.all_instances_at_once,
                  "Access all instances at once, which shows the order that --ordered asks for");
    app_.add_option("--cft", settings_.filter, "Receive only samples that pass this filter expression");
    time("--read-period", settings_.read_period, "Between rounds (100)");
    time("--time-filter", settings_.minimum_separation, "The least between samples of one instance");
  }

  template <class Target>
  CLI::Option* number(const char* name, Target& target, std::int32_t low, std::int32_t high,
                      const char* help) {
    return app_
        .add_option_function<std::int32_t>(
            name, [&target](std::int32_t value) { target = Target{value}; }, help)
        ->transform(tools::decimal())
        ->check(CLI::Range(low, high).description(""));
  }

  void time(const char* name, Milliseconds& target, const char* help) {
    number(name, target, 0, most, help)->type_name("MS");
  }

  template <class Value>
  void choice(const char* name, Value& target, const std::map<std::string, Value>& values, const char* help) {
    app_.add_option_function<std::string>(
            name, [&target, values](const std::string& letter) { target = values.at(letter); }, help)
        ->check(CLI::IsMember(values));
  }

  void check() {
    if (!settings_.publishes && !settings_.subscribes) throw CLI::RequiredError{"-P or -S"};
    if (settings_.fragment_size != 0)
      throw CLI::ValidationError{"--datafrag-size", "not supported: fragments fill the link's datagrams"};
    if (settings_.subscribes && !settings_.color.empty() && !settings_.filter.empty())
      throw CLI::ValidationError{"-c and --cft", "a subscriber has one filter, so give only one of them"};
    if (settings_.publishes && settings_.color.empty()) settings_.color = "BLUE";
    if (!Shape{}.color.assign(numbered(settings_.color, static_cast<std::size_t>(settings_.instances - 1))))
      throw CLI::ValidationError{"-c", "a color has at most 128 bytes, with the number of its instance"};

    // The suite's own application goes on after these, so a driver may rely on that.
    for (const CLI::Option* option : app_.get_options()) {
      ignore_if(option->get_group() == (settings_.publishes ? for_subscribers : for_publishers),
                option->get_name(), settings_.publishes ? "-S" : "-P");
    }
    ignore_if(settings_.publishes && settings_.size != 0, "--size-modulo", "-z 0");
    ignore_if(settings_.publishes && !settings_.presentation.coherent_access, "--coherent-sample-count",
              "--coherent");
  }

  void ignore_if(bool is_useless, const std::string& flag, const char* needed) const {
    if (is_useless && app_.count(flag) > 0) fmt::print(stderr, "{} is ignored without {}\n", flag, needed);
  }

  CLI::App& app_;
  tools::NetworkFlags network_;
  Settings settings_;
};

}  // namespace shapes
