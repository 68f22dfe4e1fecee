#pragma once

// Gives a reader on Cyclone DDS 11 its own form of the wide strings in a request, reply or feedback. A
// topic's writer has a `SampleTranscoder` for that, but these writers know no type. So the `Interface` of a
// type that differs there has a function that reads its fields and writes them again.

#include <rtpskit/endpoint/writer_core.hpp>
#include <rtpskit/ros2/body.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <tuple>
#include <vector>

namespace rtpskit::ros2::detail {

using Recode = void (*)(cdr::Reader&, Output&);

/// Returns the function for a message of those fields, or null if every peer has the same form of it. Only a
/// host converts.
template <class... Fields>
constexpr Recode recoder_for() {
  if constexpr (is_hosted && (cdr::detail::holds<Fields, cdr::detail::DiffersInCyclone> || ...)) {
    return [](cdr::Reader& in, Output& out) {
      std::tuple<Fields...> values;
      std::apply([&](Fields&... each) { ((read_message(in, each), out.message(each)), ...); }, values);
    };
  }
  return nullptr;
}

/// Returns the dialect in which a peer's untyped messages are read.
inline HostDialect cdr_dialect_of(const Peer& peer) { return peer.quirks->cdr_dialect; }

class BodyTranscoder final : Transcoder {
 public:
  /// It does nothing if `recode` is null. `header_words` counts the 64-bit numbers before the message.
  BodyTranscoder(WriterHost host, Recode recode, std::size_t header_words)
      : recode_{recode}, header_words_{header_words} {
    // Each reader then gets a DATA of its own.
    alters_for_any = alters_for_group = true;
    if (recode != nullptr) host.machine().sender().add(static_cast<Transcoder&>(*this));
  }

 private:
  static bool differs(const Peer& peer) { return cdr_dialect_of(peer) == CdrDialect::cyclone; }

  bool alters_samples_for(const Proxy& reader) const override { return differs(*reader.peer); }

  /// The last result is kept, since each fragment asks for it.
  ByteView payload_for(const CacheChange& change, const Addressee& to) override {
    if (!differs(to.peer)) return change.payload();
    if (std::exchange(encoded_change_, change.sequence_number) == change.sequence_number) return encoded_;
    const auto fields = [&](Output& out) {
      cdr::Reader in{change.payload()};
      for (std::size_t word = 0; word < header_words_; ++word) out.write(in.number<std::uint64_t>());
      recode_(in, out);
    };
    const Body body{fields};
    const Result<std::size_t> size = body.payload_size(CdrDialect::cyclone);
    encoded_.resize(size ? *size : 0);
    if (size) body.serialize(encoded_, CdrDialect::cyclone);
    return encoded_;
  }

  Recode recode_;
  std::size_t header_words_;
  SequenceNumber encoded_change_;
  std::vector<std::uint8_t> encoded_;
};

}  // namespace rtpskit::ros2::detail
