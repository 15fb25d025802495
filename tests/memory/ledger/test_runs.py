import pytest

from tests.support.builders import edit, run
from tests.support.ledgers import ledger_of


def test_a_refused_edit_is_no_change():
    refused = run("sed -i s/x/y/ a.py && make", exit_code=None, failed=True)
    assert not ledger_of(*edit("a.py", "x", "y", failed=True), *refused).work.files


def test_a_filter_that_finds_nothing_is_no_failure():
    assert not ledger_of(*run("tsc | grep error", "", 1)).runs.failures


@pytest.mark.parametrize(
    ("later", "is_open"),
    [(run("pytest"), False), (run("pytest -q tests/"), False), (run("ruff check"), True)],
)
def test_a_failure_is_open_until_it_passes(later, is_open):
    ledger = ledger_of(*run("pytest tests/test_a.py | tail", "1 failed, 2 passed"), *later)
    assert any(check.error for check in ledger.runs.checks()) == is_open
