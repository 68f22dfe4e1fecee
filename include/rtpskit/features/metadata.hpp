#pragma once

// The USER_DATA, TOPIC_DATA and GROUP_DATA QoS (DDS 1.4 §2.2.3.1 to §2.2.3.3). The endpoint keeps a copy of
// the bytes, and adds them to its SEDP announcement.

#include <rtpskit/endpoint/composition.hpp>

namespace rtpskit {

/// Bytes for peers' applications, which see them in the endpoint's announcement. They are copied. Each may
/// have up to 32 KiB, and in fixed storage all must fit `Capacity::metadata_bytes`; more gives
/// `Error::metadata_too_long`.
struct Metadata {
  /// USER_DATA, which describes the endpoint.
  ByteView user_data{};
  /// TOPIC_DATA, which describes its topic.
  ByteView topic_data{};
  /// GROUP_DATA, which describes its publisher or subscriber.
  ByteView group_data{};

  /// @cond INTERNAL
  template <class Traits, class Part>
  class InEither final : Part {
    RTPSKIT_REQUIRE(features, Traits);

   public:
    template <class AnyHost, class Options>
    InEither(AnyHost host, const Options& /*options*/, const Metadata& settings) {
      host.add(*this);
      const std::array all{settings.user_data, settings.topic_data, settings.group_data};
      fits_ =
          std::ranges::all_of(all, [](ByteView data) { return data.size() <= detail::max_metadata_size; }) &&
          memory_.grow_to(all[0].size() + all[1].size() + all[2].size());
      std::uint8_t* free = memory_.data();
      for (std::size_t i = 0; i < all.size() && fits_; ++i) {
        copies_[i] = {free, all[i].size()};
        free = detail::copy_bytes(all[i], free);
      }
    }

   private:
    Error problem(std::string_view& /*subject*/) const override {
      return fits_ ? Error::none : Error::metadata_too_long;
    }

    void describe(EndpointData& data) const override {
      data.user_data = copies_[0];
      data.topic_data = copies_[1];
      data.group_data = copies_[2];
    }

    detail::SlotsIn<typename Traits::Storage, std::uint8_t, Traits::capacity.metadata_bytes> memory_;
    std::array<ByteView, 3> copies_;
    bool fits_;
  };

  template <class Traits>
  using InWriter = InEither<Traits, detail::WriterPart>;
  template <class Traits>
  using InReader = InEither<Traits, detail::ReaderPart>;
  /// @endcond
};

}  // namespace rtpskit
