#pragma once

// The feature for samples that do not fit one datagram. It gives the machines the parts in `fragments/`.

#include <rtpskit/endpoint/reader_host.hpp>
#include <rtpskit/endpoint/writer_core.hpp>
#include <rtpskit/fragments/fragment_sender.hpp>
#include <rtpskit/fragments/reassembler.hpp>

namespace rtpskit {
namespace detail {

template <class Traits>
class FragmentingWriter {
  RTPSKIT_REQUIRE(fragmentation, Traits);

 public:
  template <class Settings>
  FragmentingWriter(WriterHost host, const WriterOptions& /*options*/, Settings /*settings*/)
      : sender_{host.machine().sender(), requests_} {
    host.machine().sender().add(sender_);
  }

 private:
  PoolIn<typename Traits::Storage, FragmentSender::Request, Traits::capacity.matches> requests_;
  FragmentSender sender_;
};

template <class Traits>
class ReassemblingReader {
  RTPSKIT_REQUIRE(fragmentation, Traits);

 public:
  template <class Settings>
  ReassemblingReader(ReaderHost host, const ReaderOptions& options, Settings /*settings*/)
      : reassembler_{assemblies_,
                     Traits::max_sample_bytes(options.max_sample_bytes),
                     {options.max_reorder_bytes, options.max_reorder_bytes_per_writer}} {
    host.machine().add(reassembler_);
  }

 private:
  PoolIn<typename Traits::Storage, Reassembler::Assembly, 1,
         Traits::sample_bytes + Reassembler::bitmap_size(Traits::sample_bytes)>
      assemblies_;
  Reassembler reassembler_;
};

}  // namespace detail

/// Sends and receives samples that do not fit one datagram. Endpoints on the heap always have it.
struct Fragmentation {
  /// @cond INTERNAL
  template <class Traits>
  using InWriter = detail::FragmentingWriter<Traits>;
  template <class Traits>
  using InReader = detail::ReassemblingReader<Traits>;
  /// @endcond
};

}  // namespace rtpskit
