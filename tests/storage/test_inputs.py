import pytest

from mrtools.errors import JobError
from mrtools.storage.inputs import find_inputs


@pytest.mark.parametrize("name", ["_x", ".x", "_temporary/x", "sub/.x"])
def test_directory_of_only_hidden_data_is_refused(tmp_path, name):
    (tmp_path / "_SUCCESS").write_text("{}")
    (tmp_path / ".keep").touch()
    assert find_inputs([str(tmp_path)]) == []
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("a\n")
    with pytest.raises(JobError, match=f'every file is hidden, such as "{name}"'):
        find_inputs([str(tmp_path)])
    assert find_inputs([str(tmp_path)], [str(tmp_path / name)]) == []
