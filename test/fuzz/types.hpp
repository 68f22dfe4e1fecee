#pragma once

#include <rtpskit/type_lookup/type_lookup.hpp>
#include <rtpskit/xtypes/idl.hpp>
#include <rtpskit/xtypes/json.hpp>
#include <rtpskit/xtypes/layout_rules.hpp>
#include <rtpskit/xtypes/reflection.hpp>
#include <rtpskit/xtypes/strict_rules.hpp>
#include "../xtypes/described.hpp"
#include "random_sample.hpp"

namespace fuzz {

/// The input is a type object, and then a payload. The object may use the types of described.hpp. What
/// is accepted prints as plain text, and what is decoded is encoded again and gives the same values.
struct Types {
  static void run(ByteView input) {
    using namespace xtypes::detail;
    read_type_information(input);
    read_request(input);
    read_reply(input, [&](const TypeId& /*id*/, ByteView object) {
      require(lies_within(object, input), "an object lies outside its reply");
    });
    if (input.size() < 5) return;
    const std::size_t size =
        std::min<std::size_t>(input.size(), 4 + load<std::uint16_t>(input.data(), ByteOrder::little));
    const TypeId id = TypeId::of(Equivalence{input[4]}, input.first(size));
    TypeAssembler assembler{id};
    assembler.add(id, copy_of(input.first(size)));
    while (!assembler.missing().empty()) {
      const auto known = std::ranges::find(objects(), *assembler.missing().begin(), &TypeObject::id);
      if (known == objects().end()) return;
      assembler.add(known->id, known->bytes);
    }
    if (assembler.type() != nullptr) check(*assembler.type(), input.subspan(size));
  }

  static Corpus corpus() {
    using namespace described;
    Corpus corpus;
    Random random{1};
    boost::mp11::mp_for_each<std::tuple<Numbers, Collections, Reading, Paint, Derived, Settings, Gauges>>(
        [&]<class T>(const T&) {
          for (const Bytes& payload : payloads_of(random_sample<T>(random))) {
            Bytes& input =
                corpus.emplace_back(objects_of(xtypes::type_of<T>(), corpus.size() % 3 == 0).front().bytes);
            append(input, payload);
          }
        });
    const std::array some{&objects().front(), &objects().back()};
    corpus.push_back(xtypes::detail::write_reply({}, some));
    corpus.push_back(xtypes::detail::write_request({{}, {some[0]->id, some[1]->id}}, {}));
    corpus.push_back(xtypes::detail::type_information_for(objects(), objects()));
    return corpus;
  }

 private:
  using Objects = std::vector<xtypes::detail::TypeObject>;

  static Objects objects_of(const xtypes::Type& type, bool is_minimal) {
    using enum xtypes::detail::Equivalence;
    return xtypes::detail::TypeObjectWriter::objects_of(type, is_minimal ? minimal : complete);
  }

  static const Objects& objects() {
    static const Objects all = [] {
      Objects each;
      for (const xtypes::Type* type :
           {&xtypes::type_of<described::Whole>(), &xtypes::type_of<described::Gauges>()}) {
        for (const bool is_minimal : {true, false})
          std::ranges::move(objects_of(*type, is_minimal), std::back_inserter(each));
      }
      return each;
    }();
    return all;
  }

  static void compare(const xtypes::Type& type) {
    using xtypes::detail::LayoutRules;
    using xtypes::detail::StrictRules;
    for (const xtypes::Member& known : xtypes::type_of<described::Whole>().members) {
      for (const Representation as : {Representation::xcdr1, Representation::xcdr2}) {
        if (!LayoutRules::check(type, *known.type, as)) StrictRules::check(type, *known.type, false);
        if (!LayoutRules::check(*known.type, type, as)) StrictRules::check(*known.type, type, true);
      }
    }
    require(!LayoutRules::check(type, type, Representation::xcdr1) && !StrictRules::check(type, type, false),
            "a type is not assignable from itself");
  }

  static void check(const xtypes::Type& type, ByteView payload) {
    const auto is_plain = [](char letter) { return letter == '\n' || (letter >= ' ' && letter <= '~'); };
    require(std::ranges::all_of(xtypes::to_idl(type), is_plain), "the IDL is not plain text");
    compare(type);
    xtypes::Json sample;
    (void)xtypes::to_json(type, payload, sample, {.max_elements = 1});
    if (xtypes::to_json(type, payload, sample)) return;
    // Members that the payload lacks get defaults, so the values are compared from the second time on.
    Bytes first;
    Bytes second;
    if (xtypes::from_json(type, sample, Representation::xcdr2, first)) return;
    const auto problem = xtypes::to_json(type, first, sample);
    if (problem && problem->cause.ends_with("larger than the payload")) return;
    require(!problem, "what was encoded is refused");
    require(!xtypes::from_json(type, sample, Representation::xcdr2, second) && first == second,
            "a sample changes on its way through JSON");
  }
};

}  // namespace fuzz
