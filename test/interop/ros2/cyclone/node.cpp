// Cyclone DDS, used as rmw_cyclonedds uses it.

#include "../node.hpp"
#include <dds/dds.h>
#include <algorithm>
#include <deque>
#include <set>
#include <span>
#include "endpoints.hpp"
#include "entities.hpp"
#include "ros.h"

namespace stand_in {
namespace {

std::string user_data_in(const dds_qos_t* qos) {
  void* bytes = nullptr;
  std::size_t size = 0;
  dds_qget_userdata(qos, &bytes, &size);
  std::string text{static_cast<const char*>(bytes), size};
  dds_free(bytes);
  return text;
}

std::string value_in(const std::string& user_data, const std::string& key) {
  const std::size_t start = user_data.find(key + '=');
  return start == std::string::npos ? "" : user_data.substr(start, user_data.find(';', start) - start);
}

/// The ids under that key of a writer's or reader's matches.
std::set<std::string> matched_ids(dds_entity_t own, bool is_writer, const std::string& key) {
  std::array<dds_instance_handle_t, 16> handles{};
  const auto list = is_writer ? dds_get_matched_subscriptions : dds_get_matched_publications;
  const auto get = is_writer ? dds_get_matched_subscription_data : dds_get_matched_publication_data;
  std::set<std::string> ids;
  const auto count = static_cast<std::size_t>(checked(list(own, handles.data(), handles.size())));
  for (const dds_instance_handle_t handle : std::span{handles}.first(count)) {
    if (dds_builtintopic_endpoint_t* remote = get(own, handle)) {
      ids.insert(value_in(user_data_in(remote->qos), key));
      dds_builtintopic_free_endpoint(remote);
    }
  }
  return ids;
}

template <class Sample, class Visit>
void take_all(dds_entity_t reader, Visit visit) {
  dds_sample_info_t info;
  for (void* sample = nullptr; reader != 0 && dds_take(reader, &sample, &info, 1, 1) == 1; sample = nullptr) {
    if (info.valid_data) visit(*static_cast<const Sample*>(sample), info);
    dds_return_loan(reader, &sample, 1);
  }
}

void lend(auto& sequence, auto* first, std::size_t count) {
  sequence = {static_cast<std::uint32_t>(count), static_cast<std::uint32_t>(count), first, false};
}

template <class Graph>
class CycloneNode final : public Node {
  using NodeInfo = std::remove_pointer_t<decltype(Graph{}.nodes._buffer)>;
  using Gid = decltype(Graph::gid);

 public:
  explicit CycloneNode(const dds_topic_descriptor_t& graph_type) {
    const std::string config = fmt::format(
        "<General><MaxMessageSize>1456B</MaxMessageSize></General><Discovery><LeaseDuration>{}s</"
        "LeaseDuration>"
        "<SPDPInterval>500ms</SPDPInterval></Discovery>",
        lease_seconds);
    domain_ = checked(dds_create_domain(0, config.c_str()));
    participant_ = checked(dds_create_participant(0, qos_with("enclave=/;").get(), nullptr));
    const dds_entity_t topic = topic_for(participant_, graph.topic, graph.type, graph_type);
    const Qos qos = qos_with(graph_user_data(sizeof(Gid)));
    dds_qset_durability(qos.get(), DDS_DURABILITY_TRANSIENT_LOCAL);
    dds_qset_history(qos.get(), DDS_HISTORY_KEEP_LAST, 1);
    graph_writer_ = checked(dds_create_writer(participant_, topic, qos.get(), nullptr));
    dds_qset_history(qos.get(), DDS_HISTORY_KEEP_ALL, 0);
    dds_qset_ignorelocal(qos.get(), DDS_IGNORELOCAL_PARTICIPANT);
    graph_reader_ = checked(dds_create_reader(participant_, topic, qos.get(), nullptr));
    for (std::size_t i = 0; i < builtin_.size(); ++i) {
      const std::array topics{DDS_BUILTIN_TOPIC_DCPSPARTICIPANT, DDS_BUILTIN_TOPIC_DCPSPUBLICATION,
                              DDS_BUILTIN_TOPIC_DCPSSUBSCRIPTION};
      builtin_[i] = checked(dds_create_reader(participant_, topics[i], nullptr, nullptr));
    }
  }
  CycloneNode(const CycloneNode&) = delete;
  CycloneNode& operator=(const CycloneNode&) = delete;
  ~CycloneNode() override { dds_delete(domain_); }

  void talk(const std::string& text) override {
    const ros_Text sample{const_cast<char*>(text.c_str())};
    checked(dds_write(open(talker_, true, chatter, ros_Text_desc), &sample));
  }

  void listen() override { open(listener_, false, chatter, ros_Text_desc); }

  void drive(double forward, double turn) override {
    const ros_Twist sample{{forward, 0, 0}, {0, 0, turn}};
    checked(dds_write(open(driver_, true, cmd_vel, ros_Twist_desc), &sample));
  }

  void serve(bool is_paired) override {
    const char* const id_key = is_paired ? "serviceid" : "";
    open(request_reader_, false, requests, ros_Request_desc, id_key);
    open(reply_writer_, true, replies, ros_Response_desc, id_key);
  }

  void open_answers() override { open(reply_writer_, true, replies, ros_Response_desc, "serviceid"); }

  void open_requests() override {
    checked(dds_get_instance_handle(open(request_writer_, true, requests, ros_Request_desc, "clientid"),
                                    &client_));
  }

  void open_replies() override { open(reply_reader_, false, replies, ros_Response_desc, "clientid"); }

  void call(std::int64_t a, std::int64_t b) override {
    const ros_Request request{client_, ++calls_, a, b};
    checked(dds_write(request_writer_, &request));
  }

  void describe() override {
    open(type_reader_, false, type_requests, ros_TypeRequest_desc, "serviceid");
    open(type_writer_, true, type_replies, ros_TypeResponse_desc, "serviceid");
    topic_user_data_ = "typehash=" + type_hash + ';';
  }

  void announce(const std::string& name) override {
    NodeInfo node{"/peers", {}, {}, {}};
    name.copy(std::begin(node.node_name), sizeof node.node_name - 1);
    lend(node.readers, readers_.data(), readers_.size());
    lend(node.writers, writers_.data(), writers_.size());
    Graph sample{gid_of(participant_), {}};
    lend(sample.nodes, &node, 1);
    checked(dds_write(graph_writer_, &sample));
  }

  Endpoints& endpoints() override { return endpoints_; }

  void step() override {
    print_discovery();
    step_descriptions();
    take_all<ros_Text>(listener_, [](const ros_Text& text, auto) { fmt::print("heard {}\n", text.data); });
    take_all<ros_Response>(reply_reader_, [this](const ros_Response& reply, auto) {
      fmt::print("{} {} {}\n", reply.client == client_ ? "reply" : "other", reply.number, reply.sum);
    });
    take_all<ros_Request>(request_reader_, [this](const auto& request, const dds_sample_info_t& info) {
      fmt::print("request {} {}\n", request.a, request.b);
      dds_builtintopic_endpoint_t* writer =
          dds_get_matched_publication_data(request_reader_, info.publication_handle);
      if (writer == nullptr) return;
      owed_.push_back({value_in(user_data_in(writer->qos), "clientid"),
                       {request.client, request.number, request.a + request.b}});
      dds_builtintopic_free_endpoint(writer);
    });
    std::erase_if(owed_, [this](const auto& owed) {
      return matched_ids(reply_writer_, true, "clientid").contains(owed.first) &&
             checked(dds_write(reply_writer_, &owed.second)) == 0;
    });
  }

  bool is_available() override {
    if (request_writer_ == 0 || reply_reader_ == 0) return false;
    const std::set<std::string> repliers = matched_ids(reply_reader_, false, "serviceid");
    std::set<std::string> takers = matched_ids(request_writer_, true, "serviceid");
    // Where no request reader has an id, any of them will do with any reply writer.
    if (takers.erase("") > 0 && takers.empty()) return !repliers.empty();
    return std::ranges::any_of(takers, [&](const std::string& id) { return repliers.contains(id); });
  }

  bool can_request() override {
    return request_writer_ != 0 && !matched_ids(request_writer_, true, "serviceid").empty();
  }

 private:
  /// A request stays in the reader until its client's reply reader is matched.
  void step_descriptions() {
    if (type_writer_ == 0 || matched_ids(type_writer_, true, "clientid").empty()) return;
    take_all<ros_TypeRequest>(type_reader_, [this](const ros_TypeRequest& request, auto) {
      const auto text = [](const char* constant) { return const_cast<char*>(constant); };
      const auto field = [&](const char* name, std::uint8_t id, const char* nested) {
        return ros_Field{text(name), {id, 0, 0, text(nested)}, text("")};
      };
      std::array outer{field("linear", nested_id, vector3), field("angular", nested_id, vector3)};
      std::array inner{field("x", double_id, ""), field("y", double_id, ""), field("z", double_id, "")};
      ros_Individual referenced{text(vector3), {}};
      lend(referenced.fields, inner.data(), inner.size());
      const bool is_known = request.type_name == std::string{twist} && request.type_hash == type_hash;
      ros_TypeResponse reply{request.client,
                             request.number,
                             is_known,
                             text(is_known ? "" : unknown_type),
                             {text(twist), {}},
                             {},
                             {},
                             {}};
      lend(reply.type_description.fields, outer.data(), outer.size());
      lend(reply.referenced_type_descriptions, &referenced, 1);
      checked(dds_write(type_writer_, &reply));
    });
  }

  static Gid gid_of(dds_entity_t entity) {
    dds_guid_t guid;
    checked(dds_get_guid(entity, &guid));
    Gid gid{};
    std::ranges::copy(guid.v, std::begin(gid.data));
    return gid;
  }

  dds_entity_t open(dds_entity_t& endpoint, bool is_writer, const Channel& channel,
                    const dds_topic_descriptor_t& type, const std::string& id_key = "") {
    if (endpoint != 0) return endpoint;
    const Qos qos =
        qos_with(id_key.empty() ? topic_user_data_
                                : fmt::format("{}={:x};", id_key, fmt::join(gid_of(participant_).data, ".")));
    endpoint = checked((is_writer ? dds_create_writer : dds_create_reader)(
        participant_, topic_for(participant_, channel.topic, channel.type, type), qos.get(), nullptr));
    (is_writer ? writers_ : readers_).push_back(gid_of(endpoint));
    return endpoint;
  }

  void print_discovery() {
    take_all<dds_builtintopic_participant_t>(builtin_[0], [](const auto& found, auto) {
      fmt::print("participant {} {}\n", hex(found.key.v), user_data_in(found.qos));
    });
    for (const dds_entity_t reader : {builtin_[1], builtin_[2]}) {
      take_all<dds_builtintopic_endpoint_t>(reader, [](const auto& found, auto) {
        fmt::print("endpoint {} {} {}\n", hex(found.key.v), found.topic_name, user_data_in(found.qos));
      });
    }
    take_all<Graph>(graph_reader_, [](const Graph& sample, auto) {
      for (const NodeInfo& node : std::span{sample.nodes._buffer, sample.nodes._length}) {
        std::string line =
            fmt::format("node {} {} {}", hex(sample.gid.data), node.node_namespace, node.node_name);
        for (const Gid& gid : std::span{node.readers._buffer, node.readers._length})
          line += " r" + hex(gid.data);
        for (const Gid& gid : std::span{node.writers._buffer, node.writers._length})
          line += " w" + hex(gid.data);
        fmt::print("{}\n", line);
      }
    });
  }

  dds_entity_t domain_, participant_, graph_writer_, graph_reader_;
  CycloneEndpoints endpoints_{participant_};
  std::array<dds_entity_t, 3> builtin_{};
  dds_entity_t talker_ = 0, listener_ = 0, driver_ = 0;
  dds_entity_t request_writer_ = 0, reply_reader_ = 0, request_reader_ = 0, reply_writer_ = 0;
  dds_entity_t type_reader_ = 0, type_writer_ = 0;
  std::string topic_user_data_;
  std::vector<Gid> readers_, writers_;
  dds_instance_handle_t client_ = 0;
  std::int64_t calls_ = 0;
  /// Replies that wait for the reader with that id.
  std::deque<std::pair<std::string, ros_Response>> owed_;
};

}  // namespace

std::unique_ptr<Node> make_node(bool is_humble) {
  if (is_humble) return std::make_unique<CycloneNode<ros_LongGraph>>(ros_LongGraph_desc);
  return std::make_unique<CycloneNode<ros_ShortGraph>>(ros_ShortGraph_desc);
}

}  // namespace stand_in
