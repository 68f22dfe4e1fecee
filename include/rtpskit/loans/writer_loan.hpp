#pragma once

// `WriterLoan`: a sample that is filled where its payload will be. To publish it, the sample is serialized as
// usual, and the serializer skips whatever is in its place already. If that is not so, as when a string
// before the sequence has grown since the loan began, the sample is serialized into other memory instead.

#include <rtpskit/cdr/described_codec.hpp>
#include <rtpskit/loans/in_place.hpp>
#include <rtpskit/loans/loan_memory.hpp>

namespace rtpskit {

namespace detail {

struct LoanAccess;

/// A stream of CDR that writes `elements` in the place of one sequence. A `Sizer` needs only their
/// `count`.
template <class Stream, class Sample, auto Member>
struct WithElements : Stream {
  using Sequence = typename cdr::detail::Member<Member>::Type;
  using Element = typename Sequence::value_type;

  void write_member(cdr::detail::Member<Member> /*which*/, const Sequence& field) {
    if (&field != replaced) return cdr::Field<Sequence>::write(*this, field);
    if (count > cdr::Field<Sequence>::bound) this->fail(Error::bound_exceeded);
    cdr::detail::collection<Element>(*this, [&] {
      this->number(static_cast<std::uint32_t>(count));
      if (count > 0) write_elements();
      end = this->offset();
    });
  }

  void write_elements() {
    if constexpr (cdr::detail::Number<Element>) {
      this->template numbers<sizeof(Element)>(elements, count);
    } else if constexpr (!std::same_as<Stream, cdr::Sizer>) {
      cdr::detail::write_run(*this, elements, count);
    } else {
      // All elements but the first take the same room.
      const Element any{};
      this->write(any);
      const std::size_t second = this->offset();
      if (count > 1) this->write(any);
      is_one_run = cdr::detail::is_one_run(any, second, this->representation());
      if (count > 2) this->template numbers<1>(&any, (count - 2) * (this->offset() - second));
    }
  }

  const Sequence* replaced;
  const Element* elements;
  std::size_t count;
  /// Where the elements end, counted from after the encapsulation header.
  std::size_t end = 0;
  /// The elements have the same bytes in the stream as in memory.
  bool is_one_run = true;
};

}  // namespace detail

/// Room for one sample, which a writer's `loan` returns and its `publish` takes. Destroying it unpublished
/// gives the room back. It may outlive its writer, and is used on that writer's thread.
template <class Sample, auto... Member>
class WriterLoan;

/// The loan of a plain sample.
template <class Sample>
class WriterLoan<Sample> {
  static_assert(
      detail::PlainSample<Sample>,
      "only a plain type can be loaned whole: numbers, and arrays and structs of them, with no bool, enum, "
      "string or is_valid, and neither appendable nor mutable. Name a large sequence, as in "
      "loan<&Image::data>(count), or use write");

 public:
  /// Returns the sample, which is to be filled. The loan must not be empty.
  Sample& sample() const {
    return *std::launder(reinterpret_cast<Sample*>(&memory_.bytes()[cdr::header_size]));
  }

 private:
  /// @cond INTERNAL
  friend detail::LoanAccess;
  /// @endcond

  explicit WriterLoan(detail::LoanMemory memory) : memory_{std::move(memory)} {}

  detail::LoanMemory memory_;
};

/// The loan of a sample with one large sequence.
template <class Sample, auto Member>
class WriterLoan<Sample, Member> {
  using Description = cdr::detail::Description<Sample>;
  using Sizer = detail::WithElements<cdr::Sizer, Sample, Member>;

 public:
  /// The type of the sequence's elements.
  using Element = typename Sizer::Element;

  /// Returns the other fields. The sequence's own member is ignored.
  Sample& sample() { return rest_; }
  /// Returns the elements of the sequence, which are to be filled. The loan must not be empty.
  std::span<Element> elements() const { return elements_; }

 private:
  static_assert(
      cdr::detail::Number<Element> || cdr::detail::DenseStruct<Element>,
      "the elements of a loaned sequence must be numbers, or final structs of numbers without padding");
  static_assert(Description::extensibility != Extensibility::mutable_ &&
                    !cdr::detail::HasValidation<Sample> &&
                    std::same_as<typename Codec<Sample>::DescribedSample, Sample>,
                "a type that is mutable, or has is_valid or a codec of its own, cannot be loaned: use write");
  static_assert(
      boost::mp11::mp_contains<typename Description::Members, cdr::detail::Member<Member>>::value &&
          !boost::mp11::mp_contains<typename Description::KeyMembers, cdr::detail::Member<Member>>::value,
      "a loaned sequence must be a listed field of the sample itself, and no part of its key");

  /// @cond INTERNAL
  friend detail::LoanAccess;
  /// @endcond

  /// The size of the payload, and where the elements are in it.
  struct Layout {
    Result<std::size_t> size;
    std::size_t start;
    bool is_one_run;
  };

  explicit WriterLoan(Sample rest) : rest_{std::move(rest)} {}

  Layout measure(Representation as, std::size_t count) const {
    Sizer out{cdr::Sizer{as, cdr::detail::max_depth<Sample>}, &(rest_.*Member), nullptr, count};
    cdr::detail::apply_memory_allowance<Sample>(out);
    cdr::Field<Sample>::write(out, rest_);
    Codec<Sample>::check_key(out, rest_);
    return {out.finish(), cdr::header_size + out.end - count * sizeof(Element), out.is_one_run};
  }

  void serialize(Representation as, ByteSpan payload) const {
    detail::WithElements<cdr::Writer, Sample, Member> out{
        cdr::Writer{payload, as, Description::extensibility}, &(rest_.*Member), elements_.data(),
        elements_.size()};
    cdr::Field<Sample>::write(out, rest_);
    out.finish();
  }

  Sample rest_;
  detail::LoanMemory memory_;
  std::span<Element> elements_;
};

namespace detail {

/// Makes and publishes loans for `Writer`.
struct LoanAccess {
  template <class Sample>
  static Result<WriterLoan<Sample>> lend(const WriterCore& writer, Representation as) {
    const std::size_t size = cdr::payload_size(std::max(cdr::Field<Sample>::max_end(0, as), sizeof(Sample)));
    if (const Error refusal = writer.check_loan(size_of_plain<Sample>(as)); refusal != Error::none)
      return refusal;
    LoanMemory memory{writer, size, cdr::header_size};
    if (memory.empty()) return Error::out_of_memory;
    memory.shorten_to(size_of_plain<Sample>(as));
    return WriterLoan<Sample>{std::move(memory)};
  }

  template <auto Member, class Sample>
  static Result<WriterLoan<Sample, Member>> lend(const WriterCore& writer, Representation as, Sample rest,
                                                 std::size_t count) {
    using Loan = WriterLoan<Sample, Member>;
    using Element = typename Loan::Element;
    if (count > std::numeric_limits<std::uint32_t>::max() / sizeof(Element)) return Error::sample_too_large;
    Loan loan{std::move(rest)};
    const auto [size, start, is_one_run] = loan.measure(as, count);
    if (const Error refusal = writer.check_loan(size); refusal != Error::none) return refusal;
    loan.memory_ = {writer, *size, start};
    if (loan.memory_.empty()) return Error::out_of_memory;
    loan.elements_ = {reinterpret_cast<Element*>(loan.memory_.bytes().data() + start), count};
    return loan;
  }

  template <bool NeedsSample, class Sample>
  static Result<SequenceNumber> publish(WriterLoan<Sample>& loan, WriterCore& writer, Representation as,
                                        const OptionalTimestamp& timestamp) {
    if (loan.memory_.empty()) return Error::empty_loan;
    const Sample& sample = loan.sample();
    const std::size_t size = size_of_plain<Sample>(as);
    const bool is_in_place = loan.memory_.bytes().size() == size && has_layout_of_cdr(sample, as, size);
    return publish(loan.memory_, is_in_place, writer, size, instance_of(sample), timestamp,
                   [&](ByteSpan payload) {
                     Codec<Sample>::serialize(sample, as, payload);
                     return Result<const void*>{&sample};
                   });
  }

  /// Features that are given no sample decode the payload if they need one, but a history's rules do not.
  template <bool NeedsSample, class Sample, auto Member>
  static Result<SequenceNumber> publish(WriterLoan<Sample, Member>& loan, WriterCore& writer,
                                        Representation as, const OptionalTimestamp& timestamp) {
    if (loan.memory_.empty()) return Error::empty_loan;
    const auto [size, start, is_one_run] = loan.measure(as, loan.elements_.size());
    if (!size) return size.error();
    const ByteSpan bytes = loan.memory_.bytes();
    const bool is_in_place = bytes.size() == *size && is_one_run &&
                             bytes.data() + start == static_cast<const void*>(loan.elements_.data());
    // CDR may pad the first element inside, and then moves its fields. A refused loan gets them back.
    using Element = typename WriterLoan<Sample, Member>::Element;
    const Element first = loan.elements_.empty() ? Element{} : loan.elements_.front();
    std::optional<Sample> whole;
    const Result<SequenceNumber> written =
        publish(loan.memory_, is_in_place, writer, *size, instance_of(loan.rest_), timestamp,
                [&](ByteSpan payload) -> Result<const void*> {
                  loan.serialize(as, payload);
                  if constexpr (!NeedsSample) return nullptr;
                  const Result<> read = Codec<Sample>::deserialize(payload, whole.emplace());
                  return read ? Result<const void*>{&*whole} : read.error();
                });
    if (!written && !loan.elements_.empty()) loan.elements_.front() = first;
    return written;
  }

 private:
  template <class Sample>
  static std::size_t size_of_plain(Representation as) {
    return cdr::payload_size(cdr::Field<Sample>::max_end(0, as));
  }

  /// `serialize(payload)` returns the sample for the writer's features.
  template <class Serialize>
  static Result<SequenceNumber> publish(LoanMemory& loaned, bool is_in_place, WriterCore& writer,
                                        std::size_t size, const KeyHash& key,
                                        const OptionalTimestamp& timestamp, Serialize serialize) {
    if (const Error refusal = writer.check_loan(size); refusal != Error::none) return refusal;
    const LoanMemory other = is_in_place ? LoanMemory{} : LoanMemory{writer, size, cdr::header_size};
    const LoanMemory& memory = is_in_place ? loaned : other;
    if (memory.empty()) return Error::out_of_memory;
    const Result<const void*> sample = serialize(memory.bytes());
    if (!sample) return sample.error();
    const Result<SequenceNumber> written = memory.publish(writer, key, *sample, timestamp);
    if (written) loaned = {};
    return written;
  }
};

}  // namespace detail
}  // namespace rtpskit
