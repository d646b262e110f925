import pytest

from helpers.shell import Shell


@pytest.fixture
def sh(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)
