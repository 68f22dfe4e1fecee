#pragma once

// Answers the requests of ROS's six parameter services from a node's list of parameters.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/parameters/parameter_base.hpp>
#include <rtpskit/ros2/untyped_service.hpp>

namespace rtpskit::ros2::detail {

/// Each name in a request is searched for among the node's parameters, so these bound the time that one
/// takes.
inline constexpr std::size_t max_names = 4096;
inline constexpr std::size_t max_prefixes = 256;

/// The request of `list_parameters`.
class ParameterFilter {
 public:
  explicit ParameterFilter(cdr::Reader& in)
      : prefixes_{in, max_prefixes}, depth_{in.number<std::uint64_t>()} {}

  /// A name matches a prefix that it equals, or that it goes on from after a dot.
  bool matches(std::string_view name) const {
    bool found = prefixes_.size() == 0 && is_within_depth(name);
    prefixes_.for_each([&](std::string_view prefix) {
      const std::string_view rest = slice(name, prefix.size());
      if (name.starts_with(prefix) &&
          (rest.empty() || (rest.front() == '.' && is_within_depth(slice(rest, 1)))))
        found = true;
    });
    return found;
  }

 private:
  /// A depth of zero has no limit.
  bool is_within_depth(std::string_view name) const {
    return depth_ == 0 || static_cast<std::uint64_t>(std::ranges::count(name, '.')) < depth_;
  }

  SequenceView<std::string_view> prefixes_;
  std::uint64_t depth_;
};

class ParameterServer : public ParameterEvents {
 protected:
  using ParameterEvents::ParameterEvents;
  ~ParameterServer() = default;

  /// As the service's definition says, a parameter that the node lacks is answered as not set.
  void get(IncomingRequest& request) const {
    answer_each(request, [](Output& out, std::string_view /*name*/, const ParameterBase* parameter) {
      parameter != nullptr ? parameter->write_value(out) : write_value(out, std::monostate{});
    });
  }

  void get_types(IncomingRequest& request) const {
    answer_each(request, [](Output& out, std::string_view /*name*/, const ParameterBase* parameter) {
      write_type(out, parameter);
    });
  }

  void describe(IncomingRequest& request) const {
    answer_each(request, [](Output& out, std::string_view name, const ParameterBase* parameter) {
      out.write(name);
      write_type(out, parameter);
      if (parameter != nullptr) return parameter->write_descriptor(out);
      // NOLINTNEXTLINE(readability-redundant-string-init): it must not be null.
      constexpr std::string_view no_text = "";
      out.write(no_text, no_text, false, false, std::uint32_t{0}, std::uint32_t{0});
    });
  }

  void list(IncomingRequest& request) const {
    const ParameterFilter filter{request.fields};
    if (!request.is_valid()) return;
    answer_or_refuse(request, [&](Output& out) {
      write_texts(out,
                  [&](const ParameterBase& each) { return filter.matches(each.name()) ? each.name() : ""; });
      write_texts(out, [&](const ParameterBase& each) { return new_prefix_of(each, filter); });
    });
  }

  /// Sets each value that its parameter accepts. `results` has room for as many as a request can hold.
  template <class Results>
  void set(IncomingRequest& request, Results results) {
    const NamedValues values{request.fields, max_names};
    if (!request.is_valid()) return;
    values.for_each([&](const NamedValueView& each) {
      SetResult result = check(each);
      if (ParameterBase* parameter = result ? assign(each) : nullptr) parameter->publish(Change::changed);
      (void)results.push_back(std::move(result));
    });
    answer_with_reasons(request, [&](Output& out, bool has_reasons) {
      out.length(results.size());
      for (const SetResult& result : results) write_result(out, result, has_reasons);
    });
    report_changes(request);
  }

  /// Sets all values if each is accepted, and otherwise none.
  void set_atomically(IncomingRequest& request) {
    const NamedValues values{request.fields, max_names};
    if (!request.is_valid()) return;
    const SetResult result = check_together(values);
    if (result) {
      values.for_each([&](const NamedValueView& each) { assign(each); });
      publish(Change::changed, [&](Output& out) {
        out.length(values.size());
        values.for_each([&](const NamedValueView& each) {
          out.write(each.name);
          const ParameterBase* parameter = ParameterBase::find(node, each.name);
          parameter != nullptr ? parameter->write_value(out) : write_value(out, std::monostate{});
        });
      });
    }
    answer_with_reasons(request,
                        [&](Output& out, bool has_reason) { write_result(out, result, has_reason); });
    report_changes(request);
  }

 private:
  /// A reply that does not fit becomes one with empty lists, which is how ROS's own nodes refuse a request.
  static void answer_or_refuse(IncomingRequest& request, Body response) {
    if (request.answer(response) == Error::sample_too_large)
      request.answer([](Output& out) { out.write(std::uint32_t{0}, std::uint32_t{0}); });
  }

  /// The reasons are left out if they do not fit.
  template <class Write>
  static void answer_with_reasons(IncomingRequest& request, Write write) {
    bool has_reasons = true;
    const auto fields = [&](Output& out) { write(out, has_reasons); };
    if (request.answer(fields) != Error::sample_too_large) return;
    has_reasons = false;
    request.answer(fields);
  }

  static void write_result(Output& out, const SetResult& result, bool has_reason) {
    out.write(result.successful, has_reason ? std::string_view{result.reason} : "");
  }

  static void write_type(Output& out, const ParameterBase* parameter) {
    out.write(static_cast<std::uint8_t>(parameter != nullptr ? parameter->type() : ParameterType::not_set));
  }

  /// Answers a request that is a list of names with one element for each.
  void answer_each(IncomingRequest& request,
                   void (*write)(Output&, std::string_view name, const ParameterBase*)) const {
    const SequenceView<std::string_view> names{request.fields, max_names};
    if (!request.is_valid()) return;
    answer_or_refuse(request, [&](Output& out) {
      out.length(names.size());
      names.for_each([&](std::string_view name) { write(out, name, ParameterBase::find(node, name)); });
    });
  }

  /// Writes the sequence of what `text_of` returns for the parameters, where that is not empty.
  template <class TextOf>
  void write_texts(Output& out, TextOf text_of) const {
    std::size_t count = 0;
    for_each_part<ParameterBase>(
        node, [&](const ParameterBase& each) { count += text_of(each).empty() ? 0U : 1U; });
    out.length(count);
    for_each_part<ParameterBase>(node, [&](const ParameterBase& each) {
      if (const std::string_view text = text_of(each); !text.empty()) out.write(text);
    });
  }

  /// Returns what comes before the last dot.
  static std::string_view prefix_of(std::string_view name) {
    while (!name.empty() && name.back() != '.') name.remove_suffix(1);
    return name.empty() ? name : slice(name, 0, name.size() - 1);
  }

  /// Returns the prefix of a listed parameter, unless an earlier one has it too.
  std::string_view new_prefix_of(const ParameterBase& parameter, const ParameterFilter& filter) const {
    const std::string_view prefix = prefix_of(parameter.name());
    if (prefix.empty()) return prefix;
    const auto has_prefix = [&](const ParameterBase& each) {
      return prefix_of(each.name()) == prefix && filter.matches(each.name());
    };
    return find_part<ParameterBase>(node, has_prefix) == &parameter ? prefix : "";
  }

  SetResult check(const NamedValueView& proposed) const {
    ParameterBase* parameter = ParameterBase::find(node, proposed.name);
    return parameter != nullptr ? parameter->check(proposed.value)
                                : SetResult{false, "the node has no parameter of that name"};
  }

  SetResult check_together(const NamedValues& values) {
    proposal = &values;
    SetResult result;
    values.for_each([&](const NamedValueView& each) {
      if (!result) return;
      result = check(each);
      if constexpr (is_hosted) {
        if (!result && values.size() > 1)
          result.reason = std::string{each.name}.append(": ").append(result.reason);
      }
    });
    proposal = nullptr;
    return result;
  }

  ParameterBase* assign(const NamedValueView& accepted) const {
    ParameterBase* parameter = ParameterBase::find(node, accepted.name);
    if (parameter == nullptr) return nullptr;
    parameter->assign(accepted.value);
    parameter->has_unreported_change = true;
    return parameter;
  }

  /// A function may make or destroy any parameter, or this service, so the search begins anew each time.
  void report_changes(const IncomingRequest& request) const {
    const auto is_due = [](ParameterBase& each) { return std::exchange(each.has_unreported_change, false); };
    while (ParameterBase* changed = request.has_service() ? find_part<ParameterBase>(node, is_due) : nullptr)
      guard_callback(request.watch(), [changed] { changed->report_change(); });
  }
};

}  // namespace rtpskit::ros2::detail
