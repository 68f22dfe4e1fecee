#pragma once

#include <rtpskit/endpoint/options.hpp>
#include "world.hpp"

namespace simulator {

/// The last part of a run: one ordinary program, with default settings, on a network of its own. The scene
/// knows what the link allows, and so demands more than the storm can. The storm's checks hold here too.
class Scene {
 public:
  explicit Scene(World& world)
      : world_{world}, random_{world.random}, report_{world.report}, network_{world.network} {}

  void run() {
    network_.set_faults(free_link_);
    (this->*random_.one_of({&Scene::publish, &Scene::overload, &Scene::stall, &Scene::call_back_slowly,
                            &Scene::exit, &Scene::lose_link, &Scene::write_before_match}))();
    for (const Actor* reader : readers_) world_.ledger.audit_reader(*reader);
    if (writer_->is_alive) world_.ledger.audit_writer(*writer_);
  }

 private:
  using Error = rtpskit::Error;

  /// Into `writer_kinds` and `reader_kinds`.
  static constexpr std::size_t reliable = 0;
  static constexpr std::size_t reliable_multicast = 1;
  static constexpr std::size_t best_effort_reader = 4;
  static constexpr std::size_t best_effort_writer = 8;
  /// For anything to come to rest on a free link.
  static constexpr Duration patience = 10s;

  // The programs.

  /// A write leaves, and keep-last replaces nothing on a free link, even if the loop never runs again.
  void publish() {
    report_.trace("the scene: a program publishes on a free link");
    EndpointPlan plan = random_.percent(70) ? keep_last() : keep_all();
    if (random_.percent(25)) plan.kind_index = best_effort_writer;
    set_up(plan, random_.percent(30));
    if (random_.percent(30)) {
      in_callback([&] { write_burst(300); });
    } else {
      world_.set_busy(source(), true);
      const bool polls = random_.percent(50);
      for (std::uint32_t rounds = random_.between(1, 6); rounds > 0; --rounds) {
        if (polls) world_.poll(source());
        write_and_check_departure();
        world_.sleep(source(), random_.up_to(100ms));
      }
    }
    await_all();
    report_.require(writer_->writer->replaced() == 0, "{} replaced samples on a free link", writer_->name);
  }

  /// Keep-last counts what a slow link cannot carry, and the newest sample arrives.
  void overload() {
    report_.trace("the scene: a program writes more than its link carries");
    set_up(keep_last(), false, 1);
    network_.set_faults({.delay = free_link_.delay, .bits_per_second = 1e6});
    for (std::uint32_t count = random_.between(50, 200); count > 0; --count) {
      write(random_.between(1000, 3000));
      world_.run_for(random_.up_to(6ms));
    }
    const Error verdict = world_.wait_acknowledged(*writer_, patience);
    const Actor& reader = *readers_.front();
    const auto unsent =
        static_cast<std::uint64_t>(std::ranges::count(writer_->changes, 0U, &Change::sent_to));
    report_.require(writer_->writer->replaced() == unsent, "{} counts {} as replaced, but {} never left",
                    writer_->name, writer_->writer->replaced(), unsent);
    report_.require(verdict == (unsent > 0 ? Error::samples_replaced : Error::none),
                    "a wait after {} unsent samples gave: {}", unsent, message(verdict));
    report_.require(pair_of(*writer_, reader).has_shown(writer_->last()), "{} lacks the newest sample",
                    reader.name);
    // Only a HEARTBEAT that is not ignored tells a reader where its stream began.
    if (!reader.member->plan.as.ignores_empty_heartbeat) require_losses_counted(reader);
  }

  /// A program that stalls, even past every lease, loses no peer and no sample.
  void stall() {
    report_.trace("the scene: a program stalls");
    set_up(keep_all(), false);
    Member& sleeper = random_.percent(60) ? source() : *readers_.front()->member;
    const Duration duration = random_.up_to(3 * lease_);
    write_burst(100);
    if (&sleeper == &source() && random_.percent(50)) {
      in_callback([&] {
        world_.sleep(sleeper, duration);
        write_burst(100);
      });
    } else {
      world_.sleep(sleeper, duration);
      write_burst(100);
    }
    await_all();
    world_.run_for(lease_);
    report_.require(sleeper.losses == 0, "{} lost a peer because of its own stall", sleeper.name);

    // A stalled program's full socket drops the announcements that would renew its peers' leases.
    network_.set_filter([](const rtpskit::SimulatedDatagram& /*datagram*/) { return false; });
    world_.sleep(sleeper, 2 * lease_);
    network_.set_filter({});
    world_.run_for(lease_);
    report_.require(sleeper.losses == 0, "{} lost a peer that it could not hear in its stall", sleeper.name);
  }

  /// Slow callbacks, which together take longer than a lease, cost no match.
  void call_back_slowly() {
    report_.trace("the scene: a reader's callback is slow");
    set_up(keep_all(), false);
    const Duration each = lease_ / random_.between(8, 60);
    world_.meddler = [&](Member& member, const Actor* called) {
      if (called == readers_.front() && world_.may_disturb()) world_.sleep(member, each);
    };
    write_burst(150);
    await_all(patience + 150 * each);
    world_.meddler = nullptr;
    for (const Member& member : world_.cast.members)
      report_.require(member.losses == 0, "{} lost a peer because of a slow callback", member.name);
  }

  /// An end delivers all that the link allows within the linger, and takes no time if there is nothing to do.
  void exit() {
    report_.trace("the scene: a program writes and ends");
    set_up(keep_all(), false);
    const bool ends_participant = random_.percent(60);
    const auto end = [&] { ends_participant ? world_.stop(0, true) : world_.destroy(*writer_); };
    if (random_.percent(15)) {
      write_burst(100);
      report_.require(world_.wait_acknowledged(*writer_, patience) == Error::none, "{} waited in vain",
                      writer_->name);
      const Instant start = network_.now();
      end();
      report_.require(network_.now() == start, "{} lingered, though its readers had everything",
                      writer_->name);
      return await_all();
    }
    // The link loses datagrams at first, or all of them, but is free for most of the linger.
    network_.set_filter(
        [this, loss = random_.one_of({0U, 10U, 100U}),
         until = network_.now() + random_.up_to(300ms)](const rtpskit::SimulatedDatagram& datagram) {
          return datagram.time >= until || !random_.percent(loss);
        });
    const auto write_and_end = [&] {
      write_burst(100);
      const Instant start = network_.now();
      end();
      return network_.now() - start;
    };
    if (random_.percent(50)) {
      write_and_end();
    } else {
      in_callback([&] { report_.require(write_and_end() == 0s, "an end blocked inside a callback"); });
    }
    await_all();
    network_.set_filter({});
  }

  /// An outage past the lease loses nothing that the history has room for, and the reader counts the rest.
  void lose_link() {
    report_.trace("the scene: the link is lost for longer than a lease");
    EndpointPlan plan = keep_all();
    if (random_.percent(50)) plan.max_samples = random_.between(10, 60);
    set_up(plan, false, 1);
    write_burst(10);
    if (random_.percent(50)) await_all();
    // A writer that hears a participant gives up on a reader that has never answered, as this one does only
    // now.
    if (readers_.front()->member->plan.as.ignores_empty_heartbeat) world_.run_for(200ms);
    const std::uint32_t ways = random_.between(1, 3);
    if ((ways & 1U) != 0) network_.partition_one_way(address_of(0), address_of(1));
    if ((ways & 2U) != 0) network_.partition_one_way(address_of(1), address_of(0));
    for (std::uint32_t rounds = random_.between(5, 12); rounds > 0; --rounds) {
      // A full history may refuse these.
      for (std::uint32_t count = random_.below(10); count > 0; --count)
        world_.write(*writer_, Act::write, 0, random_.below(2000));
      world_.run_for(lease_ / 4);
    }
    network_.heal();
    const Actor& reader = *readers_.front();
    const Pair& pair = pair_of(*writer_, reader);
    world_.run_for(3 * lease_);
    world_.run_until([&] { return pair.at_writer.is_matched && pair.has_shown(writer_->last()); }, patience);
    for (std::uint64_t number = writer_->last(); number > 0 && writer_->last() - number < plan.max_samples;
         --number)
      report_.require(pair.has_shown(number), "{} lacks {}, for which there was room", reader.name, number);
    // Another implementation's reader starts anew, and so cannot tell what it has missed.
    if (are_alike(*writer_, reader)) require_losses_counted(reader);
    const Error verdict = world_.wait_acknowledged(*writer_, patience);
    report_.require(verdict != Error::none || pair.shown_count == writer_->last(),
                    "a wait succeeded, though {} has missed samples", reader.name);
    report_.require(verdict == Error::none || writer_->last() > plan.max_samples,
                    "a wait failed, though {} has everything: {}", reader.name, message(verdict));
  }

  /// What a program writes as it starts reaches the readers that were there. Without any, a wait says so.
  void write_before_match() {
    report_.trace("the scene: a program writes as soon as it starts");
    const bool has_reader = random_.percent(70);
    Member& sink = start(1);
    if (has_reader) readers_.push_back(world_.make(sink, reader_plan(reliable)));
    world_.run_for(random_.up_to(lease_));
    if (!has_reader && random_.percent(50)) return replace_before_match(sink);
    writer_ = world_.make(start(0), keep_all());
    write_burst(100);
    const Error verdict = world_.wait_acknowledged(*writer_, patience);
    report_.require(verdict == (has_reader ? Error::none : Error::no_reader),
                    "a wait with {} readers gave: {}", readers_.size(), message(verdict));
    await_all(0s);
  }

  /// Keep-last replaces sample 2 before the match, and keeps sample 1, which is of another instance. A wait
  /// for acknowledgement must fail, though the reader gets the writer's first sample.
  void replace_before_match(Member& sink) {
    readers_.push_back(world_.make(sink, reader_plan(reliable)));
    network_.partition(address_of(0), address_of(1));
    EndpointPlan plan = keep_all();
    plan.depth = 1;
    writer_ = world_.make(start(0), plan);
    for (const std::uint32_t key : {0U, 1U, 1U}) world_.write(*writer_, Act::write, key, 0);
    network_.heal();
    report_.require(world_.wait_matched(*writer_, patience, 1), "{} waited in vain for a match",
                    writer_->name);
    const Error verdict = world_.wait_acknowledged(*writer_, patience);
    report_.require(verdict == Error::no_reader, "a wait after a sample that nobody got gave: {}",
                    message(verdict));
  }

  // Their parts.

  EndpointPlan keep_all() {
    return {.writes = true,
            .kind_index = random_.percent(75) ? reliable : reliable_multicast,
            .period = rtpskit::WriterTiming{}.heartbeat_period};
  }

  EndpointPlan keep_last() {
    EndpointPlan plan = keep_all();
    plan.depth = random_.one_of({1U, 1U, 10U});
    return plan;
  }

  static EndpointPlan reader_plan(std::size_t kind) {
    return {.kind_index = kind, .period = rtpskit::ReaderTiming{}.request_retry_period};
  }

  Member& start(std::uint32_t host) {
    return world_.start(host, {.lease = lease_,
                               .announcement_period = lease_ / 4,
                               .heartbeat_period = 100ms,
                               .retry_period = 250ms,
                               .own_process = true,
                               .reads_like_udp = true,
                               .receive_buffer_size = stock_buffer_size});
  }

  Member& source() const { return *writer_->member; }

  /// The writer is on the first host, and each reader on one of its own.
  void set_up(const EndpointPlan& plan, bool may_be_best_effort, std::uint32_t most_readers = 2) {
    writer_ = world_.make(start(0), plan);
    const std::uint32_t count = random_.between(1, std::min(most_readers, world_.plan.hosts - 1));
    for (std::uint32_t host = 1; host <= count; ++host) {
      const bool is_best_effort = !plan.is_reliable() || (may_be_best_effort && random_.percent(70));
      readers_.push_back(
          world_.make(start(host), reader_plan(is_best_effort ? best_effort_reader : plan.kind_index)));
    }
    report_.require(world_.wait_matched(*writer_, patience, count), "{} waited in vain for a match",
                    writer_->name);
    // Best-effort readers have yet to match the writer.
    world_.run_for(20ms + random_.up_to(lease_));
  }

  /// Runs `work` in a callback of the writer's participant: that of a match with a reader of its own.
  template <class Work>
  void in_callback(Work work) {
    EndpointPlan plan = keep_all();
    plan.topic = 1;
    const Actor* trigger = world_.make(source(), plan);
    plan.writes = false;
    world_.make(source(), plan);
    bool has_run = false;
    world_.meddler = [&](Member& /*member*/, const Actor* called) {
      if (called == trigger && !std::exchange(has_run, true)) work();
    };
    world_.run_until([&] { return has_run; }, patience);
    world_.meddler = nullptr;
    report_.require(has_run, "{} never matched", trigger->name);
  }

  void write(std::uint32_t filling) {
    report_.require(world_.write(*writer_, Act::write, 0, filling), "{} refused a sample", writer_->name);
  }

  template <class Check = void (*)()>
  void write_burst(
      std::uint32_t most, Check after_each = [] {}) {
    for (std::uint32_t count = random_.between(1, std::min(most, 1 + burst_bytes / longest_filling_));
         count > 0; --count) {
      write(random_.below(longest_filling_));
      after_each();
    }
  }

  void write_and_check_departure() {
    const auto check = [this] {
      for (const Actor* reader : readers_) {
        report_.require(writer_->changes.back().has_left_for(*reader->member),
                        "{} of {} has not left for {}, though the link is free", writer_->last(),
                        writer_->name, reader->name);
      }
    };
    if (random_.percent(75)) return write_burst(150, check);
    world_.in_batch(source(), [this] { write_burst(150); });
    check();
  }

  void await_all(Duration limit = patience) {
    const auto lacks_some = [this](const Actor* reader) {
      return pair_of(*writer_, *reader).shown_count < writer_->last();
    };
    world_.run_until([&] { return std::ranges::none_of(readers_, lacks_some); }, limit);
    for (const Actor* reader : readers_) {
      report_.require(!lacks_some(reader), "{} showed only {} of the {} samples of {}", reader->name,
                      pair_of(*writer_, *reader).shown_count, writer_->last(), writer_->name);
    }
  }

  void require_losses_counted(const Actor& reader) {
    const std::uint64_t missing = writer_->last() - pair_of(*writer_, reader).shown_count;
    const std::uint64_t lost = reader.reader->losses().lost;
    report_.require(lost == missing, "{} counts {} as lost, but lacks {}", reader.name, lost, missing);
  }

  static constexpr std::uint32_t burst_bytes = 600'000;

  World& world_;
  Random& random_;
  Report& report_;
  rtpskit::SimulatedNetwork& network_;
  /// Without a rate a whole burst would arrive at one instant, before any reader could empty its socket.
  rtpskit::Faults free_link_{.delay = random_.one_of<Duration>({20us, 100us, 1ms}),
                             .bits_per_second = random_.one_of({1e9, 1e10})};
  Duration lease_ = random_.one_of<Duration>({1s, 2s, 10s});
  std::uint32_t longest_filling_ = random_.one_of({40U, 40U, 1600U, 5000U, 30'000U, 300'000U});
  Actor* writer_ = nullptr;
  std::vector<Actor*> readers_;
};

}  // namespace simulator
