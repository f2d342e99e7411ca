import shlex

import pytest

from mrtools.runtime.monitor.redaction import Redactor


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-j 1 -D n=1 -HDm=12", ["-j", "1", "-D", "n=***", "-HDm=***"]),
        ("--spark-conf a.b=c --spark-conf=d=e", ["--spark-conf", "a.b=***", "--spark-conf=d=***"]),
        (
            "--job-args '--key abc --to=x -pdef --jobconf k=v'",
            ["--job-args", "--key *** --to=*** -p*** --jobconf k=***"],
        ),
        ("-m 'KEY=abc ./map --top=3'", ["-m", "KEY=*** ./map --top=3"]),
        ("'http://u:p@h/a b?c d&sig=e'", ["http://h/a b"]),
    ],
)
def test_redact_command_masks_only_values(arguments, expected):
    words = shlex.split(arguments)
    assert [Redactor(words).redact_command(word) for word in words] == expected


def test_parameterize_command_replaces_job_args():
    redactor = Redactor(["--job-args", "--api-key 'a b'"])
    assert redactor.parameterize_command("job.py --api-key 'a b'") == (
        'job.py --api-key "${D_api_key?}"',
        ["D_api_key"],
    )
