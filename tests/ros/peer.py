"""The rest of a robot, in ROS's own Python: a camera, and a listener that follows faces the way libhri does.

    peer.py 1|2 TOPIC

Commands come on standard input, and answers and messages go to standard output, as JSON Lines.
"""

import array
import json
import sys
import threading
import time
from functools import cache, partial
from pathlib import Path

from hri_msgs.msg import FacialActionUnits, FacialLandmarks, IdsList, NormalizedRegionOfInterest2D
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

SUBTOPICS = {
    "facs": FacialActionUnits,
    "landmarks": FacialLandmarks,
    "roi": NormalizedRegionOfInterest2D,
    "cropped": Image,
    "aligned": Image,
}
BACKLOG = 100  # so that only the node under test drops images
printing = threading.Lock()


class Ros1:
    def __init__(self):
        import rospy

        self.rospy = rospy
        rospy.init_node("peer", anonymous=True, disable_signals=True)

    def publisher(self, kind, topic):
        publisher = self.rospy.Publisher(topic, kind, queue_size=BACKLOG, tcp_nodelay=True)
        return publisher.publish, publisher.get_num_connections

    def subscribe(self, kind, topic, callback):
        return self.rospy.Subscriber(topic, kind, callback).unregister

    def stamp(self, header, nanoseconds):
        header.stamp.secs, header.stamp.nsecs = divmod(nanoseconds, 10**9)

    def nanoseconds(self, header):
        return header.stamp.to_nsec()

    def data(self, content):
        return content

    def published(self):
        return dict(self.rospy.get_published_topics("/humans"))

    def trigger(self, name):
        self.rospy.wait_for_service(name)
        return self.rospy.ServiceProxy(name, Trigger)()

    def close(self):
        self.rospy.signal_shutdown("done")


class Ros2:
    def __init__(self):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor

        rclpy.init()
        self.node, self.executor = rclpy.create_node("peer"), SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.spinning = threading.Thread(target=self.executor.spin)
        self.spinning.start()

    def publisher(self, kind, topic, quality=BACKLOG):
        publisher = self.node.create_publisher(kind, topic, quality)
        return publisher.publish, publisher.get_subscription_count

    def reliabilities(self, topic):
        return [info.qos_profile.reliability.name for info in self.node.get_subscriptions_info_by_topic(topic)]

    def subscribe(self, kind, topic, callback):
        return partial(self.node.destroy_subscription, self.node.create_subscription(kind, topic, callback, BACKLOG))

    def stamp(self, header, nanoseconds):
        header.stamp.sec, header.stamp.nanosec = divmod(nanoseconds, 10**9)

    def nanoseconds(self, header):
        return header.stamp.sec * 10**9 + header.stamp.nanosec

    def data(self, content):
        return array.array("B", content)

    def published(self):
        topics = self.node.get_topic_names_and_types()
        return {name: kinds[0] for name, kinds in topics if "/humans" in name and self.node.count_publishers(name)}

    def hashes(self):
        publishers = [info for name in self.published() for info in self.node.get_publishers_info_by_topic(name)]
        return {info.topic_type: str(info.topic_type_hash) for info in publishers}

    def trigger(self, name):
        client = self.node.create_client(Trigger, name)
        client.wait_for_service()
        return client.call(Trigger.Request())

    def close(self):
        self.executor.shutdown()
        self.spinning.join()
        self.node.destroy_node()


class Peer:
    def __init__(self, ros, topic):
        self.ros, self.topic, self.kind = ros, topic, CompressedImage if topic.endswith("/compressed") else Image
        self.publish, self.viewers = ros.publisher(self.kind, topic)
        self.read = cache(lambda path: ros.data(Path(path).read_bytes()))
        self.followed, self.subtopics = {}, list(SUBTOPICS)
        ros.subscribe(IdsList, "/humans/faces/tracked", self.follow)

    def follow(self, tracked):
        for face in set(tracked.ids) - set(self.followed):
            self.followed[face] = [
                self.ros.subscribe(
                    SUBTOPICS[name], f"/humans/faces/{face}/{name}", partial(self.hear, f"{face}/{name}")
                )
                for name in self.subtopics
            ]
        for face in set(self.followed) - set(tracked.ids):
            for unsubscribe in self.followed.pop(face):
                unsubscribe()
        self.hear("tracked", tracked)

    def hear(self, topic, message):
        heard = {"received": time.time_ns(), "stamp": self.ros.nanoseconds(message.header)}
        say(topic=topic, frame_id=message.header.frame_id, **heard, **plain(message))

    def show(self, file, stamp=None, **fields):
        image = self.kind(data=self.read(file), **fields)
        image.header.frame_id = "eye"
        self.ros.stamp(image.header, time.time_ns() if stamp is None else stamp)
        self.publish(image)

    def watch_frames(self):
        def hear(message):
            frames = {each.child_frame_id: [each.header.frame_id, plain(each.transform)] for each in message.transforms}
            say(topic="tf", stamp=self.ros.nanoseconds(message.transforms[0].header), frames=frames)

        self.ros.subscribe(TFMessage, "/tf", hear)
        self.publish_info, _ = self.ros.publisher(CameraInfo, "/camera/camera_info")

    def calibrate(self, width, height, matrix):
        info = CameraInfo(width=width, height=height)
        setattr(info, "K" if hasattr(info, "K") else "k", matrix)
        self.publish_info(info)

    def listen_to(self, subtopics):
        self.subtopics = subtopics

    def switch_to_best_effort(self):
        from rclpy.qos import qos_profile_sensor_data

        self.publish, self.viewers = self.ros.publisher(self.kind, self.topic, qos_profile_sensor_data)

    def reliabilities(self):
        return self.ros.reliabilities(self.topic)

    def set_neutral(self):
        return plain(self.ros.trigger("/liveau/set_neutral"))

    def clear_neutral(self):
        return plain(self.ros.trigger("/liveau/clear_neutral"))

    def published(self):
        return self.ros.published()

    def hashes(self):
        return self.ros.hashes()


def plain(value):
    if isinstance(value, bytes | array.array):
        return bytes(value).hex()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "__slots__"):
        names = value.get_fields_and_field_types() if hasattr(value, "get_fields_and_field_types") else value.__slots__
        return {name: plain(getattr(value, name)) for name in names if name != "header"}
    return value


def say(**line):
    with printing:
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    peer = Peer({"1": Ros1, "2": Ros2}[sys.argv[1]](), sys.argv[2])
    try:
        for line in sys.stdin:
            number, command, arguments = json.loads(line)
            say(answers=number, answer=getattr(peer, command)(**arguments))
    finally:
        peer.ros.close()
