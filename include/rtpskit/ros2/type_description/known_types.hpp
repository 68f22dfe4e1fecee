#pragma once

// Ties each type hash that an endpoint announces to its description. All of it is constant data.

#include <rtpskit/ros2/type_description/reflection.hpp>

namespace rtpskit::ros2::detail {

struct KnownType {
  /// Null for a type that states no hash, which nobody can ask for.
  const char* type_hash = nullptr;
  /// Null if ROS has no way to describe the type.
  const IndividualTypeDescription* description = nullptr;
};

template <class Facts>
concept StatesHash = requires { Facts::type_hash; };

/// `Facts` is a `Topic`, or a struct of that form.
template <class Facts>
inline constexpr const IndividualTypeDescription* description_in = nullptr;
template <StatesDescription Facts>
inline constexpr const IndividualTypeDescription* description_in<Facts> = &Facts::ros_description;
template <class Message>
  requires(!StatesDescription<Topic<Message>>)
inline constexpr const IndividualTypeDescription* description_in<Topic<Message>> = description_of<Message>();

/// Whether `description_in` has one. Under `-fsanitize=null`, g++ cannot compare that with null at compile
/// time.
template <class Facts>
inline constexpr bool is_described = StatesDescription<Facts>;
template <class Message>
inline constexpr bool is_described<Topic<Message>> = is_describable<Message>();

template <class Facts>
inline constexpr KnownType known_message{nullptr, description_in<Facts>};
template <StatesHash Facts>
inline constexpr KnownType known_message<Facts>{Facts::type_hash, description_in<Facts>};

/// The two types that ROS derives from a request and a response: the service as a whole, and the message of
/// its introspection topic.
template <const IndividualTypeDescription& Request, const IndividualTypeDescription& Response>
struct ImplicitServiceTypes {
  template <bool IsEvent>
  static constexpr Name name = [] {
    std::string_view service = Request.type_name;
    if (service.ends_with("_Request")) service.remove_suffix(8);
    Name text;
    append(text, {service, IsEvent ? "_Event" : ""});
    return text;
  }();
  static constexpr auto event_name = compact<name<true>>();
  static constexpr auto service_name = compact<name<false>>();

  static constexpr std::uint8_t at_most_one = bounded_sequence_ids + nested_type_id;
  static constexpr std::array<FieldDescription, 3> event_fields{{
      {"info", nested_type_id, 0, 0, &standard::ServiceEventInfo::ros_description},
      {"request", at_most_one, 1, 0, &Request},
      {"response", at_most_one, 1, 0, &Response},
  }};
  static constexpr IndividualTypeDescription event{event_name.data(), event_fields};

  static constexpr std::array<FieldDescription, 3> service_fields{{
      {"request_message", nested_type_id, 0, 0, &Request},
      {"response_message", nested_type_id, 0, 0, &Response},
      {"event_message", nested_type_id, 0, 0, &event},
  }};
  static constexpr IndividualTypeDescription service{service_name.data(), service_fields};
};

/// A service as a whole, whose hash is in `Whole`.
template <class Whole, class Request = typename Whole::Request, class Response = typename Whole::Response>
inline constexpr KnownType known_service = [] {
  KnownType type;
  if constexpr (StatesHash<Whole>) {
    type.type_hash = Whole::type_hash;
    if constexpr (is_described<Request> && is_described<Response>)
      type.description = &ImplicitServiceTypes<*description_in<Request>, *description_in<Response>>::service;
  }
  return type;
}();

}  // namespace rtpskit::ros2::detail
