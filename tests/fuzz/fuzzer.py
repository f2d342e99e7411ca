"""A coverage-guided fuzzer: it mutates a corpus, and keeps each input that takes a new branch in mrtools."""

import faulthandler
import hashlib
import signal
import sys
import time
import traceback
from pathlib import Path
from random import Random

import mrtools

MAX_INPUT_BYTES = 1024
INPUT_TIMEOUT_SECONDS = 10
PACKAGE_DIRECTORY = str(Path(mrtools.__file__).parent)


class BranchCoverage:
    """Counts the lines and branches that have run. Each reports only once, so covered code runs at full speed."""

    def __init__(self):
        self.count = 0
        monitoring, events = sys.monitoring, sys.monitoring.events
        monitoring.use_tool_id(monitoring.COVERAGE_ID, "fuzzer")
        for event in (events.LINE, events.BRANCH_LEFT, events.BRANCH_RIGHT):
            monitoring.register_callback(monitoring.COVERAGE_ID, event, self.record_event)
        monitoring.set_events(monitoring.COVERAGE_ID, events.LINE | events.BRANCH_LEFT | events.BRANCH_RIGHT)

    def record_event(self, code, *_):
        self.count += code.co_filename.startswith(PACKAGE_DIRECTORY)
        return sys.monitoring.DISABLE

    def reset_events(self):
        self.count = 0
        sys.monitoring.restart_events()


def mutate_input(random, data, corpus, tokens):
    for _ in range(random.choice([1, 1, 2, 3, 6])):
        start = random.randint(0, len(data))
        stop = min(len(data), start + random.choice([0, 0, 1, 1, 2, 8, 64]))
        other = random.choice(corpus)
        offset = random.randint(0, len(other))
        replacements = [
            b"",
            random.randbytes(1),
            b"%d" % random.randrange(10 ** random.choice([1, 1, 2, 19])),
            *random.choices(tokens, k=3),
            other[offset : offset + random.choice([1, 4, 32])],
            bytes(byte ^ 1 << random.randrange(8) for byte in data[start:stop]),
            data[start:stop] * random.choice([2, 9, 40]),
        ]
        data = data[:start] + random.choice(replacements) + data[stop:]
    return data[:MAX_INPUT_BYTES]


def raise_timeout(*_):
    raise AssertionError(f"no result within {INPUT_TIMEOUT_SECONDS} CPU-seconds")


def run_fuzz_target(target, directory, coverage, seconds, seed):
    """Return the number of inputs and of findings. `directory` keeps the corpus and the findings between runs."""
    for name in ("corpus", "findings", "work"):
        (directory / name).mkdir(parents=True, exist_ok=True)
    check_input, seeds = target.prepare(directory / "work")
    pending = [*seeds, *(path.read_bytes() for path in sorted(directory.glob("corpus/*")))]
    random, corpus, locations, input_count = Random(seed), [*seeds], set(), 0
    signal.signal(signal.SIGPROF, raise_timeout)
    faulthandler.enable()
    coverage.reset_events()
    deadline = time.process_time() + seconds
    while pending or time.process_time() < deadline:
        data = pending.pop() if pending else mutate_input(random, random.choice(corpus), corpus, target.tokens)
        (directory / "last-input").write_bytes(data)  # A crash or a loop in compiled code ends this process.
        name, previous_count, input_count = hashlib.sha256(data).hexdigest()[:16], coverage.count, input_count + 1
        faulthandler.dump_traceback_later(10 * INPUT_TIMEOUT_SECONDS, exit=True)
        signal.setitimer(signal.ITIMER_PROF, INPUT_TIMEOUT_SECONDS)
        try:
            check_input(data)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (location := f"{frame.filename}:{frame.lineno}") not in locations:
                locations.add(location)
                (directory / "findings" / name).write_bytes(data)
                print(f"{directory}/findings/{name}: {data!r}\n  {location}: {error!r:.600}", flush=True)
        else:
            if coverage.count > previous_count:
                corpus.append(data)
                (directory / "corpus" / name).write_bytes(data)
    signal.setitimer(signal.ITIMER_PROF, 0)
    faulthandler.cancel_dump_traceback_later()
    return input_count, len(locations)
