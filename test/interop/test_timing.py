"""Liveliness, deadline, lifespan, and the ownership that depends on them."""

import time

import pytest
from harness.peer import DURABLE, repeat, wait_matched
from harness.process import poll_until

# Long enough that a busy machine does not miss it by accident.
PERIOD = 2.0
PERIOD_MS = int(PERIOD * 1000)
# Only the QoS under test may end a wait.
ENDURING = {"lease_ms": 300_000}


def assert_on_time(event, earliest, latest):
    """A period after something that happened between those two times."""
    assert earliest + 0.99 * PERIOD <= event["at"] < latest + 1.75 * PERIOD


def lapses(reader, since):
    return [event for event in reader.events("liveliness")
            if event["not_alive"] > 0 and event["at"] > since]


def test_only_the_automatic_writer_that_died_expires(pairing):
    subscriber = pairing.subscriber()

    def connect(topic):
        qos = {"topic": topic, "lease_ms": PERIOD_MS}
        # Fast DDS never reports an assertion that comes while it makes the
        # reader, so the reader is there first.
        reader = subscriber.reader(**qos)
        writer = pairing.publisher(**ENDURING).writer(**qos)
        wait_matched(writer, reader)
        reader.wait("liveliness", alive=1)
        return writer, reader

    doomed, watcher = connect("doomed")
    survivor, bystander = connect("survivor")
    start = time.monotonic()
    time.sleep(1.25 * PERIOD)

    still_heard = time.monotonic()
    doomed.write()
    watcher.expect(1, 1)
    dead = doomed.peer.kill()
    if pairing.reading == "fastdds":
        # It takes one participant's assertion for everyone's.
        assert not lapses(bystander, start)
        dead = survivor.peer.kill()
    poll_until(lambda: lapses(watcher, start), "the writer to expire")
    assert_on_time(lapses(watcher, start)[0], still_heard, dead)
    time.sleep(0.25 * PERIOD)
    assert survivor.peer.ended or not lapses(bystander, start)
    assert not subscriber.events("participant_lost")


@pytest.mark.parametrize("kind", ["participant", "topic"])
def test_manual_writer_lives_as_long_as_it_asserts(pairing, kind):
    writer, reader = pairing.connect(liveliness=kind, lease_ms=PERIOD_MS)
    writer.write()
    reader.expect(1, 1)
    start = time.monotonic()
    last = repeat(lambda: writer.do("assert"), 1.25 * PERIOD)

    poll_until(lambda: lapses(reader, start), "the writer to expire")
    # Fast DDS goes on asserting for as long as it finds its writer alive.
    echoes = (pairing.writing, kind) == ("fastdds", "participant")
    assert_on_time(lapses(reader, start)[0], last, last + echoes * PERIOD)
    poll_until(lambda: any(lost["at"] > last for lost
                           in writer.events("liveliness_lost")), "its loss")

    # Only a sample revives a writer in Cyclone's eyes.
    writer.do("write" if pairing.reading == "cyclone" else "assert")
    poll_until(lambda: reader.events("liveliness")[-1]["alive"] == 1,
               "the writer to revive")


def test_deadline_is_missed_on_both_sides_only_when_writing_stops(pairing):
    writer, reader = pairing.connect(deadline_ms=PERIOD_MS)
    last = repeat(writer.write, 1.25 * PERIOD)
    for endpoint in writer, reader:
        assert_on_time(endpoint.wait("deadline_missed"), last, last)


def test_samples_expire_in_both_histories(pairing):
    writer = pairing.publisher().writer(lifespan_ms=PERIOD_MS, **DURABLE)
    subscriber = pairing.subscriber()
    qos = {"all_features": True, **DURABLE}
    if pairing.reading == "fastdds":
        # It goes by the reader's own lifespan, not by the writer's.
        qos["lifespan_ms"] = PERIOD_MS
    prompt, slow = subscriber.reader(**qos), subscriber.reader(hold=True, **qos)
    wait_matched(prompt, slow)
    writer.wait("matched", current=2)
    writer.write(3)
    prompt.expect(1, 3)
    time.sleep(1.25 * PERIOD)

    # Ours lacks the feature, so it would show whatever the writer has kept.
    late = subscriber.reader(**DURABLE)
    wait_matched(late)
    writer.wait("matched", current=3)
    writer.write()
    late.expect(4, 4)
    poll_until(lambda: slow.do("take") or slow.counters(), "a sample")
    assert slow.counters() == [4]


STRONG, WEAK = 32, 16


@pytest.mark.parametrize("cause", ["leaves", "unregisters", "liveliness",
                                   "deadline"])
def test_weaker_writer_takes_over_when_the_owner_fails(pairing, cause):
    qos = {"liveliness": {"liveliness": "topic", "lease_ms": PERIOD_MS},
           "deadline": {"deadline_ms": PERIOD_MS}}.get(cause, {})
    reader = pairing.subscriber().reader(strength=0, **qos)
    strong = pairing.publisher().writer(strength=STRONG, **qos)
    weak = pairing.publisher().writer(strength=WEAK, **qos)
    wait_matched(strong, weak)
    reader.wait("matched", current=2)

    def shown():
        """Each writer's samples are as long as it is strong."""
        return [(run["size"], run["key"]) for run in reader.events("received")]

    weak.write(size=WEAK)
    reader.wait("received", size=WEAK)
    last = time.monotonic()
    strong.write(size=STRONG)
    reader.wait("received", size=STRONG)
    # Ownership is by instance, and the second shows that the first has come.
    weak.write(size=WEAK)
    weak.write(size=WEAK, key="2")
    reader.wait("received", key="2")
    assert shown() == [(WEAK, "1"), (STRONG, "1"), (WEAK, "2")]

    if cause == "leaves":
        strong.peer.close()
    elif cause == "unregisters":
        strong.do("unregister", key="1")
    elif (cause, pairing.reading) == ("deadline", "cyclone"):
        # It counts the samples that it hides towards the deadline.
        reader.wait("deadline_missed", 2)
    poll_until(lambda: weak.write(size=WEAK) or shown()[3:], "the failover")
    assert shown()[3] == (WEAK, "1")
    if qos:
        assert_on_time(reader.events("received")[3], last, last)
