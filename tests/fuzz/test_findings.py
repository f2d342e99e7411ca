"""The inputs on which `make fuzz` has failed, and each target's seeds."""

import pytest

from tests.fuzz.targets import TARGETS

FINDINGS = {"csv": [b'a,"x"";a\r\nb;a\r\n1;2\r\nle\n\nb~a,b1;', b'a,"x"";a\r\nb;a\r\n1;2\r\nle\n\nb~a,b1;;']}


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_and_findings_pass_the_check_of_their_target(tmp_path, name):
    check_input, seeds = TARGETS[name].prepare(tmp_path)
    for data in [*seeds, *FINDINGS.get(name, [])]:
        check_input(data)
