#pragma once

// The fields of a ROS message, with their type erased. A node has a dozen standard endpoints, and with this
// they share one compiled writer and reader. They also write their fields straight from the node's state,
// and read them in place, so they need no struct with a capacity for each sequence.

#include <rtpskit/cdr/described_codec.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/core/storage.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::ros2::detail {

/// Either of the two CDR streams that a message is written to: first a `Sizer`, and then a `Writer`.
class Output {
 public:
  explicit Output(cdr::Sizer& sizer) : sizer_{&sizer} {}
  explicit Output(cdr::Writer& writer) : writer_{&writer} {}

  template <class... Values>
  void write(const Values&... values) {
    (write_one(values), ...);
  }

  /// Writes the length that begins a sequence.
  void length(std::size_t count) { write(static_cast<std::uint32_t>(count)); }

  /// Writes numbers that follow each other, as one copy.
  template <class Number>
  void numbers(const Number* first, std::size_t count) {
    sizer_ != nullptr ? sizer_->numbers<sizeof(Number)>(first, count)
                      : writer_->numbers<sizeof(Number)>(first, count);
  }

  /// Writes a user's message, within the memory allowance of its `Topic`.
  template <class Message>
  void message(const Message& fields) {
    if (sizer_ != nullptr) cdr::detail::apply_memory_allowance<Message>(*sizer_);
    write(fields);
  }

 private:
  template <class Value>
  void write_one(const Value& value) {
    sizer_ != nullptr ? sizer_->write(value) : writer_->write(value);
  }

  cdr::Sizer* sizer_ = nullptr;
  cdr::Writer* writer_ = nullptr;
};

/// Firmware reads and writes untyped messages in the standard dialect alone.
using HostDialect = IfEnabled<Capability::hosted, CdrDialect>;

/// Returns a reader at the first field of a payload.
inline cdr::Reader fields_of(ByteView payload, HostDialect dialect) {
  return cdr::Reader{payload, Extensibility::final, cdr::default_max_depth, dialect};
}

/// Refers to a message, or to a `function(Output&)` that writes the same fields each time. What it refers to
/// must outlive it.
class Body {
 public:
  Body() = default;

  template <class Source>
    requires(!std::same_as<Source, Body>)
  Body(const Source& source) : source_{&source}, write_{&write_from<Source>} {}

  void write(Output& out) const { write_(out, source_); }

  /// Checks the fields, and returns the size of a payload that has only them.
  Result<std::size_t> payload_size(HostDialect dialect = {}) const {
    cdr::Sizer sizer{Representation::xcdr1, cdr::default_max_depth, dialect};
    Output out{sizer};
    write(out);
    return sizer.finish();
  }

  /// `payload` must have the length that `payload_size` returned.
  void serialize(ByteSpan payload, HostDialect dialect = {}) const {
    cdr::Writer writer{payload, Representation::xcdr1, Extensibility::final, dialect};
    Output out{writer};
    write(out);
    writer.finish();
  }

 private:
  template <class Source>
  static void write_from(Output& out, const void* erased) {
    const Source& source = *static_cast<const Source*>(erased);
    if constexpr (std::is_invocable_v<const Source&, Output&>) {
      source(out);
    } else {
      out.message(source);
    }
  }

  const void* source_ = nullptr;
  void (*write_)(Output&, const void*) = nullptr;
};

/// Writes again the fields of a payload that `Body::serialize` has made. They keep their alignment only at a
/// multiple of eight bytes.
struct SerializedFields {
  ByteView payload;

  void operator()(Output& out) const {
    const std::size_t padding = payload[3];
    out.numbers(payload.data() + cdr::header_size, payload.size() - cdr::header_size - padding);
  }
};

/// Reads a user's message, within the memory allowance of its `Topic`.
template <class Message>
void read_message(cdr::Reader& in, Message& message) {
  cdr::detail::apply_memory_allowance<Message>(in);
  in.read(message);
}

/// A sequence of strings or structs in a received payload. It is checked once, and decoded at each visit.
template <class Element>
class SequenceView {
 public:
  /// Reads past the sequence. If that fails, or it has more than `bound` elements, `in` has the error.
  explicit SequenceView(cdr::Reader& in, std::size_t bound = unlimited) : first_{in} {
    in.delimited([&] {
      size_ = in.length(sizeof(std::uint32_t));
      if (size_ > bound) in.fail(Error::bound_exceeded);
      first_ = in;
      for (std::size_t index = 0; index < size_ && in.ok(); ++index) (void)next(in);
    });
  }

  std::size_t size() const { return size_; }

  template <class Visit>
  void for_each(Visit visit) const {
    cdr::Reader in = first_;
    for (std::size_t index = 0; index < size_; ++index) visit(next(in));
  }

 private:
  static Element next(cdr::Reader& in) {
    if constexpr (std::same_as<Element, std::string_view>) {
      return in.string();
    } else {
      return Element{in};
    }
  }

  cdr::Reader first_;
  std::size_t size_ = 0;
};

/// The sample type of the standard topics. A received one keeps its payload undecoded.
struct UntypedMessage {
  Body body{};
  ByteView payload{};
};

/// `Storage` with another `sample_bytes`, and with room for the standard part of its endpoint's names.
template <class Storage, std::size_t SampleBytes>
struct StandardStorageFor : std::type_identity<Storage> {};

template <Capacity Room, std::size_t SampleBytes>
struct StandardStorageFor<Fixed<Room>, SampleBytes> {
  /// `rq`, `/set_parameters_atomically`, `Request` and the name of that type are the longest.
  static constexpr std::size_t standard_name_bytes = 96;
  static constexpr Capacity room = [] {
    Capacity changed = Room;
    changed.sample_bytes = SampleBytes == unlimited ? 0 : SampleBytes;
    changed.name_bytes += standard_name_bytes;
    return changed;
  }();
  using type = Fixed<room>;
};

template <class Storage, std::size_t SampleBytes = 0>
using StandardStorage = typename StandardStorageFor<Storage, SampleBytes>::type;

/// The longest payload of an endpoint with that storage: what its capacity states, or else `Default`.
template <class Storage, std::size_t Default>
inline constexpr std::size_t sample_bytes_or =
    !Storage::is_fixed                    ? unlimited
    : Storage::capacity.sample_bytes != 0 ? align_up(Storage::capacity.sample_bytes, 4)
                                          : Default;

/// The same, where the payload is a `Message` after a prefix of that many bytes.
template <class Storage, class Message, std::size_t Prefix>
inline constexpr std::size_t sample_bytes_for =
    sample_bytes_or<Storage, cdr::end_of(max_payload_size<Message>, 1, Prefix)>;

}  // namespace rtpskit::ros2::detail

template <>
struct rtpskit::Codec<rtpskit::ros2::detail::UntypedMessage> {
  using Message = ros2::detail::UntypedMessage;

  static constexpr bool borrows = true;

  static Result<std::size_t> size(const Message& message, Representation /*as*/) {
    return message.body.payload_size();
  }

  static void serialize(const Message& message, Representation /*as*/, ByteSpan payload) {
    message.body.serialize(payload);
  }

  static Result<> deserialize(ByteView payload, Message& message) {
    message.payload = payload;
    return {};
  }
};
