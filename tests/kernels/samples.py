"""Seeded strings that stress word-at-a-time loops: every short length, shared prefixes and extreme bytes."""

import random


def make_strings(seed, count, alphabet=b"\0\1\t\n ab\x7f\x80\xff"):
    generator = random.Random(seed)
    alphabet = generator.sample(alphabet, generator.choice([1, 2, len(alphabet)]))
    prefixes = [bytes(generator.choices(alphabet, k=generator.choice([0, 0, 6, 7, 8, 16, 70]))) for _ in range(3)]
    max_length = generator.choice([1, 3, 9, 40])
    return [
        generator.choice(prefixes) + bytes(generator.choices(alphabet, k=generator.randint(0, max_length)))
        for _ in range(count)
    ]
