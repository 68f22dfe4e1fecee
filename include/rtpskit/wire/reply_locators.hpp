#pragma once

// Reads the locators of INFO_REPLY and INFO_REPLY_IP4 (RTPS 2.3 §8.3.7.8). The protocol never uses them: it
// replies to the locators that discovery gave, so that nobody can direct its traffic at a third party.

#include <rtpskit/wire/fields.hpp>

namespace rtpskit::detail::wire {

/// A view of the latest INFO_REPLY or INFO_REPLY_IP4, whose locators are parsed only on demand.
class ReplyLocators {
 public:
  ReplyLocators() = default;

  /// Checks the length of the lists. If that is wrong, the view holds no locators.
  ReplyLocators(FieldReader& in, bool is_ip4, bool has_multicast)
      : lists_{in}, is_ip4_{is_ip4}, has_multicast_{has_multicast} {
    skip_list(in);
    if (has_multicast) skip_list(in);
    if (!in.ok()) lists_ = {};
  }

  /// `unicast` and `multicast` return the first usable locator of their list, or an invalid one.
  Locator unicast() const { return first_of(lists_); }

  Locator multicast() const {
    FieldReader second = lists_;
    skip_list(second);
    return has_multicast_ ? first_of(second) : Locator{};
  }

 private:
  void skip_list(FieldReader& in) const {
    // The count is capped so that the product cannot overflow. No submessage holds that many locators.
    in.skip(is_ip4_ ? 8 : std::min<std::size_t>(in.u32(), 0x10000) * locator_size);
  }

  Locator first_of(FieldReader in) const {
    Locator first;
    if (is_ip4_) {
      std::array<std::uint8_t, 4> address{};
      store(address.data(), in.u32(), ByteOrder::big);
      const std::uint32_t port = in.u32();
      return port > 0 && port <= 0xffff ? Locator::udp_v4(address, static_cast<std::uint16_t>(port)) : first;
    }
    for (std::uint32_t left = in.u32(); left > 0 && first.kind == LocatorKind::invalid; --left)
      first = in.locator();
    return first;
  }

  FieldReader lists_;
  bool is_ip4_ = false;
  bool has_multicast_ = false;
};

}  // namespace rtpskit::detail::wire
