#pragma once

// A parameter as its node's services see it, whatever its type.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/parameters/descriptor.hpp>

namespace rtpskit::ros2::detail {

using NamedValues = SequenceView<NamedValueView>;

/// The part of a `ParameterService` that parameters use.
class ParameterEvents : public NodePart {
 public:
  static constexpr PartKind part_kind = PartKind::parameter_events;

  /// The lists of a `ParameterEvent`, in their order.
  enum class Change : std::uint8_t { added, changed, deleted };

  /// `parameters` writes the one list that is not empty.
  virtual void publish(Change change, Body parameters) = 0;

  /// The values that are being validated, if they are to be set together.
  const NamedValues* proposal = nullptr;

 protected:
  explicit ParameterEvents(LocalNode& owner) : NodePart{owner, part_kind} {}
  ~ParameterEvents() = default;
};

class ParameterBase : public NodePart {
 public:
  static constexpr PartKind part_kind = PartKind::parameter;

  /// Returns a node's parameter of that name, or null. Linear in its parameters.
  static ParameterBase* find(const LocalNode* owner, std::string_view name) {
    return find_part<ParameterBase>(owner, [&](const ParameterBase& each) { return each.name_ == name; });
  }

  std::string_view name() const { return name_; }
  virtual ParameterType type() const = 0;
  /// Writes a `ParameterValue`.
  virtual void write_value(Output& out) const = 0;
  /// Writes the fields of a `ParameterDescriptor` that follow the name and the type.
  virtual void write_descriptor(Output& out) const = 0;

  /// Returns whether the parameter would take that value. It runs the user's validator.
  virtual SetResult check(const ValueView& proposed) = 0;
  /// Takes a value that has passed `check`.
  virtual void assign(const ValueView& accepted) = 0;
  /// Runs the user's `on_change` function.
  virtual void report_change() = 0;

  /// Publishes an event for this parameter alone.
  void publish(ParameterEvents::Change change) const {
    auto* events = find_part<ParameterEvents>(node);
    if (events == nullptr || registry() == nullptr) return;
    events->publish(change, [&](Output& out) {
      out.length(1);
      out.write(name());
      change == ParameterEvents::Change::deleted ? detail::write_value(out, std::monostate{})
                                                 : write_value(out);
    });
  }

  /// A peer has set it, and `report_change` is due.
  bool has_unreported_change = false;

 protected:
  /// The parameter is not listed until `declare`.
  ParameterBase(LocalNode& owner, std::string_view name) : NodePart{owner, PartKind::other}, name_{name} {}
  ~ParameterBase() = default;

  bool has_valid_name() const {
    return !name_.empty() && !has_char(name_, '\0') && find(node, name_) == nullptr;
  }
  bool is_declared() const { return kind == part_kind; }

  /// Lists the parameter, in the order of the names.
  void declare() {
    node->parts.insert(
        find_part<ParameterBase>(node, [&](const ParameterBase& each) { return each.name_ > name_; }), *this);
    kind = part_kind;
    publish(ParameterEvents::Change::added);
  }

  /// Returns what the command line gives for the parameter, or null.
  const ParameterOverride* find_override() const {
    const NodeArguments* arguments = registry() != nullptr ? registry()->arguments() : nullptr;
    return arguments != nullptr ? arguments->parameter(node->full_name, name_) : nullptr;
  }

  /// Returns the value that is proposed for the parameter together with others, if one is.
  std::optional<ValueView> find_proposed() const {
    std::optional<ValueView> last;
    const auto* events = find_part<ParameterEvents>(node);
    if (events == nullptr || events->proposal == nullptr) return last;
    events->proposal->for_each([&](const NamedValueView& each) {
      if (each.name == name_) last = each.value;
    });
    return last;
  }

 private:
  Text name_;
};

}  // namespace rtpskit::ros2::detail
