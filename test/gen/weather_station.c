// The existing system of docs/generator.md: a Cyclone DDS writer, with the type that idlc generates.

#include <dds/dds.h>
#include "weather.h"

int main(void) {
  const dds_entity_t node = dds_create_participant(0, NULL, NULL);
  const dds_entity_t topic = dds_create_topic(node, &weather_Report_desc, "reports", NULL, NULL);
  const dds_entity_t writer = dds_create_writer(node, topic, NULL, NULL);
  float rain = 0.25F;
  const weather_Report report = {"roof", 21.5F, &rain};
  for (int left = 400; left > 0; --left) {
    if (dds_write(writer, &report) != DDS_RETCODE_OK) return 1;
    dds_sleepfor(DDS_MSECS(50));
  }
  return 0;
}
