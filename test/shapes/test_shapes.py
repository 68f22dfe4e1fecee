"""Runs rtpskit-shapes against itself on loopback, and checks the lines that it prints."""

import os
import re
import shlex
import signal
import subprocess
import threading
import unittest

PROGRAM = os.environ["RTPSKIT_SHAPES"]
DOMAIN = "87"
# Only a failing test waits this long.
PATIENCE = 20


class Shapes:
    """A running program. One that outlasts the patience is killed, which ends its output."""

    def __init__(self, arguments):
        self.process = subprocess.Popen(
            [PROGRAM, "--range", "localhost", *arguments],
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.watchdog = threading.Timer(PATIENCE, self.process.kill)
        self.watchdog.start()
        self.output = ""

    def expect(self, pattern):
        for line in self.process.stdout:
            self.output += line
            if found := re.search(pattern, line):
                return found
        raise AssertionError(f"no {pattern!r} from {self.process.args} before:\n{self.output[-2000:]}")

    def samples(self, count):
        """The topic, color and size of the next ones."""
        found = (self.expect(r"^(\S+) +(\S+) +\d{3} \d{3} \[(\d+)\]") for _ in range(count))
        return [(sample[1], sample[2], int(sample[3])) for sample in found]

    def wait(self):
        self.output += self.process.stdout.read()
        return self.process.wait()

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.wait()

    def close(self):
        self.watchdog.cancel()
        with self.process:
            self.process.kill()


class ShapesTest(unittest.TestCase):
    def start(self, flags, domain=DOMAIN):
        # The partition keeps tests apart, and so runs that share the host.
        program = Shapes(["-d", domain, "-p", f"{self.id()}-{os.getpid()}", *shlex.split(flags)])
        self.addCleanup(program.close)
        return program

    def publish(self, flags):
        return self.start(f"-P -t Square --write-period 10 {flags}")

    def subscribe(self, flags):
        return self.start(f"-S -t Square --read-period 10 {flags}")

    def test_a_late_reader_gets_what_was_written_and_both_stop_cleanly(self):
        writer = self.publish("-D l -k 0 -z 0 --size-modulo 3 -w -x 2 --additional-payload-size 5000")
        writer.expect(f"^domain {DOMAIN}, range localhost")
        writer.expect("^Create topic: Square$")
        writer.expect("^Create writer for topic: Square color: BLUE$")
        written = [writer.expect("^Square .*")[0] for _ in range(4)]
        for line, size in zip(written, (1, 2, 3, 1)):
            self.assertRegex(line, rf"^Square     BLUE       \d+ \d+ \[{size}\] \{{255\}}$")
        reader = self.subscribe("-D l -k 0 -x 2")
        reader.expect("^Create reader for topic: Square$")
        reader.expect(r"^on_subscription_matched\(\)")
        self.assertEqual([reader.expect("^Square .*")[0] for _ in written], written)
        writer.expect(r"^on_publication_matched\(\)")
        self.assertEqual(writer.interrupt(), 0)
        reader.expect("^Square     BLUE       NOT_ALIVE_NO_WRITERS_INSTANCE_STATE$")
        self.assertEqual(reader.interrupt(), 0)

    def test_it_stops_after_its_rounds(self):
        writer = self.publish("-w --num-iterations 3")
        self.assertEqual(writer.wait(), 0)
        self.assertEqual(writer.output.count("[20]"), 3)

    def test_both_ends_report_incompatible_qos(self):
        for offered, requested, cause in [("-b", "-r", "reliability"), ("-x 1", "-x 2", "representation"),
                                          ("-D l", "-D t", "durability"), ("-s 3", "", "ownership"),
                                          ("", "--ordered", "presentation")]:
            with self.subTest(cause):
                writer, reader = self.publish(offered), self.subscribe(requested)
                writer.expect(rf"^on_offered_incompatible_qos\(\).*{cause}")
                reader.expect(rf"^on_requested_incompatible_qos\(\).*{cause}")
                self.assertEqual((writer.interrupt(), reader.interrupt()), (0, 0))

    def test_both_ends_report_a_missed_deadline(self):
        writer = self.start("-P -t Square -D l -f 50 --write-period 3600000")
        self.subscribe("-D l -f 50").expect(r"^on_requested_deadline_missed\(\)")
        writer.expect(r"^on_offered_deadline_missed\(\)")
        self.assertEqual(writer.interrupt(), 0)

    def test_filters(self):
        self.publish("-D l -k 0 -z 0 -c RED --num-instances 3")
        self.assertEqual(self.subscribe("-D l -k 0 -c RED1").samples(3),
                         [("Square", "RED1", n) for n in (1, 2, 3)])
        self.assertEqual(self.subscribe("-D l -k 0 --cft \"shapesize > 4 AND color = 'RED2'\"").samples(2),
                         [("Square", "RED2", 5), ("Square", "RED2", 6)])

    def test_reading_shows_a_sample_again(self):
        self.start("-P -t Square -D l --write-period 3600000")
        self.assertEqual(self.subscribe("-D l -R").samples(3), [("Square", "BLUE", 20)] * 3)

    def test_an_interrupted_writer_still_disposes(self):
        writer, reader = self.publish("--final-instance-state d"), self.subscribe("")
        writer.expect("^on_publication_matched")
        reader.samples(1)
        self.assertEqual(writer.interrupt(), 0)
        reader.expect("^Square     BLUE       NOT_ALIVE_DISPOSED_INSTANCE_STATE$")

    def test_a_round_shows_whole_sets_in_the_order_of_the_group(self):
        qos = "-k 0 --coherent --ordered --access-scope g --num-topics 2"
        self.publish(f"{qos} -z 0 --num-instances 2 --coherent-sample-count 3")
        reader = self.subscribe(f"{qos} --take-read")
        samples = reader.samples(60)
        first = samples[0][2]
        self.assertEqual(first % 3, 1)
        self.assertEqual(samples, [(topic, color, size) for size in range(first, first + 15)
                                   for topic in ("Square", "Square1") for color in ("BLUE", "BLUE1")])
        for shown in reader.output.split("Reading coherent sets"):
            self.assertEqual(shown.count("BLUE") % 12, 0, shown)

    def test_a_color_from_the_network_stays_text(self):
        self.publish("-c '\x1b[2J\n{}'")
        self.assertEqual(self.subscribe("").samples(1), [("Square", r"\x1b[2J\x0a{}", 20)])

    def test_a_flag_without_effect_gets_a_warning(self):
        self.subscribe("--lifespan 5").expect("^--lifespan is ignored without -P$")

    def test_refusals(self):
        for flags, status, *messages in [
            ("-t Square", 2, "-P or -S is required"),
            ("-P", 2, "-t is required"),
            ("-P -S -t Square", 2, "excludes"),
            ("-P -t Square -D x", 2, "-D: x not in"),
            ("-P -t Square -k -1", 2, "-k: .*not in range"),
            ("-P -t Square -f soon", 2, "-f: .*soon"),
            ("-P -t Square --datafrag-size 500", 2, "not supported"),
            (f"-P -t Square -c {'A' * 128} --num-instances 2", 2, "at most 128 bytes"),
            ("-S -t Square -c RED --cft 'x > 1'", 2, "only one"),
            ("-S -t Square --cft 'x > 1 AND z = 2'", 1,
             "failed to create content filtered topic", "position 10"),
            ("-P -t Square -D t", 1, "not supported", "use transient-local"),
            ("-P -t Square -D p", 1, "not supported", "use transient-local"),
        ]:
            with self.subTest(flags):
                program = self.start(flags)
                self.assertEqual(program.wait(), status)
                self.assertNotRegex(program.output, "Create (writer|reader)")
                for message in messages:
                    self.assertRegex(program.output, message)

    def test_a_domain_out_of_range_is_refused(self):
        program = self.start("-P -t Square", domain="233")
        self.assertEqual(program.wait(), 2)
        self.assertIn("233 not in range", program.output)


if __name__ == "__main__":
    unittest.main()
