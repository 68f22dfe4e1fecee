#pragma once

#include <rtpskit/features/xcdr1_fallback.hpp>
#include <rtpskit/xtypes/dialect.hpp>
#include <rtpskit/xtypes/json.hpp>
#include "console.hpp"

namespace rtpskit::spy {

/// The feature that gives a writer of payloads what a typed writer has: a reader that needs another
/// representation or CDR dialect is sent that. The way leads through JSON, and other readers pay nothing.
struct PayloadTranscoding {
  /// It outlives the writer. Without it, every reader gets the payloads as they are.
  const xtypes::Type* type = nullptr;
  /// That of the payloads.
  CdrDialect dialect{};
  bool falls_back_to_xcdr1 = false;

  template <class Traits>
  class InWriter final : Transcoder, WriterPart {
   public:
    InWriter(WriterHost host, const WriterOptions& options, const PayloadTranscoding& settings)
        : host_{host},
          type_{settings.type},
          stored_{{}, options.representation.value_or(Representation::xcdr1), settings.dialect},
          fallback_{type_ != nullptr && settings.falls_back_to_xcdr1} {
      has_send_hooks = false;
      host.add(*this);
      if (type_ == nullptr) return;
      for (const CdrDialect each : {CdrDialect::fast_cdr, CdrDialect::cyclone}) {
        if (xtypes::detail::differs_in(*type_, each, stored_.as)) unlike_standard_.insert(each);
      }
      host.machine().sender().add(static_cast<Transcoder&>(*this));
    }

   private:
    struct Form {
      SequenceNumber change;
      Representation as{};
      CdrDialect dialect{};
      friend bool operator==(const Form&, const Form&) = default;
    };

    void describe(EndpointData& data) const override {
      data.qos.falls_back_to_xcdr1 = fallback_.is_allowed();
    }

    void on_match(Proxy& reader, const EndpointData& remote, bool is_new) override {
      if (alters_samples_for(reader)) alters_for_any = alters_for_group = true;
      if (is_new) fallback_.on_new_match(host_, reader, remote);
    }

    void on_unmatch(Proxy& reader) override { fallback_.on_unmatch(host_, reader); }

    bool alters_samples_for(const Proxy& reader) const override { return alters(Addressee::of(reader)); }

    bool alters(const Addressee& to) const {
      const CdrDialect theirs = to.peer.quirks->cdr_dialect;
      return fallback_.representation_for(to, stored_.as) != stored_.as ||
             (theirs != stored_.dialect &&
              (unlike_standard_.contains(theirs) || unlike_standard_.contains(stored_.dialect)));
    }

    ByteView payload_for(const CacheChange& change, const Addressee& to) override {
      if (change.is_marker() || change.kind != ChangeKind::alive || !alters(to)) return change.payload();
      const Form form{change.sequence_number, fallback_.representation_for(to, stored_.as),
                      to.peer.quirks->cdr_dialect};
      // Each fragment of a sample asks for it.
      if (std::exchange(latest_form_, form) == form) return latest_;
      latest_.clear();
      xtypes::Json sample;
      auto problem = xtypes::to_json(*type_, change.payload(), sample, {.dialect = stored_.dialect});
      if (!problem) problem = xtypes::from_json(*type_, sample, form.as, latest_, form.dialect);
      if (problem && !std::exchange(has_failed_, true)) {
        print_note(fmt::format("{}a sample cannot be put in the form that a reader needs, and is skipped: {}",
                               host_.endpoint().log_prefix(), to_string(*problem)));
      }
      return latest_;
    }

    void note_skipped() override { host_.delivery().note_failure(Error::samples_replaced); }

    WriterHost host_;
    const xtypes::Type* type_;
    Form stored_;
    Xcdr1Fallback fallback_;
    /// The dialects in which this type has other payloads.
    std::set<CdrDialect> unlike_standard_;
    Form latest_form_;
    std::vector<std::uint8_t> latest_;
    bool has_failed_ = false;
  };
};

}  // namespace rtpskit::spy
