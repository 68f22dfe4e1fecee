#pragma once

#include "world.hpp"

namespace simulator {

/// The first part of a run: applications at work, and everything that can go wrong.
class Storm {
 public:
  explicit Storm(World& world) : world_{world}, random_{world.random}, network_{world.network} {
    add(&Storm::write, 40);
    add(&Storm::take, 20);
    add(&Storm::audit, 5);
    add(&Storm::make, 2);
    for (const Move fault : {&Storm::destroy, &Storm::change_weather, &Storm::partition, &Storm::isolate,
                             &Storm::pause, &Storm::restart, &Storm::step_clock, &Storm::refuse_sends,
                             &Storm::leave_loop, &Storm::sleep, &Storm::wait, &Storm::write_batch}) {
      add(fault, random_.one_of({0U, 0U, 1U, 3U}));
    }
  }

  /// Afterwards the network is whole, and all that are alive are running.
  void run() {
    world_.meddler = [this](Member& member, Actor* actor) { meddle(member, actor); };
    network_.set_faults(draw_faults(random_, world_.plan));
    for (std::uint32_t host = 0; host < world_.plan.hosts; ++host) {
      if (host < 2 || random_.percent(80)) {
        start(host);
      } else {
        later([this, host] { start(host); });
      }
    }
    for (std::uint32_t step = 0; step < world_.plan.steps && !world_.report.has_failed(); ++step) {
      // Now and then it waits for as long as a lease, and sometimes not at all.
      const Duration longest = random_.percent(2) ? world_.plan.longest_outage : world_.plan.longest_step;
      if (random_.percent(85)) world_.run_for(random_.up_to(longest));
      run_agenda(network_.now());
      Member* member = random_.among(world_.cast.residents);
      if (member != nullptr && member->is_alive && !member->is_paused) act(*member);
    }
    world_.meddler = nullptr;
    run_agenda(rtpskit::never);
    network_.set_faults({.delay = world_.plan.delay});
    world_.report.trace("the network is healed");
    world_.report.require(!world_.is_throwing(), "an exception of a callback never came out of the loop");
  }

 private:
  using Move = void (Storm::*)(Member&);

  static constexpr std::size_t most_actors = 5;
  // These bound a run's cost, also where callbacks feed each other.
  static constexpr std::size_t most_actors_made = 12;
  static constexpr std::size_t most_writes = 1500;
  static constexpr std::size_t most_bytes = 1'000'000;

  void add(Move move, std::uint32_t weight) { moves_.insert(moves_.end(), weight, move); }

  void act(Member& member) {
    if (member.is_busy && random_.percent(30)) world_.poll(member);
    if (member.is_alive) (this->*random_.among(moves_))(member);
  }

  void later(std::function<void()> deed) {
    agenda_.emplace(network_.now() + random_.up_to(world_.plan.longest_outage), std::move(deed));
  }

  void run_agenda(Instant until) {
    while (!agenda_.empty() && agenda_.begin()->first <= until) agenda_.extract(agenda_.begin()).mapped()();
  }

  void start(std::uint32_t host) {
    Member& member = world_.start(host, draw_participant(random_, world_.plan));
    if (host < 2) world_.make(member, draw_endpoint(random_, world_.plan, host == 0));
    for (std::uint32_t count = random_.below(4); count > 0; --count) make(member);
  }

  Actor* pick(const Member& member, bool writes) {
    std::vector<Actor*> found;
    std::ranges::copy_if(member.actors, std::back_inserter(found),
                         [&](const Actor* actor) { return actor->plan.writes == writes; });
    return found.empty() ? nullptr : random_.among(found);
  }

  void meddle(Member& member, Actor* called) {
    if (world_.may_disturb() && random_.percent(world_.plan.unruly_share)) disturb(member);
    if (!random_.percent(world_.plan.meddling_share)) return;
    world_.report.trace("in a callback of {}:", called != nullptr ? called->name : member.name);
    const std::uint32_t choice = random_.below(100);
    if (choice < 20) {
      make(member);
    } else if (choice < 35 && !has<Capability::closing>) {
      return;
    } else if (choice < 27) {
      destroy(member);
    } else if (choice < 34 && called != nullptr) {
      world_.destroy(*called);
    } else if (choice < 35) {
      exit_in_callback(member);
    } else if (choice < 50) {
      take(member);
    } else if (Actor* writer = pick(member, true)) {
      write_one(*writer);
    }
  }

  void disturb(Member& member) {
    world_.report.trace("in a callback of {}:", member.name);
    const std::uint32_t choice = random_.below(100);
    if (choice < 30) world_.throw_from_callback(member);
    if (choice < 40) return wait(member);
    world_.sleep(member, random_.up_to(choice < 43 ? world_.plan.longest_outage : 30ms));
  }

  void exit_in_callback(Member& member) {
    if (member.plan.is_fixed || random_.percent(50)) {
      world_.close(member);
    } else {
      world_.stop(member.host, true);
    }
    later([this, &member] { replace(member, true); });
  }

  bool write_one(Actor& writer) {
    if (++writes_ > most_writes) return false;
    const std::uint32_t choice = random_.below(100);
    const Act end = choice < 3 ? Act::dispose : Act::unregister;
    const Act act = has<Capability::keys> && choice < 6 ? end : Act::write;
    const std::uint32_t filling = choice >= 6 && bytes_ < most_bytes ? draw_filling(random_, writer.plan) : 0;
    const bool written = world_.write(writer, act, random_.below(writer.plan.keys), filling);
    if (written) bytes_ += writer.changes.back().filling;
    return written;
  }

  void write(Member& member) {
    Actor* writer = pick(member, true);
    std::uint32_t count = random_.percent(15) ? random_.between(1, world_.plan.longest_burst) : 1;
    while (writer != nullptr && count > 0 && write_one(*writer)) --count;
  }

  void write_batch(Member& member) {
    world_.in_batch(member, [&] {
      for (std::uint32_t count = random_.between(1, 4); count > 0; --count) write(member);
    });
  }

  void wait(Member& member) {
    Actor* writer = pick(member, true);
    if (!has<Capability::hosted> || writer == nullptr) return;
    const Duration timeout = random_.up_to(world_.plan.longest_outage / 2);
    if (writer->plan.hears_acknowledgements() && random_.percent(85)) {
      world_.wait_acknowledged(*writer, timeout);
    } else {
      world_.wait_matched(*writer, timeout, 1);
    }
  }

  void sleep(Member& member) { world_.sleep(member, random_.up_to(world_.plan.longest_outage)); }

  /// The program goes on with its work, and polls seldom.
  void leave_loop(Member& member) {
    if (member.is_busy) return;
    world_.set_busy(member, true);
    later([this, &member] { world_.set_busy(member, false); });
  }

  void take(Member& member) {
    Actor* reader = pick(member, false);
    if (reader == nullptr || !reader->plan.is_slow) return;
    std::uint32_t count = random_.one_of({1U, 3U, 50U});
    world_.returns([&] {
      while (count > 0 && reader->is_alive && reader->reader->take()) --count;
    });
  }

  void audit(Member& member) {
    if (const Actor* writer = pick(member, true)) world_.ledger.audit_writer(*writer);
    if (const Actor* reader = pick(member, false)) world_.ledger.audit_reader(*reader);
  }

  void make(Member& member) {
    if (member.actors.size() >= most_actors || member.actors_made >= most_actors_made) return;
    const bool writes = random_.percent(50);
    world_.make(member, draw_endpoint(random_, world_.plan, writes));
  }

  void destroy(Member& member) {
    if (has<Capability::closing> && !member.actors.empty()) world_.destroy(*random_.among(member.actors));
    if (random_.percent(70)) make(member);
  }

  void change_weather(Member& /*member*/) {
    const rtpskit::Faults faults = draw_faults(random_, world_.plan);
    world_.report.trace("the loss is {}, and in a burst {}", faults.loss, faults.burst);
    network_.set_faults(faults);
  }

  void cut(const std::vector<std::pair<std::uint32_t, std::uint32_t>>& links) {
    for (const auto& [from, to] : links) {
      world_.report.trace("10.0.0.{} cannot reach 10.0.0.{}", from + 1, to + 1);
      network_.partition_one_way(address_of(from), address_of(to));
    }
    later([this, links] {
      for (const auto& [from, to] : links) {
        world_.report.trace("10.0.0.{} can reach 10.0.0.{}", from + 1, to + 1);
        network_.heal_one_way(address_of(from), address_of(to));
      }
    });
  }

  void partition(Member& member) {
    cut({{member.host, (member.host + random_.between(1, world_.plan.hosts - 1)) % world_.plan.hosts}});
  }

  void isolate(Member& member) {
    const std::uint32_t ways = random_.between(1, 3);
    std::vector<std::pair<std::uint32_t, std::uint32_t>> links;
    for (std::uint32_t host = 0; host < world_.plan.hosts; ++host) {
      if (host != member.host && (ways & 1U) != 0) links.emplace_back(member.host, host);
      if (host != member.host && (ways & 2U) != 0) links.emplace_back(host, member.host);
    }
    cut(links);
  }

  void pause(Member& member) {
    if (member.is_busy) return;
    world_.report.trace("{} is paused", member.name);
    network_.pause(address_of(member.host));
    member.is_paused = true;
    const Instant hindered_until = std::exchange(member.hindered_until, rtpskit::never);
    later([this, &member, hindered_until] {
      world_.report.trace("{} is resumed", member.name);
      network_.resume(address_of(member.host));
      member.is_paused = false;
      member.hindered_until = std::max(hindered_until, network_.now());
    });
  }

  void restart(Member& member) { replace(member, random_.percent(40)); }

  void replace(Member& member, bool says_farewell) {
    const std::uint32_t host = member.host;
    world_.stop(host, says_farewell);
    if (random_.percent(40)) return start(host);
    if (random_.percent(80)) later([this, host] { start(host); });
  }

  void step_clock(Member& member) {
    world_.report.trace("the wall clock of {} steps", member.name);
    network_.step_wall_clock(address_of(member.host), random_.up_to(2h) - 1h);
  }

  void refuse_sends(Member& member) {
    if (member.hindered_until > network_.now()) return;
    const Duration duration = random_.up_to(world_.plan.longest_outage / 2);
    world_.report.trace("{} cannot send for {} ms", member.name, milliseconds(duration));
    network_.refuse_sends(address_of(member.host), duration);
    member.hindered_until = member.refused_until = network_.now() + duration;
  }

  World& world_;
  Random& random_;
  rtpskit::SimulatedNetwork& network_;
  /// Each as often as its weight.
  std::vector<Move> moves_;
  std::multimap<Instant, std::function<void()>> agenda_;
  std::size_t writes_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace simulator
