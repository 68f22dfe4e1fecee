#pragma once

#include <rtpskit/endpoint/options.hpp>
#include <rtpskit/qos/matching.hpp>
#include <rtpskit/reliability/fragment_sender.hpp>
#include <rtpskit/reliability/reassembler.hpp>
#include <type_traits>

namespace rtpskit {

/// Samples that do not fit one datagram. Endpoints on the heap always have it.
///
/// It has the form of any feature: an endpoint holds the part for its role, made from its machine and
/// options. The part adds its hooks to the machine, and may have `describe(EndpointData&)` to change what is
/// announced.
struct Fragmentation {
  template <class Shape>
  class InWriter {
   public:
    InWriter(WriterMachine& machine, const WriterOptions& /*options*/) { machine.add(sender_); }

   private:
    PoolIn<typename Shape::Storage, FragmentSender::Request, Shape::capacity.matches> requests_;
    FragmentSender sender_{requests_};
  };

  template <class Shape>
  class InReader {
   public:
    InReader(ReaderMachine& machine, const ReaderOptions& options)
        : reassembler_{assemblies_, Shape::max_sample_bytes(options.max_sample_bytes),
                       options.max_reorder_bytes} {
      machine.add(reassembler_);
    }

   private:
    PoolIn<typename Shape::Storage, Reassembler::Assembly, 1,
           Shape::sample_bytes + Reassembler::bitmap_size(Shape::sample_bytes)>
        assemblies_;
    Reassembler reassembler_;
  };
};

namespace detail {

template <class... Parts>
struct FeatureParts : Parts... {
  template <class Machine, class Options>
  FeatureParts([[maybe_unused]] Machine& machine, [[maybe_unused]] const Options& options)
      : Parts{machine, options}... {}

  void describe_all([[maybe_unused]] EndpointData& data) const { (describe_one<Parts>(data), ...); }

 private:
  template <class Part>
  void describe_one(EndpointData& data) const {
    if constexpr (requires(const Part& part) { part.describe(data); }) Part::describe(data);
  }
};

template <class Shape, class... Features>
inline constexpr bool adds_fragmentation =
    !Shape::Storage::is_fixed && !(std::is_same_v<Features, Fragmentation> || ...);

template <class Shape, class... Features>
using WriterParts = std::conditional_t<
    adds_fragmentation<Shape, Features...>,
    FeatureParts<Fragmentation::InWriter<Shape>, typename Features::template InWriter<Shape>...>,
    FeatureParts<typename Features::template InWriter<Shape>...>>;

template <class Shape, class... Features>
using ReaderParts = std::conditional_t<
    adds_fragmentation<Shape, Features...>,
    FeatureParts<Fragmentation::InReader<Shape>, typename Features::template InReader<Shape>...>,
    FeatureParts<typename Features::template InReader<Shape>...>>;

}  // namespace detail
}  // namespace rtpskit
