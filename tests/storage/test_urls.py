import pytest

from mrtools.errors import redact_url


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s3://bucket/key", "s3://bucket/key"),
        ("what? a@b", "what? a@b"),
        ("http://host:80/a@b", "http://host:80/a@b"),
        ("http://[::1]:80/a@b", "http://[::1]:80/a@b"),
        ("https://token@host/a", "https://host/a"),
        ("ftp://user:p@ss@host:21/a", "ftp://host:21/a"),
        ("s3a://id:ab/c?d@bucket/a", "s3a://bucket/a"),
        ("http://host/a?sig=x%2F&to=a@b: No such file", "http://host/a: No such file"),
        ("(url='http://u:p@h/a?s=1') and http://h?t=2", "(url='http://h/a') and http://h"),
    ],
)
def test_redact_url_drops_credentials_and_query(text, expected):
    assert redact_url(text) == expected
