// The command line of rtpskit-spy.

#include <network_flags.hpp>
#include "call.hpp"
#include "echo.hpp"
#include "goal.hpp"
#include "graphviz.hpp"
#include "ls.hpp"
#include "param.hpp"
#include "play.hpp"
#include "pub.hpp"
#include "rate.hpp"
#include "record.hpp"
#include "top.hpp"
#include "topic_type.hpp"
#include "types/type_paths.hpp"
#include "watch.hpp"
#include "why.hpp"

namespace rtpskit::spy {
namespace {

struct Command {
  const char* name;
  int (*run)(Session&);
  bool takes_topic;
  const char* summary;
};

constexpr std::array commands{
    Command{"ls", ls, false, "List participants, with their ROS nodes, topics, types and QoS"},
    Command{"watch", watch, false,
            "Print a line for each participant, node or endpoint that joins or leaves"},
    Command{"why", why, true,
            "Tell what keeps the ends of a topic, service or action apart, and exit 1 if anything does"},
    Command{"echo", echo, true, "Print a topic's samples"},
    Command{"type", show_type, true, "Print a topic's type as IDL"},
    Command{"pub", pub, true, "Publish a sample that is given as JSON, once or at a rate"},
    Command{"call", call, false, "Call a ROS service, and print its response"},
    Command{"goal", goal, false,
            "Send a goal to a ROS action, and print its feedback and result; Ctrl-C cancels it"},
    Command{"param", param, false, "List, get or set the parameters of a ROS node"},
    Command{"rate", rate, true, "Print a topic's rate, bandwidth and loss, every second"},
    Command{"top", top, false, "Show a live table of all topics, with their rate, bandwidth and loss"},
    Command{"record", record, false, "Write the samples of some topics, or of all, to an MCAP file"},
    Command{"play", play, false, "Publish a recording again, with its timing and QoS"},
    Command{"graph", topology, false, "Print the topology for Graphviz, with mismatches in red"},
};

void add_seconds(CLI::App& app, const char* name, std::optional<Duration>& duration, const char* meaning) {
  const auto set = [name, &duration](double seconds) {
    const bool is_sensible = seconds > 0 && seconds <= 1e9;  // Not so for NaN.
    if (!is_sensible) throw CLI::ValidationError{name, "must be above 0, and at most 1e9"};
    duration = std::chrono::duration_cast<Duration>(std::chrono::duration<double>{seconds});
  };
  app.add_option_function<double>(name, set, meaning);
}

void add_size(CLI::App& command, const char* name, const std::function<void(std::size_t)>& set,
              const char* meaning) {
  command.add_option_function<std::size_t>(name, set, meaning)
      ->transform(CLI::AsSizeValue{true}.description("SIZE"))
      ->check(CLI::Range(std::size_t{1}, std::numeric_limits<std::size_t>::max() / 2).description(""));
}

void add_flags(CLI::App& app, Request& request) {
  add_seconds(
      app, "--seconds", request.duration,
      "How long to listen or wait; else 3 to 10 for ls, why and graph, 10 for a reply, and until Ctrl-C");
  app.add_flag("--json", request.json, "Print JSON, one object a line");
}

template <class Number>
void add_count(CLI::App& command, const char* name, std::optional<Number>& count, const char* meaning) {
  const auto set = [&count](std::int64_t given) { count = static_cast<Number>(given); };
  command.add_option_function<std::int64_t>(name, set, meaning)
      ->transform(tools::decimal())
      ->check(CLI::Range(std::int64_t{1}, std::numeric_limits<std::int64_t>::max()).description(""));
}

void add_echo_flags(CLI::App& command, Request& request) {
  add_count(command, "--count", request.count, "Stop after this many samples");
  command.add_flag("--reliable", request.reliable,
                   "Get what was lost too; writers may then wait for the spy");
  command.add_flag("--volatile", request.is_volatile, "Leave out what durable writers have kept");
  CLI::Option* field =
      command.add_option("--field", request.field, "Print only this, such as pose.points[2].x");
  add_count(command, "--max-elements", request.max_elements,
            "Cut longer arrays there; else at 32, or with --field never");
  command.add_flag("--hex", request.hex, "Print payloads in hex, and ask for no type")->excludes(field);
}

void add_pub_flags(CLI::App& command, Request& request) {
  command
      .add_option("JSON", request.sample,
                  R"(The sample, such as {"x": 1.5}; a field that is left out is zero)")
      ->required();
  const auto set_rate = [&request](double rate) {
    const bool is_sensible = rate >= 1e-6 && rate <= 1e6;  // Not so for NaN.
    if (!is_sensible) throw CLI::ValidationError{"--rate", "must be from 1e-6 to 1e6"};
    request.rate = rate;
  };
  command.add_option_function<double>("--rate", set_rate, "Samples a second, until Ctrl-C");
  add_count(command, "--count", request.count, "Stop after this many samples");
  command
      .add_option("--partition", request.partitions,
                  "Publish there, and not in the default partition; repeatable")
      ->allow_extra_args(false)
      ->expected(0, PartitionNames::max_size());
}

void add_type_flags(CLI::App& command, Request& request) {
  CLI::Option* types =
      command
          .add_option(
              "--types", request.type_paths,
              "An .idl, .msg, .srv or .action file, or a folder of them; repeatable; then AMENT_PREFIX_PATH")
          ->allow_extra_args(false);
  command
      .add_option("--gen-option", request.generator_options,
                  "For rtpskit-gen, which reads the IDL, as in --gen-option=-DNAME; repeatable")
      ->allow_extra_args(false)
      ->needs(types);
}

std::string check_topic(const std::string& topic) {
  // A label takes four characters for some bytes.
  const auto escapes = static_cast<std::size_t>(std::ranges::count(topic, '\\'));
  return topic.empty() || topic.size() > max_name_size + 3 * escapes ? "a topic's name has 1 to 255 bytes"
                                                                     : "";
}

void add_record_flags(CLI::App& command, Request& request) {
  CLI::Option* topics =
      command.add_option("TOPIC", request.topics, "Their DDS or ROS names")->check(check_topic);
  const CLI::Option* all = command.add_flag("--all")
                               ->description("Every topic, but ROS's services and its graph")
                               ->excludes(topics);
  command.callback([&request, all] {
    if (request.topics.empty() && all->count() == 0) throw CLI::RequiredError{"TOPIC or --all"};
    if (request.kept_files && !request.splits())
      throw CLI::RequiresError{"--keep", "--split or --split-seconds"};
  });
  command.add_option("-o,--output", request.file, "The MCAP file")->required();
  command.add_flag("--force", request.overwrites, "Overwrite the file if it exists");
  command.add_flag("--best-effort", request.best_effort,
                   "Have no writer retransmit for the spy, but for its history");
  const auto set_buffer = [&request](std::size_t bytes) { request.buffer_bytes = bytes; };
  add_size(command, "--buffer", set_buffer, "How much may wait for the disk; else 256MiB");
  const auto set_split = [&request](std::size_t bytes) { request.split_bytes = bytes; };
  add_size(command, "--split", set_split, "Begin a new numbered file at about this size, such as 1GiB");
  add_seconds(command, "--split-seconds", request.split_period, "Begin a new numbered file after this time");
  add_count(command, "--keep", request.kept_files, "Keep only this many of the latest numbered files");
}

void add_ros_name(CLI::App& command, const char* name, Request& request) {
  const auto set = [name, &request](const std::string& given) {
    request.ros_name = given.starts_with('/') ? given : '/' + given;
    if (!ros2::is_full_name(request.ros_name))
      throw CLI::ValidationError{name, given + " is no ROS name, such as /robot/driver"};
  };
  command.add_option_function<std::string>(name, set, "Its ROS name, as ls shows it")->required();
}

void add_call_flags(CLI::App& command, const char* name, const char* meaning, Request& request) {
  add_ros_name(command, name, request);
  command.add_option("JSON", request.sample,
                     fmt::format(R"(The {}, such as {{"a": 2}}; a field that is left out is zero)", meaning));
}

void add_param_commands(CLI::App& param, const std::string& shared_flags, Request& request) {
  const auto add = [&](const char* verb, const char* summary) {
    CLI::App* command = param.add_subcommand(verb, summary)->fallthrough()->footer(shared_flags);
    command->callback([verb, &request] { request.verb = verb; });
    add_ros_name(*command, "NODE", request);
    return command;
  };
  add("list", "Print the names of a node's parameters");
  CLI::App* const get = add("get", "Print a parameter's value");
  CLI::App* const set = add("set", "Set a parameter, and exit 1 if the node refuses");
  for (CLI::App* command : {get, set})
    command->add_option("NAME", request.parameter, "The parameter's name")->required();
  set->add_option("VALUE", request.sample, "As JSON, such as 1.5 or [1, 2]; a string needs no quotes")
      ->required();
  param.require_subcommand(0, 1)->callback([&request] {
    if (request.verb.empty()) throw CLI::RequiredError{"list, get or set"};
  });
}

void add_commands(CLI::App& app, Request& request) {
  const std::string shared_flags = CLI::Formatter{}.make_group(
      "Options of every command", false, std::as_const(app).get_options([&](const CLI::Option* option) {
        return option != app.get_help_ptr();
      }));
  for (const Command& command : commands) {
    CLI::App& parser =
        *app.add_subcommand(command.name, command.summary)->fallthrough()->footer(shared_flags);
    if (command.takes_topic) {
      parser.add_option("TOPIC", request.topic, "Its DDS or ROS name, as ls shows it")
          ->required()
          ->check(check_topic);
    }
  }
  add_echo_flags(*app.get_subcommand("echo"), request);
  app.get_subcommand("rate")->add_flag("--reliable", request.reliable,
                                       "Count as a reliable reader; writers may then wait for the spy");
  add_pub_flags(*app.get_subcommand("pub"), request);
  app.get_subcommand("ls")->add_flag(
      "--all", request.lists_all,
      "List each standard service of a node, and the endpoints of those and of actions");
  add_call_flags(*app.get_subcommand("call"), "SERVICE", "request", request);
  add_call_flags(*app.get_subcommand("goal"), "ACTION", "goal", request);
  add_param_commands(*app.get_subcommand("param"), shared_flags, request);
  for (const char* name : {"echo", "type", "pub", "call", "goal", "record"})
    add_type_flags(*app.get_subcommand(name), request);
  add_record_flags(*app.get_subcommand("record"), request);
  app.get_subcommand("play")
      ->add_option("FILE", request.files_to_play,
                   "What record has written; of a split recording, several in order")
      ->required();
  app.require_subcommand(1);
}

std::string cause_of(const CLI::App& app, const CLI::Error& error) {
  if (!app.get_subcommands().empty() || error.get_name() != "RequiredError") return error.what();
  const std::vector<std::string> rest = app.remaining();
  std::vector<std::string_view> names;
  std::ranges::transform(commands, std::back_inserter(names), &Command::name);
  return fmt::format("{}; the commands are {}",
                     rest.empty() ? "a command is needed" : "there is no command " + rest.front(),
                     fmt::join(names, ", "));
}

int run(int argc, char** argv) {
  CLI::App app{"Shows who is in a DDS domain, of any vendor, and why two of them do not talk.",
               std::string{spy_name}};
  tools::NetworkFlags network{app};
  app.set_version_flag("--version", std::string{spy_name} + " " + RTPSKIT_VERSION);
  Request request;
  add_flags(app, request);
  add_commands(app, request);
  const auto run_command = [&] {
    stop_on_signals();
    request.range = network.range();
    const char* const ros_prefixes = std::getenv("AMENT_PREFIX_PATH");
    const TypePaths paths{request.type_paths};
    TypeFiles files{IdlFiles{paths.generator_arguments(request.generator_options)},
                    MsgFiles{paths.msg_files(), ros_prefixes != nullptr ? ros_prefixes : ""}};
    Session session{network.open(), request, std::move(files)};
    network.print();
    const auto is_chosen = [&](const Command& command) { return app.got_subcommand(command.name); };
    return std::ranges::find_if(commands, is_chosen)->run(session);
  };
  return tools::run_program(app, argc, argv, run_command, cause_of);
}

}  // namespace
}  // namespace rtpskit::spy

int main(int argc, char** argv) { return rtpskit::spy::run(argc, argv); }
