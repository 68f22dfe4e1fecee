// Fast DDS, used as rmw_fastrtps uses it, but with shared memory off.

#include "../node.hpp"
#include <fastdds/rtps/transport/UDPv4TransportDescriptor.h>
#include <algorithm>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/domain/DomainParticipantListener.hpp>
#include <mutex>
#include <set>
#include "endpoints.hpp"
#include "entities.hpp"
#include "rosPubSubTypes.h"

namespace stand_in {
namespace {

std::string text_of(const dds::UserDataQosPolicy& data) {
  return {data.data_vec().begin(), std::ranges::find(data.data_vec(), 0)};
}

template <class Sample, class Visit>
void take_all(dds::DataReader* reader, Visit visit) {
  Sample sample;
  for (dds::SampleInfo info; reader != nullptr && reader->take_next_sample(&sample, &info)() == 0;) {
    if (info.valid_data) visit(sample, info);
  }
}

class Listener final : public dds::DomainParticipantListener {
 public:
  bool is_matched(const rtps::GUID_t& reader) {
    const std::scoped_lock lock{mutex_};
    return readers_.contains(reader);
  }

  /// Whether the domain has as many request readers as reply writers, matched or not.
  bool is_service_balanced() {
    const std::scoped_lock lock{mutex_};
    return request_readers_.size() == reply_writers_.size();
  }

 private:
  void on_participant_discovery(dds::DomainParticipant* /*own*/,
                                rtps::ParticipantDiscoveryInfo&& found) override {
    fmt::print("participant {} {}\n", hex(bytes_of(found.info.m_guid)), text_of(found.info.m_userData));
  }
  void on_subscriber_discovery(dds::DomainParticipant* /*own*/, rtps::ReaderDiscoveryInfo&& found) override {
    print(found.info);
    if (found.info.topicName() == requests.topic)
      track(request_readers_, found.info.guid(), found.status != rtps::ReaderDiscoveryInfo::REMOVED_READER);
  }
  void on_publisher_discovery(dds::DomainParticipant* /*own*/, rtps::WriterDiscoveryInfo&& found) override {
    print(found.info);
    if (found.info.topicName() == replies.topic)
      track(reply_writers_, found.info.guid(), found.status != rtps::WriterDiscoveryInfo::REMOVED_WRITER);
  }
  void on_publication_matched(dds::DataWriter* /*own*/,
                              const dds::PublicationMatchedStatus& status) override {
    const std::scoped_lock lock{mutex_};
    readers_.insert(rtps::iHandle2GUID(status.last_subscription_handle));
  }

  void track(std::set<rtps::GUID_t>& endpoints, const rtps::GUID_t& endpoint, bool is_present) {
    const std::scoped_lock lock{mutex_};
    endpoints.erase(endpoint);
    if (is_present) endpoints.insert(endpoint);
  }

  static void print(const auto& endpoint) {
    fmt::print("endpoint {} {} {}\n", hex(bytes_of(endpoint.guid())), endpoint.topicName().c_str(),
               text_of(endpoint.m_qos.m_userData));
  }

  std::mutex mutex_;
  std::set<rtps::GUID_t> readers_, request_readers_, reply_writers_;
};

template <class GraphType, class NodeInfo, class Gid>
class FastNode final : public Node {
  using Graph = typename GraphType::type;

 public:
  FastNode() {
    dds::DomainParticipantQos qos;
    const auto udp = std::make_shared<eprosima::fastdds::rtps::UDPv4TransportDescriptor>();
    udp->maxMessageSize = 1472;
    qos.transport().user_transports.push_back(udp);
    qos.transport().use_builtin_transports = false;
    qos.wire_protocol().builtin.discovery_config.leaseDuration = {lease_seconds, 0};
    qos.wire_protocol().builtin.discovery_config.leaseDuration_announcementperiod = {0, 500'000'000};
    qos.user_data().data_vec({'e', 'n', 'c', 'l', 'a', 'v', 'e', '=', '/', ';', 0});
    participant_ = checked(dds::DomainParticipantFactory::get_instance()->create_participant(
        0, qos, &discovery_, dds::StatusMask::publication_matched()));
    publisher_ = checked(participant_->create_publisher({}));
    subscriber_ = checked(participant_->create_subscriber({}));
    endpoints_ = std::make_unique<FastEndpoints>(*participant_, *publisher_, *subscriber_);
    auto writer_qos = profile<dds::DataWriterQos>(topic_user_data_);
    auto reader_qos = profile<dds::DataReaderQos>(topic_user_data_);
    writer_qos.durability().kind = reader_qos.durability().kind = dds::TRANSIENT_LOCAL_DURABILITY_QOS;
    writer_qos.history().depth = 1;
    reader_qos.history().kind = dds::KEEP_ALL_HISTORY_QOS;
    const std::string user_data = graph_user_data(Gid{}.data().size());
    writer_qos.user_data().data_vec({user_data.begin(), user_data.end()});
    reader_qos.user_data() = writer_qos.user_data();
    graph_writer_ = checked(publisher_->create_datawriter(topic_for<GraphType>(graph), writer_qos));
    graph_reader_ = checked(subscriber_->create_datareader(topic_for<GraphType>(graph), reader_qos));
  }
  FastNode(const FastNode&) = delete;
  FastNode& operator=(const FastNode&) = delete;
  ~FastNode() override {
    participant_->delete_contained_entities();
    dds::DomainParticipantFactory::get_instance()->delete_participant(participant_);
  }

  void talk(const std::string& text) override {
    ros::Text sample;
    sample.data(text);
    checked(open<ros::TextPubSubType>(talker_, chatter).write(&sample));
  }

  void listen() override { open<ros::TextPubSubType>(listener_, chatter); }

  void drive(double forward, double turn) override {
    ros::Twist sample;
    sample.linear().x(forward);
    sample.angular().z(turn);
    checked(open<ros::TwistPubSubType>(driver_, cmd_vel).write(&sample));
  }

  void serve(bool /*is_paired*/) override {
    open<ros::RequestPubSubType>(request_reader_, requests);
    open_answers();
  }

  void open_answers() override { open<ros::ResponsePubSubType>(reply_writer_, replies); }

  void open_requests() override { open<ros::RequestPubSubType>(request_writer_, requests); }
  void open_replies() override { open<ros::ResponsePubSubType>(reply_reader_, replies); }

  void call(std::int64_t a, std::int64_t b) override {
    ros::Request request;
    request.a(a);
    request.b(b);
    rtps::WriteParams parameters;
    if (reply_reader_ != nullptr) parameters.related_sample_identity().writer_guid() = reply_reader_->guid();
    checked(request_writer_->write(&request, parameters));
  }

  void echo(std::size_t size) override {
    using Type = ros::TextPubSubType;
    if (echo_.requests == nullptr) {
      open<Type>(echo_.replies, {"rr/our_echoReply", chatter.type});
      open<Type>(echo_.served, {"rq/their_echoRequest", chatter.type});
      open<Type>(echo_.answers, {"rr/their_echoReply", chatter.type});
    }
    ros::Text sample;
    sample.data(std::string(size, 'x'));
    rtps::WriteParams parameters;
    parameters.related_sample_identity().writer_guid() = echo_.replies->guid();
    checked(open<Type>(echo_.requests, {"rq/our_echoRequest", chatter.type}).write(&sample, parameters));
  }

  void describe() override {
    open<ros::TypeRequestPubSubType>(type_reader_, type_requests);
    open<ros::TypeResponsePubSubType>(type_writer_, type_replies);
    topic_user_data_ = "typehash=" + type_hash + ';';
  }

  void announce(const std::string& name) override {
    own_.node_namespace("/peers");
    own_.node_name(name);
    Graph sample;
    sample.gid(gid_of(participant_->guid()));
    sample.nodes({own_});
    checked(graph_writer_->write(&sample));
  }

  Endpoints& endpoints() override { return *endpoints_; }

  void step() override {
    step_echo();
    step_descriptions();
    take_all<Graph>(graph_reader_, [](const Graph& sample, auto) {
      for (const NodeInfo& node : sample.nodes()) print(sample.gid(), node);
    });
    take_all<ros::Text>(listener_,
                        [](const ros::Text& text, auto) { fmt::print("heard {}\n", text.data()); });
    take_all<ros::Response>(reply_reader_, [this](const ros::Response& reply, const dds::SampleInfo& info) {
      const rtps::SampleIdentity& related = info.related_sample_identity;
      const bool is_ours =
          related.writer_guid() == reply_reader_->guid() || related.writer_guid() == request_writer_->guid();
      fmt::print("{} {} {}\n", is_ours ? "reply" : "other", related.sequence_number().to64long(),
                 reply.sum());
    });
    take_all<ros::Request>(request_reader_, [this](const ros::Request& request, const dds::SampleInfo& info) {
      fmt::print("request {} {}\n", request.a(), request.b());
      rtps::SampleIdentity related = info.sample_identity;
      related.writer_guid() = info.related_sample_identity.writer_guid();
      owed_.emplace_back(related, request.a() + request.b());
    });
    // A request that does not name its client's reader is never answered, which the tests would notice.
    std::erase_if(owed_, [this](const auto& owed) {
      if (!discovery_.is_matched(owed.first.writer_guid())) return false;
      ros::Response reply;
      reply.sum(owed.second);
      rtps::WriteParams parameters;
      parameters.related_sample_identity(owed.first);
      return checked(reply_writer_->write(&reply, parameters));
    });
  }

  bool is_available() override {
    dds::SubscriptionMatchedStatus status;
    if (reply_reader_ != nullptr) reply_reader_->get_subscription_matched_status(status);
    return status.current_count > 0 && status.current_count == request_matches() &&
           discovery_.is_service_balanced();
  }

  bool can_request() override { return request_matches() > 0; }

 private:
  std::int32_t request_matches() const {
    dds::PublicationMatchedStatus status;
    if (request_writer_ != nullptr) request_writer_->get_publication_matched_status(status);
    return status.current_count;
  }

  void step_echo() {
    take_all<ros::Text>(echo_.replies, [this](const ros::Text& text, const dds::SampleInfo& info) {
      if (info.related_sample_identity.writer_guid() == echo_.replies->guid())
        fmt::print("echoed {}\n", text.data().size());
    });
    take_all<ros::Text>(echo_.served, [this](ros::Text& text, const dds::SampleInfo& info) {
      rtps::WriteParams parameters;
      parameters.related_sample_identity(info.sample_identity);
      parameters.related_sample_identity().writer_guid() = info.related_sample_identity.writer_guid();
      checked(echo_.answers->write(&text, parameters));
    });
  }

  static ros::Field field(const char* name, std::uint8_t id, const char* nested) {
    ros::Field made;
    made.name(name);
    made.type().type_id(id);
    made.type().nested_type_name(nested);
    return made;
  }

  void step_descriptions() {
    take_all<ros::TypeRequest>(type_reader_, [this](const ros::TypeRequest& request,
                                                    const dds::SampleInfo& info) {
      auto& [related, reply] = owed_types_.emplace_back(info.sample_identity, ros::TypeResponse{});
      related.writer_guid() = info.related_sample_identity.writer_guid();
      reply.successful(request.type_name() == twist && request.type_hash() == type_hash);
      reply.failure_reason(reply.successful() ? "" : unknown_type);
      reply.type_description().type_name(twist);
      reply.type_description().fields(
          {field("linear", nested_id, vector3), field("angular", nested_id, vector3)});
      ros::Individual& referenced = reply.referenced_type_descriptions().emplace_back();
      referenced.type_name(vector3);
      referenced.fields({field("x", double_id, ""), field("y", double_id, ""), field("z", double_id, "")});
    });
    std::erase_if(owed_types_, [this](auto& owed) {
      rtps::WriteParams parameters;
      parameters.related_sample_identity(owed.first);
      return discovery_.is_matched(owed.first.writer_guid()) &&
             checked(type_writer_->write(&owed.second, parameters));
    });
  }

  static Gid gid_of(const rtps::GUID_t& guid) {
    Gid gid;
    std::ranges::copy(bytes_of(guid), gid.data().begin());
    return gid;
  }

  static void print(const Gid& participant, const NodeInfo& node) {
    std::string line = fmt::format("node {} {} {}", hex(participant.data()), node.node_namespace().c_str(),
                                   node.node_name().c_str());
    for (const Gid& gid : node.readers()) line += " r" + hex(gid.data());
    for (const Gid& gid : node.writers()) line += " w" + hex(gid.data());
    fmt::print("{}\n", line);
  }

  template <class Type>
  dds::Topic* topic_for(const Channel& channel) {
    if (auto* known = participant_->lookup_topicdescription(channel.topic))
      return static_cast<dds::Topic*>(known);
    const dds::TypeSupport type{new Type};
    type->setName(channel.type);
    // So that a sample in the other dialect is misread, as it is for an unbounded type, and not refused.
    type->m_typeSize += 16;
    type.register_type(participant_);
    return checked(participant_->create_topic(channel.topic, channel.type, {}));
  }

  template <class Type>
  dds::DataWriter& open(dds::DataWriter*& writer, const Channel& channel) {
    if (writer != nullptr) return *writer;
    writer = checked(publisher_->create_datawriter(topic_for<Type>(channel),
                                                   profile<dds::DataWriterQos>(topic_user_data_)));
    own_.writers().push_back(gid_of(writer->guid()));
    return *writer;
  }

  template <class Type>
  void open(dds::DataReader*& reader, const Channel& channel) {
    reader = checked(subscriber_->create_datareader(topic_for<Type>(channel),
                                                    profile<dds::DataReaderQos>(topic_user_data_)));
    own_.readers().push_back(gid_of(reader->guid()));
  }

  Listener discovery_;
  dds::DomainParticipant* participant_;
  dds::Publisher* publisher_;
  dds::Subscriber* subscriber_;
  std::unique_ptr<FastEndpoints> endpoints_;
  dds::DataWriter *graph_writer_{}, *talker_{}, *driver_{}, *request_writer_{}, *reply_writer_{};
  dds::DataReader *graph_reader_{}, *listener_{}, *request_reader_{}, *reply_reader_{};
  struct {
    dds::DataWriter *requests{}, *answers{};
    dds::DataReader *replies{}, *served{};
  } echo_;
  dds::DataReader* type_reader_{};
  dds::DataWriter* type_writer_{};
  std::vector<std::pair<rtps::SampleIdentity, ros::TypeResponse>> owed_types_;
  std::string topic_user_data_;
  NodeInfo own_;
  /// Sums that wait for their client's reader.
  std::vector<std::pair<rtps::SampleIdentity, std::int64_t>> owed_;
};

}  // namespace

std::unique_ptr<Node> make_node(bool is_humble) {
  if (is_humble) return std::make_unique<FastNode<ros::LongGraphPubSubType, ros::LongNode, ros::LongGid>>();
  return std::make_unique<FastNode<ros::ShortGraphPubSubType, ros::ShortNode, ros::ShortGid>>();
}

}  // namespace stand_in
