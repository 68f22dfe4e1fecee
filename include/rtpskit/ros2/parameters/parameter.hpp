#pragma once

// A typed ROS parameter. It holds its own value, so a node needs no storage for its parameters.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node_base.hpp>
#include <rtpskit/ros2/parameters/parameter_base.hpp>

namespace rtpskit::ros2 {

/// The type of `no_default`.
struct NoDefault {};
/// Takes the place of the default value of a parameter that the command line or a file must give.
inline constexpr NoDefault no_default;

namespace detail {

/// A validator returns whether it accepts the value, or else the reason to refuse it, which is empty if there
/// is none.
template <class Verdict>
SetResult set_result_of(const Verdict& verdict) {
  if constexpr (std::same_as<Verdict, bool>) {
    return verdict ? SetResult{} : SetResult{false, "the node has refused the value"};
  } else {
    static_assert(IsText<Verdict> && (is_hosted || std::is_trivially_copyable_v<Verdict>),
                  "a validator returns a bool, or the text of its refusal, which in firmware is a literal");
    if constexpr (std::is_pointer_v<Verdict>) {
      if (verdict == nullptr) return {};
    }
    const std::string_view reason{verdict};
    return {reason.empty(), Text{reason}};
  }
}

}  // namespace detail

/// A parameter of a node, which is declared for as long as this exists. `T` is `bool`, a number,
/// `std::string` or `BoundedString`, or a `std::vector`, `BoundedSequence` or `std::array` of those. With
/// `ParameterValue` it is dynamically typed.
template <class T>
class Parameter final : detail::ParameterBase {
  static_assert(!std::is_pointer_v<T> && !std::same_as<T, std::string_view>,
                "a parameter keeps its own text: use std::string or BoundedString");

 public:
  /// Declares the parameter. Its value is the one from the command line, or else `initial`.
  /// `validator(const T&)` is asked of every value, this first one included. It returns whether it accepts
  /// the value, or else the text of its refusal, which is empty if there is none. An exception refuses the
  /// value, and is logged. It must destroy no part of the node.
  ///
  /// The set-up errors are `invalid_parameter_name` and `invalid_parameter_value`.
  template <class Transport, class Validator = std::nullptr_t>
  Parameter(NodeBase<Transport>& owner, std::string_view name, std::type_identity_t<T> initial,
            ParameterDescriptor<T> descriptor = {}, Validator validator = nullptr)
      : ParameterBase{owner.entry(), name}, value_{std::move(initial)}, descriptor_{std::move(descriptor)} {
    set_validator(std::move(validator));
    open<Transport>(/*has_default=*/true);
  }

  /// The same, for a parameter that is the set-up error `parameter_not_set` unless the command line gives it.
  template <class Transport, std::same_as<NoDefault> Tag, class Validator = std::nullptr_t>
  Parameter(NodeBase<Transport>& owner, std::string_view name, Tag /*no_default*/,
            ParameterDescriptor<T> descriptor = {}, Validator validator = nullptr)
      : ParameterBase{owner.entry(), name}, descriptor_{std::move(descriptor)} {
    set_validator(std::move(validator));
    open<Transport>(/*has_default=*/false);
  }

  Parameter(const Parameter&) = delete;
  Parameter& operator=(const Parameter&) = delete;
  /// Withdraws the parameter from its node.
  ~Parameter() {
    if (is_declared()) publish(Change::deleted);
  }

  /// Returns why it could not be declared, with a transport that does not throw.
  Error error() const { return error_; }
  /// Returns the name.
  std::string_view name() const { return ParameterBase::name(); }

  /// Returns the value.
  const T& get() const { return value_; }
  /// Returns the value.
  const T& operator*() const { return value_; }
  /// Gives access to the members of the value.
  const T* operator->() const { return &value_; }

  /// For the validator of another parameter: returns the value that this one will have if the change is
  /// accepted. That differs from `get` only while several are being set atomically.
  T proposed() const {
    T next = value_;
    const std::optional<detail::ValueView> view = find_proposed();
    return view && detail::read_value(*view, next) == nullptr ? next : value_;
  }

  /// Sets the value as a peer would: it is checked, an event is published, and the `on_change` function runs.
  SetResult set(T value) {
    SetResult result = descriptor_.read_only ? SetResult{false, read_only} : validate(value);
    if (!result) return result;
    value_ = std::move(value);
    if (is_declared()) publish(Change::changed);
    report_change();
    return result;
  }

  /// Sets `function(const T&)`, which is called after each change.
  template <class Function>
  void on_change(Function function) {
    on_change_.template assign<detail::has_heap>(std::move(function));
  }

 private:
  using Change = detail::ParameterEvents::Change;
  using Scalar = typename detail::ScalarOf<T>::type;
  static constexpr bool has_range = !std::same_as<detail::RangeFor<T>, detail::NoRange>;
  static constexpr detail::Refusal read_only = "the parameter is read-only";

  template <class Validator>
  void set_validator([[maybe_unused]] Validator validator) {
    if constexpr (!std::is_null_pointer_v<Validator>) {
      validator_.template assign<detail::has_heap>(
          [validator = std::move(validator)](const T& value, SetResult& result) mutable {
            result = detail::set_result_of(validator(value));
          });
    }
  }

  template <class Transport>
  void open(bool has_default) {
    const detail::ParameterOverride* given = find_override();
    SetResult result;
    if (!has_valid_name()) {
      error_ = Error::invalid_parameter_name;
    } else if (given == nullptr && !has_default) {
      error_ = Error::parameter_not_set;
    } else {
      cdr::Reader in{given != nullptr ? ByteView{given->payload} : ByteView{}};
      result = given != nullptr ? decode(detail::ValueView{in}, value_) : validate(value_);
      if (result) return declare();
      error_ = Error::invalid_parameter_value;
    }
    if constexpr (detail::is_hosted) {
      std::string subject = "parameter " + std::string{name()} + " of " + std::string{node->full_name.view()};
      if (given != nullptr && !result) subject += ", from " + given->origin;
      if (!result) subject += " (" + std::string{result.reason} + ")";
      ParticipantBase<Transport>::raise(error_, subject);
    }
  }

  SetResult decode(const detail::ValueView& view, T& value) {
    const detail::Refusal refusal = detail::read_value(view, value);
    if (refusal == nullptr) return validate(value);
    SetResult result{false, refusal};
    if constexpr (detail::is_hosted) {
      if (detail::is_array(view.type) != detail::is_array(type()) || !detail::converts(view.type, type()))
        result.reason = refusal + detail::what_is_given<T>(view.type);
    }
    return result;
  }

  SetResult validate(const T& value) {
    detail::Refusal refusal = nullptr;
    if constexpr (detail::IsArray<T>) {
      for (std::size_t index = 0; index < value.size() && refusal == nullptr; ++index)
        refusal = check_range(value[index]);
    } else {
      refusal = check_range(value);
    }
    SetResult result{refusal == nullptr, refusal != nullptr ? refusal : ""};
    if constexpr (detail::is_hosted && has_range) {
      if (!result && descriptor_.range) result.reason = refusal + detail::range_text(*descriptor_.range);
    }
    if (!result) return result;
    const auto describe = [&] { return "the validator of \"" + printable(name()) + '"'; };
    if (!detail::call_and_log([&] { validator_(value, result); }, describe))
      return {false, "the node's validator has failed"};
    return result;
  }

  detail::Refusal check_range([[maybe_unused]] const Scalar& number) const {
    if constexpr (has_range) {
      if constexpr (std::integral<Scalar>) {
        if (!std::in_range<std::int64_t>(number)) return detail::number_too_large;
      }
      const auto& range = descriptor_.range;
      using Compared = std::conditional_t<std::integral<Scalar>, std::int64_t, Scalar>;
      if (range && !range->contains(static_cast<Compared>(number)))
        return "the value is outside the parameter's range";
    }
    return nullptr;
  }

  ParameterType type() const override { return detail::type_of(value_); }
  void write_value(detail::Output& out) const override { detail::write_value(out, value_); }

  void write_descriptor(detail::Output& out) const override {
    out.write(descriptor_.description, descriptor_.additional_constraints, descriptor_.read_only,
              std::same_as<T, ParameterValue>);
    write_range<double>(out);
    write_range<std::int64_t>(out);
  }

  /// A descriptor has a list for each kind of range, which holds one or none.
  template <class Number>
  void write_range(detail::Output& out) const {
    if constexpr (std::same_as<detail::RangeFor<T>, detail::OptionalRange<Number>>) {
      detail::write_range(out, descriptor_.range);
    } else {
      out.length(0);
    }
  }

  SetResult check(const detail::ValueView& view) override {
    T value{};
    return descriptor_.read_only ? SetResult{false, read_only} : decode(view, value);
  }

  void assign(const detail::ValueView& accepted) override { (void)detail::read_value(accepted, value_); }
  void report_change() override { on_change_(value_); }

  T value_{};
  ParameterDescriptor<T> descriptor_;
  detail::Callback<const T&, SetResult&> validator_;
  detail::Callback<const T&> on_change_;
  Error error_ = Error::none;
};

}  // namespace rtpskit::ros2
