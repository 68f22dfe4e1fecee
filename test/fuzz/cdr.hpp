#pragma once

#include "../cdr_peers/extended_types.hpp"
#include "../cdr_peers/types.hpp"
#include "../cdr_peers/xtypes.hpp"
#include "random_sample.hpp"

namespace fuzz {

struct Tree {
  std::uint8_t label;
  std::vector<Tree> children;
  bool operator==(const Tree&) const = default;
};
BOOST_DESCRIBE_STRUCT(Tree, (), (label, children))

/// As in firmware: it has a longest payload.
struct Bounded {
  BoundedString<5> name;
  BoundedSequence<std::uint8_t, 7> octets;
  BoundedSequence<BoundedSequence<double, 2>, 2> rows;
  BoundedSequence<ours::Part, 3> parts;
  BoundedSequence<bool, 2> flags;
  bool operator==(const Bounded&) const = default;
};
BOOST_DESCRIBE_STRUCT(Bounded, (), (name, octets, rows, parts, flags))

struct Owning {
  std::string name;
  std::vector<Bytes> rows;
  bool operator==(const Owning&) const = default;
};
BOOST_DESCRIBE_STRUCT(Owning, (), (name, rows))

/// The same on the wire.
struct Borrowing {
  std::string_view name;
  std::vector<ByteView> rows;
};
BOOST_DESCRIBE_STRUCT(Borrowing, (), (name, rows))

using SampleTypes =
    boost::mp11::mp_list<ours::Everything, ours::ShortKey, ours::TextKey, ours::NestedKey, ours::Newer,
                         ours::Holder, Tree, Bounded, Owning, ours::Choice, ours::Sparse, ours::Evolving,
                         ours::Open, ours::Tables, ours::Extended, ours::Chain, ours::Cart>;

/// Whether the key payload in each representation, and the hash where it is the key, name the same instance.
template <Keyed Sample>
bool key_survives(const Sample& sample) {
  const KeyHash hash = Codec<Sample>::key_hash(sample);
  Sample key{};
  for (const Representation as : {Representation::xcdr1, Representation::xcdr2}) {
    if (!Codec<Sample>::deserialize_key(key_payload_of(sample, as), key) ||
        Codec<Sample>::key_hash(key) != hash)
      return false;
  }
  if constexpr (KeyFitsHash<Sample>)
    return Codec<Sample>::key_from_hash(hash, key) && Codec<Sample>::key_hash(key) == hash;
  return true;
}

/// The first byte picks a type, and the rest is its payload, its key payload and its key hash. What is
/// accepted survives every encoding, and does not depend on what the target held before.
struct Cdr {
  static void run(ByteView input) {
    if (input.empty()) return;
    constexpr std::size_t types = boost::mp11::mp_size<SampleTypes>::value;
    boost::mp11::mp_with_index<types>(input[0] % types, [&](auto index) {
      using Sample = boost::mp11::mp_at<SampleTypes, decltype(index)>;
      decode<Sample>(input.subspan(1));
      if constexpr (HasDialects<Sample>) {
        for (const CdrDialect dialect : {CdrDialect::fast_cdr, CdrDialect::cyclone})
          decode_in<Sample>(dialect, input.subspan(1));
      }
      if constexpr (Keyed<Sample>) decode_key<Sample>(input.subspan(1));
      if constexpr (std::same_as<Sample, Owning>) borrow(input.subspan(1));
    });
  }

  static Corpus corpus() {
    Corpus corpus;
    Random random{1};
    std::uint8_t type = 0;
    boost::mp11::mp_for_each<SampleTypes>([&]<class Sample>(Sample sample) {
      for (int i = 0; i < 3; ++i) {
        randomize(random, sample);
        Corpus payloads = payloads_of(sample);
        if constexpr (Keyed<Sample>)
          payloads.push_back(key_payload_of(sample, i == 0 ? Representation::xcdr1 : Representation::xcdr2));
        for (const Bytes& payload : payloads) append(corpus.emplace_back(1, type), payload);
      }
      ++type;
    });
    Tree deepest{};
    for (std::size_t depth = 0; depth < cdr::default_max_depth; ++depth) deepest = {1, {deepest}};
    for (const Bytes& payload : payloads_of(deepest))
      append(corpus.emplace_back(1, boost::mp11::mp_find<SampleTypes, Tree>::value), payload);
    return corpus;
  }

 private:
  template <class Sample>
  static void decode(ByteView payload) {
    static const auto earlier = [] {
      Random random{2};
      return random_sample<Sample>(random);
    }();
    Sample fresh{};
    Sample reused = earlier;
    const Result<> result = Codec<Sample>::deserialize(payload, fresh);
    require(Codec<Sample>::deserialize(payload, reused).error() == result.error(),
            "the target changes the verdict");
    if (!result) return;
    // Payloads are compared, since NaN is unequal to itself.
    const Corpus payloads = payloads_of(fresh);
    require(payload_of(reused) == payloads[0], "some of the target's earlier value remains");
    for (const Bytes& again : payloads) {
      require(Codec<Sample>::deserialize(again, reused) && payload_of(reused) == payloads[0],
              "a sample changes when it is sent again");
    }
    if constexpr (Keyed<Sample>) {
      // A key whose string holds a NUL has no key payload.
      require(!Codec<Sample>::key_size(fresh, Representation::xcdr1) || key_survives(fresh),
              "a sample's key changes");
    }
  }

  template <class Sample>
  static void decode_in(CdrDialect dialect, ByteView payload) {
    Sample sample{};
    if (!Codec<Sample>::deserialize(payload, sample, dialect)) return;
    for (const Representation as : {Representation::xcdr1, Representation::xcdr2}) {
      const Result<std::size_t> size = Codec<Sample>::size(sample, as, dialect);
      require(size && *size <= max_payload_size<Sample>, "a sample has no payload in a dialect");
      Bytes again(*size);
      Codec<Sample>::serialize(sample, as, again, dialect);
      const Bytes standard = payload_of(sample, as);
      const auto means_the_same = [&](const Bytes& bytes, CdrDialect read_in) {
        Sample copy{};
        return Codec<Sample>::deserialize(bytes, copy, read_in) && payload_of(copy, as) == standard;
      };
      require(means_the_same(again, dialect), "a sample changes when it is sent in a dialect");
      require(Codec<Sample>::differs_in(dialect, as) ||
                  (means_the_same(standard, dialect) && means_the_same(again, CdrDialect::standard)),
              "a dialect differs where the codec denies it");
    }
  }

  template <class Sample>
  static void decode_key(ByteView payload) {
    Sample key{};
    require(!Codec<Sample>::deserialize_key(payload, key) || key_survives(key),
            "a key changes when it is sent again");
    if constexpr (KeyFitsHash<Sample>) {
      KeyHash hash;
      copy_bytes(payload.first(std::min(payload.size(), hash.bytes.size())), hash.bytes.data());
      require(!Codec<Sample>::key_from_hash(hash, key) || key_survives(key), "a key from a hash changes");
    }
  }

  static void borrow(ByteView payload) {
    Owning owning;
    Borrowing borrowing;
    const Result<> result = Codec<Borrowing>::deserialize(payload, borrowing);
    require(Codec<Owning>::deserialize(payload, owning).error() == result.error() &&
                (!result || payload_of(borrowing) == payload_of(owning)),
            "borrowed fields differ from owned ones");
  }
};

}  // namespace fuzz
