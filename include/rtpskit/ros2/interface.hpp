#pragma once

// What an endpoint announces of its ROS type. It is a value, so that one compiled writer or reader serves
// many types.

#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/qos/type_hash.hpp>
#include <rtpskit/ros2/body_transcoder.hpp>
#include <rtpskit/ros2/names.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/type_description/known_types.hpp>

namespace rtpskit::ros2::detail {

/// `typehash=RIHS01_...;`, or nothing for a type that states no hash. `Facts` has the form of a `Topic<T>`.
template <class Facts>
inline constexpr auto hash_entry = [] {
  BoundedString<type_hash_size + 10> entry;
  if constexpr (requires { Facts::type_hash; }) {
    constexpr std::string_view hash = Facts::type_hash;
    static_assert(hash.size() == type_hash_size && hash.starts_with("RIHS01_") &&
                      hash.find_first_not_of("0123456789abcdef", 7) == std::string_view::npos,
                  "Topic<T>::type_hash must be RIHS01_ and 64 hexadecimal digits");
    Name text;
    append(text, {"typehash=", hash, ";"});
    (void)entry.assign(text);
  }
  return entry;
}();

/// Only a host keeps the description of every endpoint's type, since firmware would pay for it in flash.
using KnownOnHost = IfEnabled<Capability::hosted, const KnownType*>;

/// The type of a topic, or of a service's requests or replies.
struct Interface {
  std::string_view type_name;
  std::string_view hash_entry;
  [[no_unique_address]] KnownOnHost known = nullptr;
  [[no_unique_address]] IfEnabled<Capability::hosted, Recode> recode = nullptr;
};

/// `Fields` are the user's part of an untyped message, and what comes before that.
template <class Facts, class... Fields>
inline constexpr Interface interface_from = [] {
  static_assert(bool{ros_type_of(Facts::type_name)},
                "this is no ROS type: Topic<T>::type_name must be like \"std_msgs::msg::dds_::String_\"");
  Interface type{Facts::type_name, hash_entry<Facts>.view()};
  if constexpr (is_hosted) type.known = &known_message<Facts>;
  type.recode = recoder_for<Fields...>();
  return type;
}();

/// The interface of a user's message, which it also checks.
template <class Message, class... Fields>
constexpr const Interface& interface_of() {
  static_assert(!std::is_empty_v<Message>,
                "ROS cannot read an empty struct: give it std::uint8_t structure_needs_at_least_one_member");
  return interface_from<Topic<Message>, Fields...>;
}

struct ServiceInterface {
  const Interface& request;
  const Interface& response;
  /// The service as a whole.
  [[no_unique_address]] KnownOnHost known = nullptr;
};

template <class Whole, class Request, class Response>
constexpr KnownOnHost known_on_host() {
  // This checks the form of the hash.
  (void)hash_entry<Whole>;
  if constexpr (is_hosted) return &known_service<Whole, Request, Response>;
  return nullptr;
}

/// `Facts` has the members `Request` and `Response`, each in the form of a `Topic<T>`, and may have the
/// `type_hash` of the whole service.
template <class Facts>
inline constexpr ServiceInterface service_interface_from{
    interface_from<typename Facts::Request>, interface_from<typename Facts::Response>,
    known_on_host<Facts, typename Facts::Request, typename Facts::Response>()};

/// The interface of a user's service.
template <class Type>
inline constexpr ServiceInterface service_interface_of{
    interface_of<typename Type::Request, typename Type::Request>(),
    interface_of<typename Type::Response, typename Type::Response>(),
    known_on_host<Topic<Type>, Topic<typename Type::Request>, Topic<typename Type::Response>>()};

}  // namespace rtpskit::ros2::detail
