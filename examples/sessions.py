"""Cut each client's requests into sessions by a secondary sort. Prints client, start, seconds and requests.

mr-run -f sessions.py -D gap=1800 data/access.log
"""

from collections.abc import Iterable
from datetime import UTC, datetime

from mrtools import Step, context


def parse_request(line: str):
    client, _, _, time, zone, *_ = line.split()
    yield client, int(datetime.strptime(time + zone, "[%d/%b/%Y:%H:%M:%S%z]").timestamp())


def split_sessions(client: str, times: Iterable[int]):
    def format_session():
        return client, datetime.fromtimestamp(start, UTC).isoformat(), end - start, requests

    gap = int(context.params.get("gap", 1800))
    start, end, requests = None, None, 0
    for time in times:
        if requests and time - end > gap:
            yield format_session()
            requests = 0
        if not requests:
            start = time
        end, requests = time, requests + 1
    yield format_session()


steps = [Step(mapper=parse_request, key="1,2n", reducer=split_sessions)]
