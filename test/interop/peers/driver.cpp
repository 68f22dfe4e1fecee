// The main program of every peer: participant options on the command line, commands on standard input,
// events on standard output. `--help` lists the first two.

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>
#include <CLI/CLI.hpp>
#include <array>
#include <deque>
#include <optional>
#include "peer.hpp"
#include "report.hpp"

namespace interop {
namespace {

using namespace std::chrono_literals;

struct Command {
  std::string name;
  EndpointOptions options;
  std::size_t endpoint = 0;
  std::string key = "1";
  std::uint32_t count = 1;
  std::size_t size = 16;
  bool on_match = false;
  std::optional<Milliseconds> timestamp;
  Milliseconds step{0};
};

/// `names` are in the order of the values.
template <class Target>
void add_choice(CLI::App& app, const std::string& flag, Target& target, const std::vector<std::string>& names,
                auto first) {
  const auto choose = [&target, names](const std::string& name) {
    target = static_cast<decltype(first)>(std::ranges::find(names, name) - names.begin());
  };
  app.add_option_function<std::string>(flag, choose)->check(CLI::IsMember(names));
}

void describe_features(CLI::App& app, Features& features) {
  app.add_option("--deadline-ms", features.deadline);
  app.add_option("--lifespan-ms", features.lifespan);
  add_choice(app, "--liveliness", features.liveliness, {"automatic", "participant", "topic"}, Liveliness{});
  app.add_option("--lease-ms", features.lease, "Of its liveliness");
  app.add_option("--strength", features.strength, "Makes ownership exclusive");
  app.add_flag("--by-source-timestamp", features.by_source_timestamp);
  app.add_option("--separation-ms", features.separation, "A time-based filter");
  app.add_option("--filter", features.filter, "A content filter");
  app.add_option("--parameter", features.parameters, "Of the content filter");
  app.add_option("--user-data", features.user_data);
  app.add_option("--topic-data", features.topic_data);
  app.add_option("--group-data", features.group_data);
  app.add_flag("--all-features", features.composed, "rtpskit: compose them though none is set");
}

void describe_endpoint(CLI::App& app, EndpointOptions& options) {
  app.add_option("--topic", options.topic);
  app.add_flag("--string-key", options.string_key, "Use interop::Named, not interop::Numbered");
  app.add_flag("--no-key", options.no_key, "Use interop::Keyless, not interop::Numbered");
  app.add_flag("--best-effort", options.best_effort);
  add_choice(app, "--machine", options.machine, {"usual", "pull", "stateless", "stateless_pull", "hybrid"},
             Machine{});
  add_choice(app, "--durability", options.durability,
             {"volatile", "transient_local", "transient", "persistent"}, Durability{});
  app.add_option("--database", options.database, "Fast DDS: the file of a transient writer");
  app.add_option("--depth", options.depth, "Keep the last N samples, not all")->check(CLI::PositiveNumber);
  app.add_option("--partition", options.partitions);
  add_choice(app, "--scope", options.scope, {"instance", "topic", "group"}, Scope{});
  app.add_flag("--coherent", options.coherent, "Needs --scope");
  app.add_flag("--ordered", options.ordered, "Needs --scope");
  app.add_flag("--expects-inline-qos", options.expects_inline_qos);
  app.add_flag("--hold", options.hold, "Keep samples until `take`");
  describe_features(app, options.features);
}

void describe_commands(CLI::App& app, Command& command) {
  describe_endpoint(*app.add_subcommand("writer", "Create a writer; endpoints are numbered from 0"),
                    command.options);
  describe_endpoint(*app.add_subcommand("reader", "Create a reader"), command.options);
  auto* write = app.add_subcommand("write", "Write samples; each writer counts its own from 1");
  write->add_option("--count", command.count);
  write->add_option("--size", command.size, "Payload bytes");
  write->add_flag("--on-match", command.on_match, "Start the moment that the writer reports a match");
  write->add_option_function<std::int64_t>(
      "--timestamp-ms", [&command](std::int64_t time) { command.timestamp = Milliseconds{time}; },
      "Of the first, since 1970");
  write->add_option("--step-ms", command.step, "From each timestamp to the next");
  for (auto* change : {write, app.add_subcommand("dispose", "Dispose an instance"),
                       app.add_subcommand("unregister", "Unregister an instance")}) {
    change->add_option("--endpoint", command.endpoint);
    change->add_option("--key", command.key);
  }
  for (auto* call :
       {app.add_subcommand("assert", "Assert a writer's liveliness"),
        app.add_subcommand("begin", "Begin a coherent set of a writer's publisher"),
        app.add_subcommand("end", "End it"), app.add_subcommand("take", "Take what a reader holds")}) {
    call->add_option("--endpoint", command.endpoint);
  }
  app.add_subcommand("close", "Say farewell and exit, as at the end of input");
  app.require_subcommand(1);
}

std::string commands_help() {
  CLI::App app{"Commands, one a line on standard input. Each is answered by a \"done\" event."};
  Command unused;
  app.set_help_flag();
  describe_commands(app, unused);
  return app.help("", CLI::AppFormatMode::All);
}

Command parse_command(const std::string& line) {
  CLI::App app;
  Command command;
  describe_commands(app, command);
  app.parse(line);
  command.name = app.get_subcommands().front()->get_name();
  return command;
}

/// Standard input, read without blocking, since rtpskit has no thread of its own to keep the protocol going.
class Input {
 public:
  std::optional<Command> next() {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    while (text_.find('\n') == std::string::npos) {
      if (poll(&input, 1, 0) <= 0) return std::nullopt;
      std::array<char, 1024> block{};
      const auto length = read(STDIN_FILENO, block.data(), block.size());
      if (length <= 0) return parse_command("close");
      text_.append(block.data(), static_cast<std::size_t>(length));
    }
    const std::string line = text_.substr(0, text_.find('\n'));
    text_.erase(0, line.size() + 1);
    return parse_command(line);
  }

 private:
  std::string text_;
};

class Driver {
 public:
  explicit Driver(const ParticipantOptions& options) : participant_{make_participant(options)} {}

  void run() {
    report("ready");
    Input input;
    std::deque<Command> commands;
    for (;;) {
      while (auto command = input.next()) {
        if (command->name == "close") return;
        commands.push_back(*command);
      }
      while (!commands.empty() && advance(commands.front())) {
        report("done", {{"command", commands.front().name}});
        commands.pop_front();
      }
      participant_->run(10ms);
      flush_received();
    }
  }

 private:
  struct Endpoint {
    explicit Endpoint(std::size_t number) : events{number} {}
    EndpointReporter events;
    Writer* writer = nullptr;
    Reader* reader = nullptr;
    std::uint32_t written = 0;
  };

  /// Does as much of the command as can be done now, and returns whether that was all.
  bool advance(Command& command) {
    if (command.name == "write") return write(command);
    if (command.name == "dispose") return writing_endpoint(command).writer->dispose(command.key);
    if (command.name == "unregister") return writing_endpoint(command).writer->unregister(command.key);
    if (command.name == "begin" || command.name == "end") {
      return writing_endpoint(command).writer->set_coherent(command.name == "begin");
    }
    if (command.name == "assert") {
      writing_endpoint(command).writer->assert_liveliness();
    } else if (command.name == "take") {
      reader(command).take();
    } else {
      create(command);
    }
    return true;
  }

  void create(const Command& command) {
    auto& endpoint = endpoints_.emplace_back(endpoints_.size());
    if (command.name == "writer") {
      endpoint.writer = &participant_->add_writer(command.options, endpoint.events);
    } else {
      endpoint.reader = &participant_->add_reader(command.options, endpoint.events);
    }
  }

  bool write(Command& command) {
    auto& endpoint = writing_endpoint(command);
    if (command.on_match && !endpoint.events.matched()) return false;
    for (; command.count > 0; --command.count, ++endpoint.written) {
      const std::uint32_t counter = endpoint.written + 1;
      const auto payload = make_payload(command.key, counter, command.size);
      if (!endpoint.writer->write({command.key, counter, payload, 0, command.timestamp})) return false;
      if (command.timestamp) *command.timestamp += command.step;
    }
    return true;
  }

  Endpoint& writing_endpoint(const Command& command) {
    if (command.endpoint >= endpoints_.size() || endpoints_[command.endpoint].writer == nullptr) {
      throw std::invalid_argument{fmt::format("endpoint {} is not a writer", command.endpoint)};
    }
    return endpoints_[command.endpoint];
  }

  Reader& reader(const Command& command) {
    if (command.endpoint >= endpoints_.size() || endpoints_[command.endpoint].reader == nullptr) {
      throw std::invalid_argument{fmt::format("endpoint {} is not a reader", command.endpoint)};
    }
    return *endpoints_[command.endpoint].reader;
  }

  std::deque<Endpoint> endpoints_;  // Before the participant, which reports to them until it is gone.
  std::unique_ptr<Participant> participant_;
};

}  // namespace
}  // namespace interop

int main(int argc, char** argv) {
  CLI::App app{"A participant for interoperability tests. Without --loopback it multicasts on the subnet."};
  interop::ParticipantOptions options;
  unsigned lease_ms = 0;
  app.add_option("--lease-ms", lease_ms, "The participant's lease, if not the vendor's default");
  app.add_flag("--loopback", options.loopback, "Use the loopback interface alone");
  app.add_flag("--small-datagrams", options.small_datagrams, "Fast DDS: keep datagrams within the MTU");
  app.add_flag("--plain-udp", options.plain_udp, "rtpskit: no batched system calls and no offload");
  app.add_flag("--multicast", options.multicast,
               "User data may go by multicast, as it always may in Cyclone");
  app.add_flag("--ipv6", options.ipv6);
  app.add_option("--group", options.group, "rtpskit: for discovery. Fast DDS: for --only-multicast");
  app.add_option("--only-multicast", options.only_multicast, "Fast DDS: announce no unicast locator for this")
      ->check(CLI::IsMember({"data", "all"}));
  app.add_option("--published-at", options.published_at,
                 "Fast DDS: announce ports 7450 and 7451 of that host");
  app.add_option("--peer", options.peer, "Seek that host, or 'none', by unicast alone");
  app.add_flag("--fixed-guid", options.fixed_guid, "Fast DDS: the same in every run");
  app.add_option("--user-data", options.user_data);
  app.footer(interop::commands_help);
  CLI11_PARSE(app, argc, argv);
  options.lease = std::chrono::milliseconds{lease_ms};
  try {
    interop::Driver{options}.run();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
