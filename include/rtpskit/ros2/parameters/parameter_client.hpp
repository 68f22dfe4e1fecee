#pragma once

// Reads and sets the parameters of another node, through its standard services.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/parameters/descriptor.hpp>
#include <rtpskit/ros2/standard_types.hpp>
#include <rtpskit/ros2/untyped_client.hpp>

namespace rtpskit::ros2 {

/// A parameter's name and a value for it.
struct NamedValue {
  /// The parameter's name.
  std::string name;
  /// The value.
  ParameterValue value;
};

/// What another node says of one of its parameters.
struct ParameterDescription {
  /// The type of its value.
  ParameterType type = ParameterType::not_set;
  /// What it means.
  std::string description;
  /// In words, what the node asks of a value beyond its range.
  std::string additional_constraints;
  /// It cannot be set.
  bool read_only = false;
  /// It takes values of any type.
  bool dynamic_typing = false;
  /// Its range, if it holds floating-point numbers.
  std::optional<ParameterRange<double>> floating_point_range;
  /// Its range, if it holds integers.
  std::optional<ParameterRange<std::int64_t>> integer_range;
};

namespace detail {

/// Decodes the reply of `get_parameters` for one name. ROS answers an unknown one with an empty list.
template <class T>
Result<T> decode_parameter(cdr::Reader& in) {
  Result<T> outcome = Error::parameter_not_set;
  const SequenceView<ValueView> values{in};
  if (!in.ok()) return outcome;
  values.for_each([&](const ValueView& view) {
    if (view.type == ParameterType::not_set) return;
    outcome = T{};
    if (read_value(view, *outcome) != nullptr) outcome = Error::invalid_parameter_value;
  });
  return outcome;
}

inline Result<SetResult> decode_set_result(cdr::Reader& in) {
  SetResult result;
  in.read(result.successful, result.reason);
  return result;
}

template <class Names>
Result<Names> decode_names(cdr::Reader& in) {
  Result<Names> names{Names{}};
  in.read(*names);
  return names;
}

template <class Number>
void read_range(cdr::Reader& in, std::optional<ParameterRange<Number>>& range) {
  for (std::size_t count = in.length(3 * sizeof(Number)); count > 0; --count) {
    range.emplace();
    in.read(range->from, range->to, range->step);
  }
}

inline Result<ParameterDescription> decode_description(cdr::Reader& in) {
  if (in.length(1) == 0) return Error::parameter_not_set;
  ParameterDescription found;
  (void)in.string();
  found.type = ParameterType{in.number<std::uint8_t>()};
  if (found.type > ParameterType::string_array) in.fail(Error::invalid_payload);
  in.read(found.description, found.additional_constraints, found.read_only, found.dynamic_typing);
  read_range(in, found.floating_point_range);
  read_range(in, found.integer_range);
  if (found.type == ParameterType::not_set && !found.dynamic_typing) return Error::parameter_not_set;
  return found;
}

/// The request of `get_parameters` or `describe_parameters`.
struct OneName {
  std::string_view name;

  void operator()(Output& out) const { out.write(std::uint32_t{1}, name); }
};

/// The requests of `set_parameters_atomically`.
template <class T>
struct OneValue {
  std::string_view name;
  const T& value;

  void operator()(Output& out) const {
    out.write(std::uint32_t{1}, name);
    write_value(out, value);
  }
};

struct ManyValues {
  const std::vector<NamedValue>& values;

  void operator()(Output& out) const {
    out.length(values.size());
    for (const NamedValue& each : values) {
      out.write(each.name);
      write_value(out, each.value);
    }
  }
};

/// The request of `list_parameters`: no prefixes, and no limit of depth.
struct AllNames {
  void operator()(Output& out) const { out.write(std::uint32_t{0}, std::uint64_t{0}); }
};

}  // namespace detail

/// Reads and sets the parameters of one node, here or elsewhere. Each call waits for that node within its
/// timeout, and ends as that of a `Client` does. Each has a form with a function, and an `async_` form with a
/// completion token.
///
/// With fixed storage it is four writers and four readers. Of the `Capacity`, `samples` counts the open calls
/// of each kind, and `name_bytes` the other node's full name. `sample_bytes` is 512 by default, or what fits
/// a datagram.
template <detail::StoragePolicy Storage = Heap, class Transport = Udp, class... Features>
class ParameterClient final {
  static constexpr std::size_t max_bytes =
      detail::sample_bytes_or<Storage, detail::sendable_bytes<512, Transport, Features...>>;

 public:
  /// Makes a client of the node `remote`, whose name is resolved relative to `node`, and copied.
  ParameterClient(NodeBase<Transport>& node, std::string_view remote)
      : get_{open<detail::standard::GetParameters>(node, remote, "/get_parameters")},
        set_{open<detail::standard::SetParametersAtomically>(node, remote, "/set_parameters_atomically")},
        list_{open<detail::standard::ListParameters>(node, remote, "/list_parameters")},
        describe_{open<detail::standard::DescribeParameters>(node, remote, "/describe_parameters")} {}

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const {
    return detail::first_error(get_.error(), set_.error(), list_.error(), describe_.error());
  }

  /// Returns whether the node's services are matched.
  bool is_available() const {
    return get_.is_available() && set_.is_available() && list_.is_available() && describe_.is_available();
  }

  /// Ends the open calls, and gives each function `cancelled` before it returns. A function must not destroy
  /// the client.
  void cancel() {
    for (AnyClient* client : {&get_, &set_, &list_, &describe_}) client->cancel();
  }

  /// Gives `function(const Result<T>&)` the value. It fails with `parameter_not_set` if the node has none of
  /// that name, and with `invalid_parameter_value` if it is no `T`.
  template <class T = ParameterValue, class Function>
  Result<> get(std::string_view name, Duration timeout, Function function) {
    return call<&detail::decode_parameter<T>>(get_, detail::OneName{name}, timeout, std::move(function));
  }
  /// As `get`, with a completion token.
  template <class T = ParameterValue, class Token>
  auto async_get(std::string_view name, Duration timeout, Token&& token) {
    return get_.template async_call<T, &detail::decode_parameter<T>>(detail::OneName{name}, timeout,
                                                                     std::forward<Token>(token));
  }

  /// Gives `function(const Result<SetResult>&)` the node's answer, which may be a refusal. In firmware the
  /// reason is valid only during that call.
  template <class T, class Function>
  Result<> set(std::string_view name, const T& value, Duration timeout, Function function) {
    return call<&detail::decode_set_result>(set_, detail::OneValue<T>{name, value}, timeout,
                                            std::move(function));
  }
  /// As `set`, with a completion token.
  template <class T, class Token>
  auto async_set(std::string_view name, const T& value, Duration timeout, Token&& token) {
    return set_.template async_call<SetResult, &detail::decode_set_result>(
        detail::OneValue<T>{name, value}, timeout, std::forward<Token>(token));
  }

  /// As `set`, for several parameters, of which the node sets all or none.
  template <class Function>
  Result<> set_atomically(const std::vector<NamedValue>& values, Duration timeout, Function function) {
    return call<&detail::decode_set_result>(set_, detail::ManyValues{values}, timeout, std::move(function));
  }
  /// As `set_atomically`, with a completion token.
  template <class Token>
  auto async_set_atomically(const std::vector<NamedValue>& values, Duration timeout, Token&& token) {
    return set_.template async_call<SetResult, &detail::decode_set_result>(
        detail::ManyValues{values}, timeout, std::forward<Token>(token));
  }

  /// Gives `function(const Result<Names>&)` the names of all parameters. `Names` is any sequence of strings.
  template <class Names = std::vector<std::string>, class Function>
  Result<> list(Duration timeout, Function function) {
    return call<&detail::decode_names<Names>>(list_, detail::AllNames{}, timeout, std::move(function));
  }
  /// As `list`, with a completion token.
  template <class Token>
  auto async_list(Duration timeout, Token&& token) {
    using Names = std::vector<std::string>;
    return list_.template async_call<Names, &detail::decode_names<Names>>(detail::AllNames{}, timeout,
                                                                          std::forward<Token>(token));
  }

  /// Gives `function(const Result<ParameterDescription>&)` the descriptor, or `parameter_not_set`. It
  /// allocates.
  template <class Function>
  Result<> describe(std::string_view name, Duration timeout, Function function) {
    return call<&detail::decode_description>(describe_, detail::OneName{name}, timeout, std::move(function));
  }
  /// As `describe`, with a completion token.
  template <class Token>
  auto async_describe(std::string_view name, Duration timeout, Token&& token) {
    return describe_.template async_call<ParameterDescription, &detail::decode_description>(
        detail::OneName{name}, timeout, std::forward<Token>(token));
  }

 private:
  using AnyClient =
      detail::UntypedClient<detail::StandardStorage<Storage>, max_bytes, max_bytes, Transport, Features...>;

  template <class Facts>
  static AnyClient open(NodeBase<Transport>& node, std::string_view remote, std::string_view service) {
    return {node, detail::concatenated(remote, service), detail::service_interface_from<Facts>};
  }

  template <auto Decode, class Function>
  static Result<> call(AnyClient& client, detail::Body request, Duration timeout, Function function) {
    return client.template call_decoding<Decode>(request, timeout, std::move(function)).error();
  }

  AnyClient get_, set_, list_, describe_;
};

}  // namespace rtpskit::ros2
