// The command line of rtpskit-spy.

#include <network_flags.hpp>
#include "echo.hpp"
#include "graphviz.hpp"
#include "ls.hpp"
#include "rate.hpp"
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
            "Tell what keeps a topic's writers and readers apart, and exit 1 if anything does"},
    Command{"echo", echo, true, "Print a topic's samples in hex"},
    Command{"rate", rate, true, "Print a topic's rate, bandwidth and loss, every second"},
    Command{"graph", topology, false, "Print the topology for Graphviz, with mismatches in red"},
};

void add_flags(CLI::App& app, Request& request) {
  const auto set_duration = [&request](double seconds) {
    const bool is_sensible = seconds > 0 && seconds <= 1e9;  // Not so for NaN.
    if (!is_sensible) throw CLI::ValidationError{"--seconds", "must be above 0, and at most 1e9"};
    request.duration = std::chrono::duration_cast<Duration>(std::chrono::duration<double>{seconds});
  };
  app.add_option_function<double>("--seconds", set_duration,
                                  "How long to listen; else 3 to 10 for ls, why and graph, and until Ctrl-C");
  app.add_flag("--json", request.json, "Print JSON, one object a line");
}

void add_commands(CLI::App& app, Request& request) {
  const std::string shared_flags = CLI::Formatter{}.make_group(
      "Options of every command", false, std::as_const(app).get_options([&](const CLI::Option* option) {
        return option != app.get_help_ptr();
      }));
  const auto check_topic = [](const std::string& topic) -> std::string {
    // A label takes four characters for some bytes.
    const auto escapes = static_cast<std::size_t>(std::ranges::count(topic, '\\'));
    return topic.empty() || topic.size() > max_name_size + 3 * escapes ? "a topic's name has 1 to 255 bytes"
                                                                       : "";
  };
  for (const Command& command : commands) {
    CLI::App& parser =
        *app.add_subcommand(command.name, command.summary)->fallthrough()->footer(shared_flags);
    if (command.takes_topic) {
      parser.add_option("TOPIC", request.topic, "Its DDS or ROS name, as ls shows it")
          ->required()
          ->check(check_topic);
    }
  }
  app.get_subcommand("echo")
      ->add_option_function<std::int64_t>(
          "--count", [&request](std::int64_t count) { request.count = static_cast<std::uint64_t>(count); },
          "Stop after this many samples")
      ->transform(tools::decimal())
      ->check(CLI::Range(std::int64_t{1}, std::numeric_limits<std::int64_t>::max()).description(""));
  app.get_subcommand("echo")->add_flag(
      "--reliable", request.reliable,
      "Get what was lost or written before too; writers may then wait for the spy");
  app.require_subcommand(1);
}

std::string cause_of(const CLI::App& app, const CLI::Error& error) {
  if (!app.get_subcommands().empty() || error.get_name() != "RequiredError") return error.what();
  const std::vector<std::string> rest = app.remaining();
  return fmt::format("{}; the commands are ls, watch, why, echo, rate and graph",
                     rest.empty() ? "a command is needed" : "there is no command " + rest.front());
}

int run(int argc, char** argv) {
  CLI::App app{"Shows who is in a DDS domain, of any vendor, and why two of them do not talk.",
               std::string{spy_name}};
  tools::NetworkFlags network{app};
  Request request;
  add_flags(app, request);
  add_commands(app, request);
  const auto run_command = [&] {
    stop_on_signals();
    request.range = network.range();
    Session session{network.open(), request};
    network.print();
    const auto is_chosen = [&](const Command& command) { return app.got_subcommand(command.name); };
    return std::ranges::find_if(commands, is_chosen)->run(session);
  };
  return tools::run_program(app, argc, argv, run_command, cause_of);
}

}  // namespace
}  // namespace rtpskit::spy

int main(int argc, char** argv) { return rtpskit::spy::run(argc, argv); }
