// A member of the swarm on Cyclone DDS, with its default settings.

#include <dds/dds.h>
#include <unistd.h>
#include "../../swarm/member.hpp"
#include "checked.hpp"
#include "samples.h"

void swarm::run_rival(Tally& tally) {
  const auto note = [](dds_entity_t /*endpoint*/, const auto status, void* context) {
    static_cast<Tally*>(context)->note(static_cast<int>(status.current_count), status.current_count_change);
  };
  dds_listener_t* listener = dds_create_listener(&tally);
  dds_lset_publication_matched(listener, note);
  dds_lset_subscription_matched(listener, note);
  dds_qos_t* qos = dds_create_qos();
  dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, DDS_MSECS(100));
  const dds_entity_t participant = checked(dds_create_participant(0, nullptr, nullptr));
  for (const char* name : topics) {
    const dds_entity_t topic = checked(dds_create_topic(participant, &Beat_desc, name, nullptr, nullptr));
    checked(dds_create_writer(participant, topic, qos, listener));
    checked(dds_create_reader(participant, topic, qos, listener));
  }
  for (;;) ::pause();
}
