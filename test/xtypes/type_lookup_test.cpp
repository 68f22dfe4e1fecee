// The type lookup service between participants on the simulated network, and the fuzz target of types.

#include <rtpskit/graph.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>
#include <rtpskit/xtypes.hpp>
#include "../fuzz/types.hpp"
#include "catch.hpp"

using namespace rtpskit;
using namespace rtpskit::xtypes;
using namespace std::chrono_literals;

namespace {

using Node = Participant<Simulated>;
using Announcing = Writer<Raw<>, KeepLast<1>, BestEffort, Simulated>;

struct WithoutTypeLookup : HeapConfig {
  static constexpr bool type_lookup = false;
};

struct Fleet {
  static Announcing writer(ParticipantBase<Simulated>& owner, const Type& type,
                           std::string_view topic = "t") {
    return Announcing{owner, topic, {.type_name = "T", .type = &type}};
  }

  /// As that participant knows it.
  GraphEndpoint discovered(auto& observer, const Guid& guid) {
    REQUIRE(network.run_until([&] { return graph_of(observer).endpoints().contains(guid); }, 60s));
    return graph_of(observer).endpoints().at(guid);
  }

  FoundType fetch(const GraphEndpoint& endpoint) {
    TypeLookup& lookup = type_lookup_of(client);
    REQUIRE(network.run_until([&] { return lookup.find(endpoint).state != Lookup::pending; }, 60s));
    return lookup.find(endpoint);
  }

  const Type& whole = type_of<described::Whole>();
  SimulatedNetwork network;
  Node server{Simulated{network}};
  Node client{Simulated{network}};
};

}  // namespace

TEST_CASE_METHOD(Fleet, "a type is fetched with all that it uses, also under loss") {
  network.set_faults({.loss = GENERATE(0.0, 0.3)});
  const Announcing out = writer(server, whole);
  const FoundType found = fetch(discovered(client, out.guid()));
  REQUIRE(found.state == Lookup::found);
  // An 8-bit integer is announced as a character.
  std::string expected = to_idl(whole);
  CHECK(to_idl(*found.type) == expected.replace(expected.find("int8 i8"), 4, "char"));
}

TEST_CASE_METHOD(Fleet, "a type that is known is not fetched again") {
  const Announcing first = writer(server, whole);
  const FoundType found = fetch(discovered(client, first.guid()));
  const Announcing second = writer(server, whole, "other");
  CHECK(type_lookup_of(client).find(discovered(client, second.guid())).type == found.type);
  CHECK(type_lookup_of(server).find(first.description()).state == Lookup::found);
}

TEST_CASE_METHOD(Fleet, "the search ends where no type is offered, or nobody answers") {
  const Writer<Raw<>, KeepLast<1>, BestEffort, Simulated> plain{server, "t", {.type_name = "T"}};
  CHECK(fetch(discovered(client, plain.guid())).state == Lookup::not_offered);
  const Announcing recursive = writer(server, type_of<described::Tree>());
  CHECK(fetch(discovered(client, recursive.guid())).state == Lookup::not_offered);

  // The client learns of the writer, and then can no longer reach its participant.
  const Announcing out = writer(server, whole);
  const GraphEndpoint endpoint = discovered(client, out.guid());
  network.set_faults({.loss = 1.0});
  CHECK(fetch(endpoint).state == Lookup::unanswered);
}

TEST_CASE_METHOD(Fleet, "a server behind a broken link is not given up, and is asked again when it returns") {
  const Announcing out = writer(server, whole);
  const GraphEndpoint endpoint = discovered(client, out.guid());
  network.set_faults({.loss = 1.0});
  while (graph_of(client).endpoints().contains(out.guid())) {
    REQUIRE(type_lookup_of(client).find(endpoint).state == Lookup::pending);
    network.run_for(1s);
  }
  network.set_faults({});
  CHECK(fetch(discovered(client, out.guid())).state == Lookup::found);
}

TEST_CASE_METHOD(Fleet, "more types than are fetched at once, or remembered, are all found") {
  std::list<Announcing> writers;
  std::vector<GraphEndpoint> endpoints;
  for (int i = 0; i < 300; ++i) {
    Type type = type_of<described::Point>();
    type.name += std::to_string(i);
    endpoints.emplace_back(
        writers.emplace_back(server, "t", WriterOptions{.type_name = "T", .type = &type}).description());
  }
  discovered(client, writers.back().guid());
  const auto is_found = [&](const GraphEndpoint& endpoint) {
    const Lookup state = type_lookup_of(client).find(endpoint).state;
    if (state != Lookup::found && state != Lookup::pending) FAIL("a fetch has failed");
    return state == Lookup::found;
  };
  for (int round = 0; round < 100 && !endpoints.empty(); ++round) {
    std::erase_if(endpoints, is_found);
    network.run_for(20ms);
  }
  CHECK(endpoints.empty());
}

TEST_CASE_METHOD(Fleet, "a type that breaks a rule is unusable") {
  Type twice = type_of<described::Point>();
  twice.members[1].id = twice.members[0].id;
  const Announcing out = writer(server, twice);
  CHECK(fetch(discovered(client, out.guid())).state == Lookup::unusable);
}

TEST_CASE_METHOD(Fleet, "a participant without the service neither announces nor keeps type information") {
  Participant<Simulated, WithoutTypeLookup> plain{Simulated{network}};
  const Announcing silent = writer(plain, whole);
  CHECK(discovered(client, silent.guid()).type_information.empty());
  const Announcing out = writer(server, whole);
  CHECK(discovered(plain, out.guid()).type_information.empty());
  CHECK_FALSE(discovered(client, out.guid()).type_information.empty());
}

TEST_CASE("the fuzz target of types finds nothing in its corpus, whole or damaged") {
  fuzz::Random random{1};
  for (const fuzz::Bytes& entry : fuzz::Types::corpus()) {
    for (int copy = 0; copy < 50; ++copy) {
      fuzz::Bytes input = entry;
      if (copy > 0) random.damage(input);
      REQUIRE_NOTHROW(fuzz::Types::run(fuzz::copy_of(input)));
    }
  }
}
