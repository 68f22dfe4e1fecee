#pragma once

// What the author of a history, reliability or transport policy needs. docs/writing-policies.md describes it.

#include <rtpskit/core/waiter.hpp>
#include <rtpskit/history/history_policy.hpp>
#include <rtpskit/reliability/custom_machines.hpp>
#include <rtpskit/reliability/reliability_policy.hpp>
#include <rtpskit/transport/transport.hpp>

namespace rtpskit::policies {

// History.
using detail::Admission;
using detail::Occupancy;

// Reliability.
namespace wire = detail::wire;
using detail::after;
using detail::BestEffortReader;
using detail::BestEffortWriter;
using detail::IncomingChange;
using detail::long_ago;
using detail::Machines;
using detail::MessageSink;
using detail::more_to_send;
using detail::ReaderContext;
using detail::ReaderMachineOf;
using detail::ReliableStatelessWriter;
using detail::SendCursor;
using detail::SequenceNumberSet;
using detail::StatefulReader;
using detail::StatefulWriter;
using detail::StatelessReader;
using detail::StatelessWriter;
using detail::WriterContext;
using detail::WriterMachineOf;

// Transport.
using detail::IncomingDatagram;
using detail::OutgoingDatagram;
using detail::ProbedHost;
using detail::TransportClient;
using detail::TransportLocators;
using detail::Waiter;

}  // namespace rtpskit::policies
