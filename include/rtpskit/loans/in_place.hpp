#pragma once

// Plain samples that are used where their payload is, with no copy. `cdr/plain.hpp` says which types allow
// it.

#include <rtpskit/cdr/plain.hpp>
#include <rtpskit/core/payload_buffer.hpp>

namespace rtpskit::detail {

/// A struct of numbers, and of arrays and structs of them, that has the described codec.
template <class Sample>
concept PlainSample =
    std::same_as<typename Codec<Sample>::DescribedSample, Sample> && cdr::detail::Plain<Sample>::only_numbers;

/// A sample of at most this size may fit a datagram, and is then not passed by reference.
inline constexpr std::size_t largest_copied_sample = 1472;

template <class Sample>
concept IsReadInPlace = has_payload_buffers && sizeof(Sample) > largest_copied_sample&& PlainSample<Sample>;

/// Whether the fields of `sample` are where a payload in that representation has them, and end within `size`.
template <PlainSample Sample>
bool has_layout_of_cdr(const Sample& sample, Representation as, std::size_t size) {
  std::size_t end = 0;
  return cdr::detail::Plain<Sample>::is_in_place(sample, &sample, end, as) && end <= size;
}

/// The sample in a buffer, if it can be read there. It keeps the buffer, which a callback may outlast
/// otherwise.
template <class Sample>
class InPlace {
 public:
  explicit InPlace(PayloadBuffer* /*buffer*/) {}
  constexpr explicit operator bool() const { return false; }
  const Sample& operator*() const { __builtin_unreachable(); }
};

template <IsReadInPlace Sample>
class InPlace<Sample> {
 public:
  /// `buffer` may be null. Its bytes are untrusted.
  explicit InPlace(PayloadBuffer* buffer) {
    if (buffer == nullptr) return;
    cdr::Reader in{buffer->bytes};
    const ByteView fields = in.bytes(in.remaining());
    // The struct may end in padding that the payload lacks. Being aligned, that is in the same page.
    if (in.order() != native_order || align_up(fields.size(), alignof(Sample)) < sizeof(Sample) ||
        reinterpret_cast<std::uintptr_t>(fields.data()) % alignof(Sample) != 0)
      return;
    const auto* sample = reinterpret_cast<const Sample*>(fields.data());
    if (!has_layout_of_cdr(*sample, in.representation(), fields.size())) return;
    sample_ = sample;
    buffer_ = buffer;
  }

  explicit operator bool() const { return sample_ != nullptr; }
  const Sample& operator*() const { return *sample_; }

 private:
  const Sample* sample_ = nullptr;
  BufferRef buffer_;
};

}  // namespace rtpskit::detail
