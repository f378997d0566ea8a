import logging
import sys

import pytest

from aln_jobs.ml.training import launcher


def test_child_output_is_logged_not_printed(caplog, capfd):
    script = "import sys; print('50% done', flush=True); print('failure', file=sys.stderr); sys.exit(3)"

    with caplog.at_level(logging.INFO, logger=launcher.__name__):
        result = launcher.run_child_process([sys.executable, "-c", script])

    assert result == (3, "failure")
    assert caplog.messages == ["50% done", "failure"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("return_code", [1, -9])
def test_run_trainer_raises_with_return_code(monkeypatch, return_code):
    monkeypatch.setattr(launcher, "run_child_process", lambda command: (return_code, "last line"))
    with pytest.raises(launcher.TrainerError) as raised:
        launcher.run_trainer("fit")
    assert raised.value.return_code == return_code
    assert ("last line" in str(raised.value)) == (return_code > 0)
