"""The ROS types that the examples spell out by hand are those that the generator writes."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

INTERFACES = {
    "std_msgs/msg/String.msg": "string data\n",
    "geometry_msgs/msg/Vector3.msg": "float64 x\nfloat64 y\nfloat64 z\n",
    "geometry_msgs/msg/Twist.msg": "Vector3 linear\nVector3 angular\n",
    "example_interfaces/srv/AddTwoInts.srv": "int64 a\nint64 b\n---\nint64 sum\n",
    "example_interfaces/action/Fibonacci.action":
        "int32 order\n---\nint32[] sequence\n---\nint32[] sequence\n",
    "rmw_dds_common/msg/Gid.msg": "char[16] data\n",
    "rmw_dds_common/msg/NodeEntitiesInfo.msg":
        "string<=256 node_namespace\nstring<=256 node_name\nGid[] reader_gid_seq\nGid[] writer_gid_seq\n",
    "rmw_dds_common/msg/ParticipantEntitiesInfo.msg": "Gid gid\nNodeEntitiesInfo[] node_entities_info_seq\n",
}

PROGRAM = """
#include <iostream>
#include <rtpskit/core/text.hpp>
#include <rtpskit/ros2/graph_message.hpp>
#include <rtpskit/ros2/interface.hpp>
using namespace rtpskit;
using example_interfaces::action::Fibonacci;
using example_interfaces::srv::AddTwoInts;

template <class... Facts>
void show_hashes() {
  ((std::cout << Facts::type_hash << ' '), ...);
  std::cout << '\\n';
}

template <class... Facts>
void show_names_and_hashes() {
  ((std::cout << Facts::type_name << ' '), ...);
  show_hashes<Facts...>();
}

template <class T>
void show(const T& sample) {
  std::vector<std::uint8_t> bytes(*Codec<T>::size(sample, Representation::xcdr1));
  Codec<T>::serialize(sample, Representation::xcdr1, bytes);
  std::cout << Topic<T>::type_name << ' ' << ros2::detail::hash_entry<Topic<T>>.view();
  std::cout << detail::hex(bytes) << '\\n';
}

int main() {
  show(std_msgs::msg::String{.data = "text"});
  show(geometry_msgs::msg::Twist{.linear = {.x = 1, .y = 2, .z = 3}, .angular = {.x = 4, .y = 5, .z = 6}});
  show(AddTwoInts::Request{.a = 1, .b = 2});
  show(AddTwoInts::Response{.sum = 3});
  show(Fibonacci::Goal{.order = 1});
  show(Fibonacci::Result{.sequence = {2, 3}});
  show(Fibonacci::Feedback{.sequence = {4}});
  using Action = Topic<Fibonacci>;
  show_names_and_hashes<Action, Action::SendGoal::Request, Action::SendGoal::Response,
                        Action::GetResult::Request, Action::GetResult::Response, Action::FeedbackMessage>();
  show_hashes<Topic<AddTwoInts>, Action::SendGoal, Action::GetResult>();
#ifdef GENERATED
  using Graph = Topic<rmw_dds_common::msg::ParticipantEntitiesInfo>;
  std::cout << Graph::type_name << "typehash=" << Graph::type_hash << ';';
#else
  std::cout << ros2::detail::graph_type << ros2::detail::graph_user_data;
#endif
}
"""


def test_names_hashes_and_bytes_agree(project):
    project.write({f"packages/{name}": text for name, text in INTERFACES.items()} | {"show.cpp": PROGRAM})
    generated = [f"-includeout/{header}" for header in project.generate("packages")]

    def shown(*flags):
        subprocess.run(["c++", "-std=c++20", f"-I{ROOT}/include", "-Iout", *flags, "show.cpp", "-o", "show"],
                       cwd=project.folder, check=True)
        return subprocess.check_output([project.folder / "show"], text=True).splitlines()

    by_hand = shown(f"-include{ROOT}/examples/ros2/interfaces.hpp")
    assert len(by_hand) == 10
    assert by_hand == shown("-DGENERATED", *generated)
