import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from mrtools.columns import buffers

SIZES = [0, 100, 8 << 10, 70_000, 1 << 20, 3 << 20]


@pytest.mark.parametrize("size", SIZES)
def test_zeros_are_zero_in_a_reused_buffer(size):
    used = buffers.allocate_bytes(size)
    used[:] = b"\xff" * len(used)
    del used
    assert buffers.allocate_zeros(size) == bytes(size)


def test_live_buffers_keep_their_contents_while_others_are_released():
    def count_damaged_buffers(seed):
        generator, live = random.Random(seed), []
        for _ in range(200):
            buffer, byte = buffers.allocate_bytes(generator.randrange(8 << 10, 300 << 10)), generator.randbytes(1)
            buffer[:] = byte * len(buffer)
            live.append((buffer, byte))
            if generator.random() < 0.6:
                live.pop(generator.randrange(len(live)))
                buffers.release_idle_buffers()
        return sum(buffer.tobytes() != byte * len(buffer) for buffer, byte in live)

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(count_damaged_buffers, range(4))) == [0] * 4
