#pragma once

// Common ROS 2 messages, with the fields of their `.msg` files, and a typical sample of each.

#include <rtpskit/cdr/described_codec.hpp>
#include <string>
#include <vector>

namespace messages {

struct Time {
  std::int32_t sec;
  std::uint32_t nanosec;
};
BOOST_DESCRIBE_STRUCT(Time, (), (sec, nanosec))

struct Header {
  Time stamp;
  std::string frame_id;
};
BOOST_DESCRIBE_STRUCT(Header, (), (stamp, frame_id))

/// This is also `Point`.
struct Vector3 {
  double x, y, z;
};
BOOST_DESCRIBE_STRUCT(Vector3, (), (x, y, z))

struct Quaternion {
  double x, y, z, w;
};
BOOST_DESCRIBE_STRUCT(Quaternion, (), (x, y, z, w))

/// This is also `Transform`.
struct Pose {
  Vector3 position;
  Quaternion orientation;
};
BOOST_DESCRIBE_STRUCT(Pose, (), (position, orientation))

struct Twist {
  Vector3 linear, angular;
};
BOOST_DESCRIBE_STRUCT(Twist, (), (linear, angular))

struct Imu {
  Header header;
  Quaternion orientation;
  std::array<double, 9> orientation_covariance;
  Vector3 angular_velocity;
  std::array<double, 9> angular_velocity_covariance;
  Vector3 linear_acceleration;
  std::array<double, 9> linear_acceleration_covariance;
};
BOOST_DESCRIBE_STRUCT(Imu, (),
                      (header, orientation, orientation_covariance, angular_velocity,
                       angular_velocity_covariance, linear_acceleration, linear_acceleration_covariance))

struct PoseWithCovariance {
  Pose pose;
  std::array<double, 36> covariance;
};
BOOST_DESCRIBE_STRUCT(PoseWithCovariance, (), (pose, covariance))

struct TwistWithCovariance {
  Twist twist;
  std::array<double, 36> covariance;
};
BOOST_DESCRIBE_STRUCT(TwistWithCovariance, (), (twist, covariance))

struct Odometry {
  Header header;
  std::string child_frame_id;
  PoseWithCovariance pose;
  TwistWithCovariance twist;
};
BOOST_DESCRIBE_STRUCT(Odometry, (), (header, child_frame_id, pose, twist))

struct JointState {
  Header header;
  std::vector<std::string> name;
  std::vector<double> position, velocity, effort;
};
BOOST_DESCRIBE_STRUCT(JointState, (), (header, name, position, velocity, effort))

struct TransformStamped {
  Header header;
  std::string child_frame_id;
  Pose transform;
};
BOOST_DESCRIBE_STRUCT(TransformStamped, (), (header, child_frame_id, transform))

struct TFMessage {
  std::vector<TransformStamped> transforms;
};
BOOST_DESCRIBE_STRUCT(TFMessage, (), (transforms))

struct LaserScan {
  Header header;
  float angle_min, angle_max, angle_increment, time_increment, scan_time, range_min, range_max;
  std::vector<float> ranges, intensities;
};
BOOST_DESCRIBE_STRUCT(LaserScan, (),
                      (header, angle_min, angle_max, angle_increment, time_increment, scan_time, range_min,
                       range_max, ranges, intensities))

struct Image {
  Header header;
  std::uint32_t height, width;
  std::string encoding;
  std::uint8_t is_bigendian;
  std::uint32_t step;
  std::vector<std::uint8_t> data;
};
BOOST_DESCRIBE_STRUCT(Image, (), (header, height, width, encoding, is_bigendian, step, data))

struct PointField {
  std::string name;
  std::uint32_t offset;
  std::uint8_t datatype;
  std::uint32_t count;
};
BOOST_DESCRIBE_STRUCT(PointField, (), (name, offset, datatype, count))

struct PointCloud2 {
  Header header;
  std::uint32_t height, width;
  std::vector<PointField> fields;
  bool is_bigendian;
  std::uint32_t point_step, row_step;
  std::vector<std::uint8_t> data;
  bool is_dense;
};
BOOST_DESCRIBE_STRUCT(PointCloud2, (),
                      (header, height, width, fields, is_bigendian, point_step, row_step, data, is_dense))

struct PoseStamped {
  Header header;
  Pose pose;
};
BOOST_DESCRIBE_STRUCT(PoseStamped, (), (header, pose))

struct Path {
  Header header;
  std::vector<PoseStamped> poses;
};
BOOST_DESCRIBE_STRUCT(Path, (), (header, poses))

struct PoseArray {
  Header header;
  std::vector<Pose> poses;
};
BOOST_DESCRIBE_STRUCT(PoseArray, (), (header, poses))

struct Point32 {
  float x, y, z;
};
BOOST_DESCRIBE_STRUCT(Point32, (), (x, y, z))

struct Polygon {
  std::vector<Point32> points;
};
BOOST_DESCRIBE_STRUCT(Polygon, (), (points))

/// Returns `count` elements, each made from its index.
template <class Make>
auto sequence(std::size_t count, Make make) {
  std::vector<decltype(make(count))> elements;
  for (std::size_t index = 0; index < count; ++index) elements.push_back(make(index));
  return elements;
}

template <class Number>
std::vector<Number> ramp(std::size_t count) {
  return sequence(count, [](std::size_t index) { return static_cast<Number>(index % 251); });
}

inline Header header(const char* frame) { return {{1'700'000'000, 500'000}, frame}; }
inline Pose pose(std::size_t index) { return {{static_cast<double>(index), 2, 3}, {0, 0, 0.6, 0.8}}; }

inline Twist twist() { return {{1, 0, 0}, {0, 0, 0.5}}; }
inline Imu imu() {
  return {header("imu_link"), {0, 0, 0.6, 0.8}, {0.1}, {1, 2, 3}, {0.2}, {0, 0, 9.8}, {0.3}};
}
inline Odometry odometry() { return {header("odom"), "base_link", {pose(1), {0.1}}, {twist(), {0.2}}}; }

inline JointState joint_state(std::size_t joints) {
  return {header(""),
          sequence(joints, [](std::size_t index) { return "arm_joint_" + std::to_string(index); }),
          ramp<double>(joints), ramp<double>(joints), ramp<double>(joints)};
}

inline TFMessage tf_message(std::size_t transforms) {
  return {sequence(transforms, [](std::size_t index) {
    return TransformStamped{header("base_link"), "arm_link_" + std::to_string(index), pose(index)};
  })};
}

inline LaserScan laser_scan(std::size_t beams) {
  return {header("laser"), -2.3F, 2.3F, 0.004F, 0, 0.025F, 0.1F, 30, ramp<float>(beams), ramp<float>(beams)};
}

inline Image image(std::uint32_t width, std::uint32_t height) {
  return {header("camera"), height, width, "rgb8", 0, 3 * width, ramp<std::uint8_t>(3 * width * height)};
}

inline PointCloud2 point_cloud(std::uint32_t points) {
  constexpr std::uint8_t float32 = 7;
  const std::vector<PointField> fields{
      {"x", 0, float32, 1}, {"y", 4, float32, 1}, {"z", 8, float32, 1}, {"intensity", 12, float32, 1}};
  return {header("lidar"), 1, points, fields, false, 16, 16 * points, ramp<std::uint8_t>(16 * points), true};
}

inline Path path(std::size_t poses) {
  return {header("map"), sequence(poses, [](std::size_t index) {
            return PoseStamped{header("map"), pose(index)};
          })};
}

inline PoseArray pose_array(std::size_t poses) { return {header("map"), sequence(poses, pose)}; }

inline Polygon polygon(std::size_t points) {
  return {sequence(points, [](std::size_t index) { return Point32{static_cast<float>(index), 2, 3}; })};
}

}  // namespace messages
