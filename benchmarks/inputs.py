"""Seeded inputs: `python -m benchmarks.inputs DIRECTORY SCALE SEED NAME...` writes those that DIRECTORY lacks.

A generator yields chunks of whole lines, most without end, and is truncated at the input's size.
"""

import gzip
import itertools
import sys
import zlib
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

GCIDE = Path("/usr/share/dictd/gcide.dict.dz")
ROWS = 1 << 17
UNLIMITED = 10**9  # The size of an input whose generator ends.
LETTERS = "abcdefghijklmnopqrstuvwxyz"


def concatenate_columns(*columns):
    """Concatenate, row by row, arrays of text or integers and constant strings."""
    return pc.binary_join_element_wise(*(pc.cast(column, pa.string()) for column in columns), "")


def encode_lines(*columns):
    joined = concatenate_columns(*columns, "\n")
    return joined.buffers()[2].to_pybytes()[: pc.sum(pc.binary_length(joined)).as_py()]


def make_strings(rng, count, min_length, max_length, alphabet=LETTERS):
    """Random strings. The characters of `alphabet` must be equally long in UTF-8."""
    table = np.frombuffer(alphabet.encode(), np.uint8).reshape(len(alphabet), -1)
    offsets = np.append(0, np.cumsum(rng.integers(min_length, max_length + 1, count)))
    data = table[rng.integers(0, len(table), offsets[-1], np.uint8)]
    offsets = (offsets * table.shape[1]).astype(np.int32)
    return pa.StringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(data))


def pad_numbers(numbers, width):
    return pc.ascii_lpad(pc.cast(numbers, pa.string()), width, "0")


def make_decimals(rng, low, high, digit_count, count=ROWS):
    return concatenate_columns(
        rng.integers(low, high, count), ".", pad_numbers(rng.integers(0, 10**digit_count, count), digit_count)
    )


def sample_uniform(rng, pool, count=ROWS):
    return pool.take(rng.integers(0, len(pool), count))


def sample_zipf(rng, pool, count=ROWS):
    return pool.take((len(pool) ** rng.random(count)).astype(np.int64) - 1)


@cache
def load_english():
    """About 40 MB of English, in valid UTF-8 and with spaces as its only blanks, so that all peers see equal words."""
    if GCIDE.exists():
        text = gzip.decompress(GCIDE.read_bytes()).decode(errors="replace").encode()
        return text.translate(bytes.maketrans(b"\t\r\v\f", b"    ")).rstrip(b"\n") + b"\n"
    rng = np.random.default_rng(0)
    words = make_strings(rng, 1_000_000, 2, 11)
    return encode_lines(*(column for _ in range(9) for column in (" ", sample_zipf(rng, words, 600_000))))


def rotate_lines(rng, text):
    """Start `text` at a random line."""
    offset = text.index(b"\n", rng.integers(len(text))) + 1
    return text[offset:] + text[:offset]


def generate_english(rng, scale):
    return itertools.repeat(rotate_lines(rng, load_english()))


def generate_word_pairs(rng, scale):
    return itertools.repeat(b"\t1\n".join(rotate_lines(rng, load_english()).split()) + b"\t1\n")


def generate_records(rng, scale, key=None):
    """Lines of 100 bytes, with distinct keys unless one is given."""
    filler = make_strings(rng, 10_000, 78, 78)
    while True:
        yield encode_lines(
            key or make_strings(rng, ROWS, 10, 10), "\t", make_strings(rng, ROWS, 10, 10), sample_uniform(rng, filler)
        )


def make_url_pool(rng, count):
    sections = sample_uniform(rng, make_strings(rng, 40, 5, 9), count)
    return concatenate_columns("https://www.example.com/", sections, "/", make_strings(rng, count, 8, 18))


def generate_urls(rng, scale):
    pool = make_url_pool(rng, 346_000)
    while True:
        yield encode_lines(sample_uniform(rng, pool), "\t", rng.integers(0, 50_000, ROWS))


def generate_access_log(rng, scale, is_combined=False):
    pages = make_url_pool(rng, 50_000)
    end = ' "https://www.example.com/" "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Firefox/128.0"' if is_combined else ""
    while True:
        host = concatenate_columns("192.0.2.", rng.integers(1, 255, ROWS))
        time = concatenate_columns(
            "[12/Mar/2024:10:", rng.integers(10, 60, ROWS), ":", rng.integers(10, 60, ROWS), " +0000]"
        )
        request = concatenate_columns('"GET ', sample_zipf(rng, pages), ' HTTP/1.1"')
        yield encode_lines(host, " - - ", time, " ", request, " 200 ", rng.integers(0, 50_000, ROWS), end)


def generate_readings(rng, scale):
    stations = make_strings(rng, 413, 4, 12)
    while True:
        yield encode_lines(sample_uniform(rng, stations), "\t", make_decimals(rng, -20, 45, 1))


def make_product_names():
    """The same for every file and seed, so that sales.csv joins with products.csv."""
    return pc.unique(make_strings(np.random.default_rng(0), 5_000, 6, 14))


def generate_sales_columns(rng):
    products, names = make_product_names(), make_strings(rng, 20_000, 4, 9)
    while True:
        date = concatenate_columns(
            "2024-", pad_numbers(rng.integers(1, 13, ROWS), 2), "-", pad_numbers(rng.integers(1, 29, ROWS), 2)
        )
        customer = concatenate_columns(sample_uniform(rng, names), ", ", sample_uniform(rng, names))
        yield date, customer, sample_uniform(rng, products), rng.integers(1, 10, ROWS), make_decimals(rng, 1, 500, 2)


def generate_sales_csv(rng, scale):
    yield b"date,customer,product,quantity,amount\n"
    for date, customer, product, quantity, amount in generate_sales_columns(rng):
        yield encode_lines(date, ',"', customer, '",', product, ",", quantity, ",", amount)


def generate_sales_json(rng, scale):
    for date, customer, product, quantity, amount in generate_sales_columns(rng):
        start = concatenate_columns('{"date":"', date, '","customer":{"name":"', customer, '"},"product":"', product)
        yield encode_lines(start, '","quantity":', quantity, ',"amount":', amount, "}")


def make_customer_ids(numbers):
    """Distinct for distinct numbers, and in no order."""
    return concatenate_columns("c", pad_numbers(numbers * 387_420_489 % 10**9, 9))


def generate_customers(rng, scale, separator="\t"):
    for start in itertools.count(0, ROWS):
        yield encode_lines(
            make_customer_ids(np.arange(start, start + ROWS)), separator, make_strings(rng, ROWS, 28, 48)
        )


def generate_orders(rng, scale, separator="\t", customer_count=1_100_000):
    while True:
        buyers = rng.integers(0, 1 + int(customer_count * scale), ROWS)  # A tenth are not in the customers file.
        yield encode_lines(
            make_customer_ids(buyers),
            separator,
            make_decimals(rng, 1, 5_000, 2),
            separator,
            make_strings(rng, ROWS, 10, 30),
        )


def generate_events(rng, scale, *, count=100_000, prefix="", alphabet=LETTERS, length=(16, 40), end=""):
    """A key out of `count` and an integer: the plain shape, of which most others change one thing."""
    keys = concatenate_columns(prefix, make_strings(rng, count, *length, alphabet))
    while True:
        yield encode_lines(sample_uniform(rng, keys), "\t", rng.integers(0, 10_000, ROWS), end)


def generate_ordered_keys(rng, scale, direction):
    last = 5 * 10**17
    while True:
        numbers = last + direction * np.cumsum(rng.integers(1, 10**9, ROWS) * (rng.random(ROWS) < 0.03))
        last = numbers[-1]
        yield encode_lines("event-log-", numbers, "\t", rng.integers(0, 10_000, ROWS))


def generate_distinct_keys(rng, scale):
    while True:
        yield encode_lines(make_strings(rng, ROWS, 40, 80), "\t", rng.integers(0, 10_000, ROWS))


def generate_long_values(rng, scale):
    keys = make_strings(rng, 1_000, 8, 16)
    while True:
        yield encode_lines(
            sample_uniform(rng, keys, 500),
            "\t",
            rng.integers(0, 10_000, 500),
            "\t",
            make_strings(rng, 500, 9_000, 11_000),
        )


def generate_wide_rows(rng, scale):
    keys = make_strings(rng, 10_000, 8, 16)
    while True:
        yield encode_lines(
            sample_uniform(rng, keys), *(column for _ in range(39) for column in ("\t", rng.integers(0, 10_000, ROWS)))
        )


def generate_mixed_scales(rng, scale):
    keys = make_strings(rng, 10_000, 16, 36)
    amounts = [
        concatenate_columns(rng.integers(-999, 10_000, ROWS)),
        *(make_decimals(rng, -999, 10_000, n) for n in range(1, 5)),
    ]
    amounts = pa.concat_arrays(amounts)
    while True:
        yield encode_lines(sample_uniform(rng, keys), "\t", sample_uniform(rng, amounts))


def generate_skewed_keys(rng, scale):
    keys = make_strings(rng, 2_000_000, 5, 25)
    while True:
        yield encode_lines(sample_zipf(rng, keys), "\t", rng.integers(0, 10_000, ROWS))


def generate_integer_keys(rng, scale):
    while True:
        yield encode_lines(rng.integers(0, 1_000_000, ROWS), "\t", rng.integers(-100, 100, ROWS))


def generate_uuid_keys(rng, scale):
    while True:
        parts = [make_strings(rng, ROWS, length, length, "0123456789abcdef") for length in (8, 4, 4, 4, 12)]
        yield encode_lines(pc.binary_join_element_wise(*parts, "-"), "\t", rng.integers(0, 10_000, ROWS))


def generate_nearly_sorted_times(rng, scale):
    """Thirty records a second, each up to a minute late."""
    for start in itertools.count(0, ROWS):
        seconds = 1_700_000_000 + np.arange(start, start + ROWS) // 30 - rng.integers(0, 60, ROWS)
        yield encode_lines(format_times(seconds), "\t", rng.integers(0, 10_000, ROWS))


def generate_doubles(rng, scale):
    """Up to 17 digits, as programs print them, and some with an exponent."""
    keys = make_strings(rng, 2_000, 4, 12)
    while True:
        yield encode_lines(sample_uniform(rng, keys), "\t", rng.lognormal(0, 4, ROWS))


def generate_visits(rng, scale, *, by_user=False):
    """User, date, city, page, amount and seconds."""
    users, pages = make_strings(rng, 200_000, 6, 12), make_url_pool(rng, 50_000)
    cities = pc.utf8_capitalize(make_strings(rng, 500, 4, 12))
    for start in itertools.count(0, ROWS):
        user = concatenate_columns("u", pad_numbers((start + np.sort(rng.integers(0, ROWS, ROWS)) // 20 * 20), 9))
        date = concatenate_columns(
            "2024-", pad_numbers(rng.integers(1, 13, ROWS), 2), "-", pad_numbers(rng.integers(1, 29, ROWS), 2)
        )
        fields = (
            date,
            sample_uniform(rng, cities),
            sample_zipf(rng, pages),
            make_decimals(rng, 0, 900, 2),
            rng.integers(1, 600, ROWS),
        )
        yield encode_lines(
            user if by_user else sample_uniform(rng, users), *(column for field in fields for column in ("\t", field))
        )


def generate_giant_group(rng, scale):
    while True:
        yield encode_lines("k\t", rng.integers(0, 10**7, ROWS))


def generate_products_csv(rng, scale):
    products = make_product_names()
    categories = sample_uniform(rng, make_strings(rng, 40, 5, 12), len(products))
    yield b"product,category,supplier\n"
    yield encode_lines(products, ",", categories, ",", make_strings(rng, len(products), 8, 20))


def generate_orders_csv(rng, scale):
    yield b"customer,amount,note\n"
    yield from generate_orders(rng, scale, ",", customer_count=2_200_000)


def generate_customers_csv(rng, scale):
    yield b"customer,address\n"
    yield from generate_customers(rng, scale, ",")


def generate_sales_tables(rng, scale):
    for *texts, quantity, amount in generate_sales_columns(rng):
        columns = [*texts, quantity, amount.cast(pa.decimal128(9, 2))]
        yield pa.table(columns, names=["date", "customer", "product", "quantity", "amount"])


def format_times(epoch_seconds):
    return pc.strftime(pa.array(epoch_seconds, pa.timestamp("s")), "%Y-%m-%dT%H:%M:%SZ")


def generate_updates_csv(rng, scale):
    """Times and scores are distinct, so that the top rows of a group do not depend on how ties are broken."""
    cities, products = pc.utf8_capitalize(make_strings(rng, 50, 4, 12)), make_product_names()
    yield b"id,time,city,store,product,score\n"
    for start in itertools.count(int(rng.integers(10**7)), ROWS):
        numbers = np.arange(start, start + ROWS)
        ids = make_customer_ids(rng.integers(0, 1 + int(500_000 * scale), ROWS))
        times = format_times(1_600_000_000 + numbers * 43_046_721 % 10**8)
        stores = concatenate_columns("s", rng.integers(0, 1_000, ROWS))
        scores = numbers * 387_420_489 % 10**9
        columns = times, sample_uniform(rng, cities), stores, sample_uniform(rng, products), scores
        yield encode_lines(ids, *(item for column in columns for item in (",", column)))


def generate_stream(rng, scale):
    """A time and a status: 1,000 records a second, each up to five seconds late."""
    statuses = pa.array(["200", "301", "304", "403", "404", "500"])
    for start in itertools.count(0, ROWS):
        seconds = 1_700_000_000 + np.arange(start, start + ROWS) // 1_000 - rng.integers(0, 6, ROWS)
        yield encode_lines(format_times(seconds), "\t", sample_zipf(rng, statuses))


def generate_sorted_records(rng, scale):
    """Ascending keys, which interleave randomly with those of another such file."""
    values = make_strings(rng, 10_000, 20, 60)
    for start in itertools.count(0, ROWS):
        keys = pad_numbers(start * 1_000 + np.sort(rng.integers(0, ROWS * 1_000, ROWS)), 12)
        yield encode_lines(keys, "\t", sample_uniform(rng, values))


def generate_edges(rng, scale):
    """A million links at scale 1, among a tenth as many pages."""
    page_count = max(10, int(100_000 * scale))
    pages = concatenate_columns("p", pad_numbers(np.arange(page_count), 6))
    yield encode_lines(sample_uniform(rng, pages, 10 * page_count), "\t", sample_uniform(rng, pages, 10 * page_count))


# Megabytes at scale 1, and the generator. A name without a suffix is a directory of small files.
INPUTS = {
    "english-40.txt": (40, generate_english),
    "english-100.txt": (100, generate_english),
    "english-150.txt": (150, generate_english),
    "english.txt": (160, generate_english),
    "english-300.txt": (300, generate_english),
    "english-500.txt": (500, generate_english),
    "words.tsv": (160, generate_word_pairs),
    "records.tsv": (300, generate_records),
    "records-150.tsv": (150, generate_records),
    "records-500.tsv": (500, generate_records),
    "urls.tsv": (303, generate_urls),
    "urls-150.tsv": (150, generate_urls),
    "combined.log": (200, partial(generate_access_log, is_combined=True)),
    "access.log": (500, generate_access_log),
    "readings.tsv": (206, generate_readings),
    "sales.csv": (200, generate_sales_csv),
    "sales.jsonl": (200, generate_sales_json),
    "sales.parquet": (200, generate_sales_tables),
    "products.csv": (UNLIMITED, generate_products_csv),
    "orders.csv": (200, generate_orders_csv),
    "customers.csv": (100, generate_customers_csv),
    "updates.csv": (200, generate_updates_csv),
    "stream.tsv": (250, generate_stream),
    "sorted-a.tsv": (125, generate_sorted_records),
    "sorted-b.tsv": (125, generate_sorted_records),
    "edges.tsv": (UNLIMITED, generate_edges),
    "orders-100.tsv": (100, generate_orders),
    "orders.tsv": (150, generate_orders),
    "customers.tsv": (50, generate_customers),
    "events.tsv": (100, generate_events),
    "events.tsv.gz": (100, generate_events),
    "small-files": (100, generate_events),
    "sorted.tsv": (100, partial(generate_ordered_keys, direction=1)),
    "reversed.tsv": (100, partial(generate_ordered_keys, direction=-1)),
    "one-key.tsv": (100, partial(generate_events, count=1, length=(28, 28))),
    "distinct.tsv": (100, generate_distinct_keys),
    "prefix.tsv": (100, partial(generate_events, prefix="/very/deep" * 20, length=(6, 10))),
    "long-values.tsv": (100, generate_long_values),
    "wide.tsv": (100, generate_wide_rows),
    "non-ascii.tsv": (100, partial(generate_events, alphabet="àéîõüßжщюяλπφψ", length=(8, 20))),
    "crlf.tsv": (100, partial(generate_events, end="\r")),
    "decimals.tsv": (100, generate_mixed_scales),
    "skewed.tsv": (100, generate_skewed_keys),
    "integers.tsv": (100, generate_integer_keys),
    "uuids.tsv": (100, generate_uuid_keys),
    "nearly-sorted.tsv": (100, generate_nearly_sorted_times),
    "doubles.tsv": (100, generate_doubles),
    "three-keys.tsv": (100, partial(generate_events, count=3, length=(2, 5))),
    "visits.tsv": (300, generate_visits),
    "visits-by-user.tsv": (300, partial(generate_visits, by_user=True)),
    "events-1KB.tsv": (0.001, generate_events),
    "events-10MB.tsv": (10, generate_events),
    "events-300MB.tsv": (300, generate_events),
    "events-3GB.tsv": (3_000, generate_events),
    "giant-group.tsv": (500, generate_giant_group),
    "huge-english.txt": (3_000, generate_english),
    "huge-distinct.tsv": (3_000, generate_records),
    "huge-one-key.tsv": (3_000, partial(generate_records, key="single-key")),
}


def truncate_chunks(chunks, size):
    """The chunks up to the end of the line that holds byte number `size`."""
    for chunk in chunks:
        if len(chunk) >= size:
            yield chunk[: chunk.index(b"\n", size - 1) + 1]
            return
        size -= len(chunk)
        yield chunk


def write_small_files(path, data, count):
    path.mkdir(exist_ok=True)
    ends = [data.index(b"\n", len(data) * (number + 1) // count - 1) + 1 for number in range(count)]
    for number, (start, end) in enumerate(itertools.pairwise([0, *ends])):
        (path / f"{number:05}.tsv").write_bytes(data[start:end])


def write_parquet(path, tables, size):
    """Write a row group per table, until the file has `size` bytes."""
    table = next(tables)
    with path.open("wb") as file, pq.ParquetWriter(file, table.schema) as writer:
        while file.tell() < size:
            writer.write_table(table)
            table = next(tables)


def write_input(path, scale, seed):
    megabytes, generator = INPUTS[path.name]
    rng = np.random.default_rng([seed, zlib.crc32(path.name.encode())])
    size = max(1_000, int(megabytes * 1e6 * scale))
    chunks = truncate_chunks(generator(rng, scale), size)
    staging_path = path.with_name(f".{path.name}")  # An interrupted run must not leave a truncated input.
    if path.suffix == ".parquet":
        write_parquet(staging_path, generator(rng, scale), size)
    elif path.suffix:
        with (
            gzip.open(staging_path, "wb", compresslevel=3) if path.suffix == ".gz" else staging_path.open("wb") as file
        ):
            file.writelines(chunks)
    else:
        write_small_files(staging_path, b"".join(chunks), max(1, int(10_000 * scale)))
    staging_path.rename(path)


if __name__ == "__main__":
    directory, scale, seed, *names = sys.argv[1:]
    for name in names:
        if not Path(directory, name).exists():
            write_input(Path(directory, name), float(scale), int(seed))
