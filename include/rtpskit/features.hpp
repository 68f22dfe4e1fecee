#pragma once

// Every optional feature. Each also has a header of its own, which compiles faster.

#include <rtpskit/features/content_filter.hpp>
#include <rtpskit/features/deadline.hpp>
#include <rtpskit/features/destination_order.hpp>
#include <rtpskit/features/lifespan.hpp>
#include <rtpskit/features/liveliness.hpp>
#include <rtpskit/features/loss_events.hpp>
#include <rtpskit/features/metadata.hpp>
#include <rtpskit/features/multicast.hpp>
#include <rtpskit/features/ownership.hpp>
#include <rtpskit/features/publisher.hpp>
#include <rtpskit/features/subscriber.hpp>
#include <rtpskit/features/time_filter.hpp>
