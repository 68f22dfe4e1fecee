// Prints who matches whom, for each change of changes.idl and in both directions: two endpoints of Cyclone
// DDS, and one of Cyclone DDS with one of rtpskit. Each line is one JSON object. It uses the subnet, so the
// interop tests run it in a network namespace.

#include <deque>
#include <iostream>
#include <nlohmann/json.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/udp.hpp>
#include "changes.h"
#include "idlc_types.hpp"

using namespace rtpskit;
using namespace std::chrono_literals;

namespace {

using Descriptor = dds_topic_descriptor_t;

struct Change {
  const char* name;
  const Descriptor* before;
  const Descriptor* after;
};

#define CHANGE(name) (Change{#name, &name##_a_T_desc, &name##_b_T_desc})

std::vector<Change> all_changes() {
  // clang-format off
  return {
      CHANGE(unchanged), CHANGE(final_grows), CHANGE(member_inserted), CHANGE(member_appended),
      CHANGE(members_swapped), CHANGE(member_renamed), CHANGE(member_widened), CHANGE(sign_changed),
      CHANGE(made_optional), CHANGE(made_appendable), CHANGE(made_mutable), CHANGE(bounds_changed),
      CHANGE(key_bound_changed), CHANGE(key_appended), CHANGE(key_moved), CHANGE(array_resized),
      CHANGE(array_made_sequence), CHANGE(typedef_added), CHANGE(mutable_reordered),
      CHANGE(mutable_retyped), CHANGE(mutable_renumbered), CHANGE(mutable_must_understand),
      CHANGE(base_extracted), CHANGE(nested_appended), CHANGE(deeply_nested_appended),
      CHANGE(nested_retyped), CHANGE(nested_renamed), CHANGE(nested_bounded),
      CHANGE(nested_typedef), CHANGE(nested_annotated), CHANGE(structs_bounded),
      CHANGE(final_enum_grows), CHANGE(enum_grows), CHANGE(enum_reordered),
      CHANGE(enum_made_number), CHANGE(bitmask_made_number), CHANGE(octet_made_char),
      CHANGE(union_grows), CHANGE(final_union_grows), CHANGE(case_retyped)};
  // clang-format on
}

/// Has Cyclone DDS make an endpoint with its default QoS. `create` is `dds_create_writer` or `_reader`.
dds_entity_t theirs(auto create, dds_entity_t participant, const std::string& topic, const Descriptor& type) {
  const dds_entity_t made = create(
      participant, dds_create_topic(participant, &type, topic.c_str(), nullptr, nullptr), nullptr, nullptr);
  if (made < 0) throw std::runtime_error{"Cyclone DDS refuses an endpoint of " + topic};
  return made;
}

/// What one endpoint of rtpskit has found.
struct Outcome {
  bool matched = false;
  std::string report;
};

/// Has rtpskit make an endpoint of type `own`, for one of Cyclone DDS of type `other`.
template <template <class...> class Kind, class Sample, class Options>
std::shared_ptr<void> ours(Participant<Udp>& node, const std::string& topic, const Descriptor& own,
                           const Descriptor& other, Options options, Outcome& outcome) {
  const auto assembler = assembled(objects_in(own, xtypes::detail::Equivalence::complete));
  options.type_name = other.m_typename;
  options.type = assembler->type();
  auto endpoint = std::make_shared<Kind<Sample, KeepLast<1>, BestEffort, Udp>>(node, topic, options);
  endpoint->on_match([&](const MatchEvent& event) { outcome.matched = event.matched; });
  endpoint->on_mismatch([&](const Mismatch& mismatch) { outcome.report = to_string(mismatch); });
  return endpoint;
}

/// The three pairs for one type at the writer and one at the reader.
class Trial {
 public:
  Trial(Participant<Udp>& node, dds_entity_t writing, dds_entity_t reading, std::string name,
        const Descriptor& written, const Descriptor& read)
      : name_{std::move(name)},
        reader_of_theirs_{theirs(dds_create_reader, reading, name_, read)},
        reader_of_ours_{theirs(dds_create_reader, reading, name_ + "_out", read)},
        writer_for_ours_{theirs(dds_create_writer, writing, name_ + "_in", written)} {
    theirs(dds_create_writer, writing, name_, written);
    written.m_nkeys > 0 ? add_ours<KeyedRaw<>>(node, written, read) : add_ours<Raw<>>(node, written, read);
  }

  /// Whether each side of each mixed pair has decided.
  bool is_over() const {
    return (!writer_.report.empty() || (writer_.matched && has_writer(reader_of_ours_))) &&
           (!reader_.report.empty() || (reader_.matched && has_reader(writer_for_ours_)));
  }

  nlohmann::json result() const {
    const auto of_pair = [](const Outcome& at_ours, bool at_theirs) {
      return nlohmann::json{{"rtpskit", at_ours.matched}, {"cyclone", at_theirs}, {"report", at_ours.report}};
    };
    return {{"name", name_},
            {"cyclone_alone", has_writer(reader_of_theirs_)},
            {"we_write", of_pair(writer_, has_writer(reader_of_ours_))},
            {"we_read", of_pair(reader_, has_reader(writer_for_ours_))}};
  }

 private:
  template <class Sample>
  void add_ours(Participant<Udp>& node, const Descriptor& written, const Descriptor& read) {
    const WriterOptions options{.representation = Representation::xcdr2};
    ends_ = {ours<Writer, Sample>(node, name_ + "_out", written, read, options, writer_),
             ours<Reader, Sample>(node, name_ + "_in", read, written, ReaderOptions{}, reader_)};
  }

  static bool has_writer(dds_entity_t reader) { return dds_get_matched_publications(reader, nullptr, 0) > 0; }
  static bool has_reader(dds_entity_t writer) {
    return dds_get_matched_subscriptions(writer, nullptr, 0) > 0;
  }

  std::string name_;
  dds_entity_t reader_of_theirs_;
  dds_entity_t reader_of_ours_;
  dds_entity_t writer_for_ours_;
  Outcome writer_;
  Outcome reader_;
  std::array<std::shared_ptr<void>, 2> ends_;
};

}  // namespace

int main() {
  boost::asio::io_context io;
  Participant node{Udp{io, Range::subnet}};
  const dds_entity_t writing = dds_create_participant(DDS_DOMAIN_DEFAULT, nullptr, nullptr);
  const dds_entity_t reading = dds_create_participant(DDS_DOMAIN_DEFAULT, nullptr, nullptr);
  std::deque<Trial> trials;
  for (const auto& [name, before, after] : all_changes()) {
    trials.emplace_back(node, writing, reading, name + std::string{"_forward"}, *before, *after);
    trials.emplace_back(node, writing, reading, name + std::string{"_back"}, *after, *before);
  }
  for (int round = 0; round < 200 && !std::ranges::all_of(trials, &Trial::is_over); ++round)
    io.run_for(100ms);
  // A match that Cyclone DDS should not make has time to show.
  io.run_for(1s);
  for (const Trial& trial : trials) std::cout << trial.result() << '\n';
  dds_delete(DDS_CYCLONEDDS_HANDLE);
}
