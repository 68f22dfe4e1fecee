#pragma once

#include <numeric>
#include "messages.hpp"
#include "side.hpp"

namespace fuzz {

/// A subject and its matched peer on the simulated network, and the steps that an input can take with them.
class Stage {
 public:
  /// Each begins with `mark`, its kind and an argument, so that inserting bytes leaves other steps whole.
  enum class Step : std::uint8_t {
    datagram,
    wait,
    write,
    end_instance,
    take,
    remake_endpoints,
    refuse_sends,
    fill_window,
    count
  };
  static constexpr std::string_view mark = "STEP";

  explicit Stage(const Cast& chosen) : cast{chosen} { run_for(std::chrono::milliseconds{5}); }

  /// `submessages` are those of a datagram, which gets the peer's header.
  void perform(Step step, std::uint8_t argument, ByteView submessages = {}) {
    switch (step) {
      case Step::datagram:
        send(peer_prefix_, submessages, (argument & 1U) != 0);
        return run_for(Faults{}.delay);
      case Step::wait: {
        const Duration wait = std::min(duration_of(argument), time_left_);
        time_left_ -= wait;
        return run_for(wait);
      }
      case Step::write:
        return subject->write(parcel_of(argument));
      case Step::end_instance:
        return subject->end_instance(parcel_of(argument), (argument & 2U) != 0);
      case Step::take:
        return subject->take();
      case Step::remake_endpoints:
        if (++remakes_ <= max_remakes) subject->remake_endpoints();
        return;
      case Step::fill_window:
        if (++fills_ <= max_fills) fill_window(argument);
        return;
      default:
        return network.refuse_sends(subject->transport().host(),
                                    std::min(duration_of(argument), longest_refusal));
    }
  }

  /// A newcomer and the subject must exchange a fragmented sample each way. Nothing can be authenticated, so
  /// the newcomer's name and key come from `secret`, which the input cannot know.
  void serve_newcomer(std::uint32_t secret) {
    peer.reset();
    network.refuse_sends(subject->transport().host(), {});
    // Whoever holds a slot of a full table may keep it.
    if (cast.fixed || cast.limited) dismiss_all();
    Ipv4Address address{};
    store(address.data(), 11U << 24U | secret >> 8U, ByteOrder::big);
    const auto newcomer = make_side(cast, Simulated{network, {.address = address}}, false);
    const Parcel parcel{std::to_string(secret), Bytes(2000, 7)};
    for (Side* side : {subject.get(), newcomer.get()}) side->awaited = parcel;

    for (Duration wait = std::chrono::milliseconds{2}; subject->arrivals == 0 || newcomer->arrivals == 0;
         wait *= 2) {
      require(wait < std::chrono::seconds{60},
              subject->arrivals == 0 ? "the subject hears no newcomer" : "no newcomer hears the subject");
      run_for(wait);
      for (Side* side : {subject.get(), newcomer.get()}) side->write(parcel);
      run_for(std::chrono::milliseconds{1});
      for (Side* side : {subject.get(), newcomer.get()}) side->take();
    }
  }

  /// From 1 µs to 16 s.
  static Duration duration_of(std::uint8_t argument) {
    return std::chrono::microseconds{1 << (argument % 25)};
  }
  /// With one of two keys, and in up to three fragments.
  static Parcel parcel_of(std::uint8_t argument) {
    return {argument % 2 == 0 ? "a" : "b", Bytes(argument * std::size_t{16})};
  }

  Cast cast;
  SimulatedNetwork network;
  std::unique_ptr<Side> subject = make_side(cast, Simulated{network}, true);
  std::unique_ptr<Side> peer = make_side(cast, Simulated{network}, false);

 private:
  static constexpr Duration longest_refusal = std::chrono::seconds{1};
  static constexpr std::size_t max_fills = 3;

  /// Writes more than a reader's first window, in one sample or in up to 128.
  void fill_window(std::uint8_t argument) const {
    const std::size_t samples = std::size_t{1} << (argument % 8U);
    for (std::size_t i = 0; i < samples; ++i)
      subject->write({i % 2 == 0 ? "a" : "b", Bytes(80'000 / samples)});
  }

  void run_for(Duration duration) {
    network.run_until([this] { return --events_left_ <= 0; }, duration);
    require(events_left_ > 0, "the input sets off a storm of polls or datagrams");
  }

  void send(const GuidPrefix& source, ByteView submessages, bool by_multicast = false) {
    Bytes datagram(wire::header_size);
    const wire::MessageBuilder header{datagram, source};
    append(datagram, submessages);
    const TransportLocators to = subject->transport().locators();
    network.inject(peer_locator_, by_multicast ? to.metatraffic_multicast[0] : to.self, datagram);
  }

  void dismiss_all() {
    run_for(std::chrono::milliseconds{1});
    for (const GuidPrefix& prefix : subject->met) {
      wire::Data farewell;
      farewell.change.sequence_number = SequenceNumber::largest();
      farewell.change.kind = ChangeKind::disposed_and_unregistered;
      wire::FieldWriter{farewell.change.key_hash.emplace().bytes}.guid({prefix, EntityId::participant});
      std::array<std::uint8_t, 128> buffer{};
      wire::MessageBuilder message{buffer, prefix};
      add_to(message, {{EntityId::spdp_reader, EntityId::spdp_writer}, farewell});
      send(prefix, message.bytes().subspan(wire::header_size));
    }
    run_for(std::chrono::milliseconds{1});
    subject->take();
  }

  GuidPrefix peer_prefix_ = peer->prefix();
  Locator peer_locator_ = peer->transport().locators().self;
  Duration time_left_ = std::chrono::seconds{30};
  int events_left_ = 100'000;
  std::size_t remakes_ = 0;
  std::size_t fills_ = 0;
};

/// The first byte is the `Cast`, and the rest are steps. Afterwards the subject still serves a newcomer.
struct Participant {
  using Step = Stage::Step;

  static void run(ByteView input) {
    if (input.empty()) return;
    Stage stage{Cast{input[0]}};
    play(stage, input);
    stage.serve_newcomer(
        std::accumulate(input.begin(), input.end(), 1U,
                        [](std::uint32_t hash, std::uint8_t byte) { return (hash ^ byte) * 0x01000193U; }));
  }

  static void play(Stage& stage, ByteView input) {
    if (!stage.cast.peer_lives) stage.network.kill(stage.peer->transport().host());
    const std::string_view text = text_of(input);
    std::size_t at = text.find(Stage::mark);
    for (int steps = 0; at != std::string_view::npos && steps < 300; ++steps) {
      const std::size_t start = at + Stage::mark.size();
      at = text.find(Stage::mark, start);
      const ByteView step = bytes_of(text.substr(start, at - start));
      if (step.size() >= 2)
        stage.perform(static_cast<Step>(step[0] % static_cast<unsigned>(Step::count)), step[1],
                      step.subspan(2));
    }
  }

  static Corpus corpus() {
    Corpus corpus;
    Random random{1};
    for (std::uint8_t bits = 0; bits < 64; ++bits) {
      const auto cast = static_cast<std::uint8_t>(bits | random.below(2) << 6U);
      std::vector<wire::Route> routes;
      corpus.push_back(record(random, cast, routes));
      corpus.push_back(invent(random, cast | (random.flip() ? 0x80 : 0), routes));
    }
    return corpus;
  }

 private:
  static void note(Bytes& input, Step step, std::uint8_t argument, ByteView submessages = {}) {
    append(input, bytes_of(Stage::mark));
    append(input, std::array{static_cast<std::uint8_t>(step), argument});
    append(input, submessages);
  }

  /// What a real peer sends the subject over a lossy link, and the routes that it uses.
  static Bytes record(Random& random, std::uint8_t cast, std::vector<wire::Route>& routes) {
    Bytes input{cast};
    Stage stage{Cast{cast}};
    std::unique_ptr<Side> third;
    const Ipv4Address subject_host = stage.subject->transport().host();
    stage.network.set_filter([&](const SimulatedDatagram& datagram) {
      if (random.below(5) == 0) return false;
      const bool to_group = datagram.destination.is_multicast();
      if (datagram.source.ip_v4() == subject_host ||
          !(to_group || datagram.destination.ip_v4() == subject_host))
        return true;
      note(input, Step::datagram, to_group ? 1 : 0);
      if (third) append(input, info_source(datagram.bytes));
      append(input, datagram.bytes.subspan(wire::header_size));
      wire::MessageReceiver receiver{datagram.bytes};
      while (const wire::Submessage* submessage = receiver.next()) routes.push_back(submessage->route);
      return true;
    });
    const auto perform = [&](Step step, std::size_t argument) {
      note(input, step, static_cast<std::uint8_t>(argument));
      stage.perform(step, static_cast<std::uint8_t>(argument));
    };
    for (int round = 0; round < 8 && input.size() < 4000; ++round) {
      const std::size_t size = random.below(4) == 0 ? 90 + random.below(2) : random.below(2);
      const std::size_t event = random.below(12);
      stage.peer->write(Stage::parcel_of(static_cast<std::uint8_t>(size)));
      if (event < 2) stage.peer->end_instance(Stage::parcel_of(0), event == 0);
      if (event == 2) stage.peer->remake_endpoints();
      if (event == 3 && !third) third = make_side(Cast{cast}, Simulated{stage.network}, false);
      perform(Step::write, size);
      if (event == 4) perform(Step::fill_window, random.below(8));
      if (event > 7) perform(static_cast<Step>(event - 5), random.below(16));
      perform(Step::wait, 9 + random.below(11));
    }
    if (random.below(4) == 0) stage.peer.reset();
    stage.network.set_filter(nullptr);
    return input;
  }

  /// An INFO_SRC that says what the header of `datagram` does.
  static Bytes info_source(ByteView datagram) {
    Bytes info{static_cast<std::uint8_t>(wire::SubmessageId::info_src), 0, 0, wire::header_size};
    append(info, datagram.first(wire::header_size));
    return info;
  }

  /// Valid submessages with extreme numbers, on routes that lead to the machines.
  static Bytes invent(Random& random, std::uint8_t cast, const std::vector<wire::Route>& routes) {
    Bytes input{cast};
    for (int round = 0; round < 4; ++round) {
      Bytes buffer(4096);
      wire::MessageBuilder message{buffer, {}};
      const RandomMessage invented{random};
      for (wire::Submessage submessage : invented.submessages) {
        submessage.route = routes.at(random.below(routes.size()));
        add_to(message, submessage);
      }
      note(input, Step::write, random.number<std::uint8_t>());
      note(input, Step::datagram, 0, message.bytes().subspan(wire::header_size));
      note(input, Step::wait, static_cast<std::uint8_t>(random.below(20)));
    }
    return input;
  }
};

}  // namespace fuzz
