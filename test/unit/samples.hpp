#pragma once

#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>
#include <string>
#include <vector>
#include "catch.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace std::chrono_literals;

struct Count {
  std::uint32_t key = 0;
  std::uint32_t value = 0;
};
BOOST_DESCRIBE_STRUCT(Count, (), (key, value))

struct CountWithKey {
  using key = Key<&Count::key>;
};
struct CountWithoutKey {};

/// It has no key in the tests of the smallest configuration.
template <>
struct rtpskit::Topic<Count> : std::conditional_t<enabled<Capability::keys>, CountWithKey, CountWithoutKey> {
  static constexpr auto type_name = "test::Count";
};

/// Its key hash is a digest, and it can be of any size.
struct Blob {
  std::string name;
  std::vector<std::uint8_t> bytes;
  friend bool operator==(const Blob&, const Blob&) = default;
};
BOOST_DESCRIBE_STRUCT(Blob, (), (name, bytes))

template <>
struct rtpskit::Topic<Blob> {
  static constexpr auto type_name = "test::Blob";
  using key = Key<&Blob::name>;
};

inline Blob make_blob(std::size_t size, unsigned salt = 0) {
  Blob blob{"blob", std::vector<std::uint8_t>(size)};
  for (std::size_t i = 0; i < size; ++i) blob.bytes[i] = static_cast<std::uint8_t>((i + salt) % 251);
  return blob;
}

template <class Sample>
std::vector<std::uint8_t> serialized(const Sample& sample) {
  std::vector<std::uint8_t> bytes(*Codec<Sample>::size(sample, Representation::xcdr1));
  Codec<Sample>::serialize(sample, Representation::xcdr1, bytes);
  return bytes;
}

using Node = Participant<Simulated>;
using Values = std::vector<std::uint32_t>;

template <class History = KeepAll<>, class Reliability = Reliable, class... Features>
using CountWriter = Writer<Count, History, Reliability, Simulated, Features...>;
template <class History = KeepAll<>, class Reliability = Reliable, class... Features>
using CountReader = Reader<Count, History, Reliability, Simulated, Features...>;
template <class History = KeepAll<>, class Reliability = Reliable, class... Features>
using BlobWriter = Writer<Blob, History, Reliability, Simulated, Features...>;
template <class History = KeepAll<>, class Reliability = Reliable, class... Features>
using BlobReader = Reader<Blob, History, Reliability, Simulated, Features...>;

inline Values from_to(std::uint32_t first, std::uint32_t last) {
  Values values;
  for (std::uint32_t value = first; value <= last; ++value) values.push_back(value);
  return values;
}

template <class AnyWriter>
void write_all(AnyWriter& writer, const Values& values, std::uint32_t key = 0) {
  for (const std::uint32_t value : values) REQUIRE(writer.write({key, value}).error() == Error::none);
}

template <class AnyReader>
Values take_all(AnyReader& reader) {
  Values values;
  while (const auto received = reader.take()) values.push_back(received->sample.value);
  return values;
}

template <class Make>
Error setup_error(Make make) {
  try {
    make();
  } catch (const SetupError& error) {
    return error.error();
  }
  return Error::none;
}

/// Two participants on their own hosts.
template <class AnyNode>
struct TwoHostsWith {
  explicit TwoHostsWith(std::uint64_t seed = 1) : network{seed} {}

  /// Long enough for discovery on a clean network.
  void settle() { network.run_for(50ms); }

  template <class... Endpoints>
  void await_match(const Endpoints&... endpoints) {
    REQUIRE(network.run_until([&] { return ((endpoints.matched() > 0) && ...); }, 60s));
  }

  SimulatedNetwork network;
  AnyNode a{Simulated{network}};
  AnyNode b{Simulated{network}};
};

using TwoHosts = TwoHostsWith<Node>;
