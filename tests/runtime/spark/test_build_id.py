import pytest

from mrtools.errors import JobError
from mrtools.runtime.spark.build_id import check_executor_build, get_build_id


@pytest.mark.parametrize(
    ("field", "message"),
    [("version", "has mrtools other,"), ("source_digest", "sources other,"), ("kernel_digest", "kernel build other,")],
)
def test_different_executor_build_fails(field, message):
    driver = get_build_id()
    check_executor_build(driver, driver)
    with pytest.raises(JobError, match=f"{message} but the driver has {getattr(driver, field)}; install the same"):
        check_executor_build(driver, driver._replace(**{field: "other"}))


def test_executor_on_another_platform_is_compared_by_source():
    driver = get_build_id()
    executor = driver._replace(platform=".other.so", kernel_digest="other")
    check_executor_build(driver, executor)
    with pytest.raises(JobError, match="sources other"):
        check_executor_build(driver, executor._replace(source_digest="other"))
