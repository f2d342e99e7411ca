"""Faster equivalents of mrjob's built-in protocols, with identical output. Caches a bounded number of short fields."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mrjob import protocol

type Pair = tuple[Any, Any]

# Immutable types whose equal values have equal encodings, unlike bool (True == 1) and float (0.0 == -0.0).
_CACHEABLE_TYPES = frozenset({str, int, bytes, type(None)})
# Enough for the common words of a language, in about 20 MB.
_MAX_CACHE_ENTRIES, _MAX_CACHED_BYTES = 1 << 16, 64


class _EncodingCache(dict[Any, bytes]):
    def __init__(self, encode: Callable[[Any], bytes]) -> None:
        self._encode = encode

    def __missing__(self, value: Any) -> bytes:
        text = self._encode(value)
        if len(text) <= _MAX_CACHED_BYTES:
            if len(self) >= _MAX_CACHE_ENTRIES:
                self.clear()
            self[value] = text
        return text


class _DecodingCache(dict[bytes, Any]):
    """Keyed by the text with its line end."""

    def __init__(self, decode: Callable[[bytes], Any]) -> None:
        self._decode = decode

    def __missing__(self, text: bytes) -> Any:
        value = self._decode(text.rstrip(b"\r\n"))
        if type(value) in _CACHEABLE_TYPES and len(text) <= _MAX_CACHED_BYTES:
            if len(self) >= _MAX_CACHE_ENTRIES:
                self.clear()
            self[text] = value
        return value


def read_pairs(lines: Iterable[bytes], read: Callable[[bytes], Pair]) -> Iterator[Pair]:
    builtin = _get_builtin_protocol(read, "read")
    if builtin is None:
        yield from (read(line.rstrip(b"\r\n")) for line in lines)
        return
    decode = _make_json_decoder() if type(builtin) is protocol.StandardJSONProtocol else builtin._loads
    values, last_text, key = _DecodingCache(decode), None, None
    for line in lines:
        key_text, value_text = line.split(b"\t", 1)
        if key_text != last_text:
            last_text, key = key_text, decode(key_text)
        yield key, values[value_text]


def write_pairs(pairs: Iterable[Pair], write: Callable[[Any, Any], bytes], emit: Callable[[bytes], object]) -> None:
    builtin = _get_builtin_protocol(write, "write")
    if builtin is None:
        for key, value in pairs:
            emit(write(key, value))
            emit(b"\n")
        return
    encode = _make_json_encoder() if type(builtin) is protocol.StandardJSONProtocol else builtin._dumps
    cache, cacheable_types = _EncodingCache(encode), _CACHEABLE_TYPES
    for key, value in pairs:
        key_text = cache[key] if type(key) in cacheable_types else encode(key)
        value_text = cache[value] if type(value) in cacheable_types else encode(value)
        emit(b"\t".join((key_text, value_text)) + b"\n")


def _get_builtin_protocol(method: Any, name: str) -> Any:
    """The method's protocol, if it is one of mrjob's own that encode key and value separately."""
    is_inherited = getattr(method, "__func__", None) is getattr(protocol._KeyCachingProtocol, name)
    return method.__self__ if is_inherited and type(method.__self__).__module__ == protocol.__name__ else None


def _make_json_decoder() -> Callable[[bytes], Any]:
    """`json.loads` spends most of its time matching whitespace around the value."""
    scan = vars(json.JSONDecoder())["scan_once"]

    def decode_json(data: bytes) -> Any:
        text = data.decode()
        try:
            value, end = scan(text, 0)
        except StopIteration:
            end = -1
        return value if end == len(text) else json.loads(text)

    return decode_json


def _make_json_encoder() -> Callable[[Any], bytes]:
    """`json.dumps` spends most of its time constructing this encoder."""
    make_encoder, default_encoder = vars(json.encoder)["c_make_encoder"], json.JSONEncoder()
    if make_encoder is None:
        return lambda value: default_encoder.encode(value).encode()
    encode_chunks = make_encoder(
        {}, default_encoder.default, json.encoder.encode_basestring_ascii, None, ": ", ", ", False, False, True
    )
    return lambda value: "".join(encode_chunks(value, 0)).encode()
