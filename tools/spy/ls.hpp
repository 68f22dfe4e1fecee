#pragma once

#include "advice.hpp"

namespace rtpskit::spy {

inline void print_participant(const GraphParticipant& participant, std::vector<GraphEndpoint> endpoints) {
  print_line(
      fmt::format("participant {} {}", to_string(participant.guid.prefix), participant_label(participant)));
  print_line(fmt::format("  lease {}, discovery at {}, data at {}", text_of(participant.lease),
                         fmt::join(texts_of(participant.metatraffic_unicast), " "),
                         fmt::join(texts_of(participant.default_unicast), " ")));
  if (participant.contact != Contact::answering) print_line(fmt::format("  {}", trouble_with(participant)));
  std::ranges::stable_sort(endpoints, {}, &GraphEndpoint::topic_name);
  for (const GraphEndpoint& endpoint : endpoints)
    print_line(fmt::format("  {} {}", role_of(endpoint), endpoint_text(endpoint)));
}

inline int ls(Session& session) {
  const Graph graph = session.survey();
  const Notes notes = network_notes(session, graph);
  if (session.request.json) {
    print_json({{"participants", participants_json(graph)}, {"notes", notes}});
    return 0;
  }
  for (const auto& [prefix, participant] : graph.participants())
    print_participant(participant, graph.endpoints_of(prefix));
  std::ranges::for_each(notes, print_note);
  return 0;
}

}  // namespace rtpskit::spy
