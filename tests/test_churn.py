import pytest

from tests.churn import Churn

pytestmark = pytest.mark.gateway


def test_no_turn_or_tool_call_fails(live):
    churn = Churn(live, seed=1).run(lambda churn: churn.tally["turns"] >= 30 and churn.swaps >= 10)
    assert churn.failures == []


def test_without_the_busy_check_and_the_rename_aside_some_do(live):
    churn = Churn(live, seed=1).run(lambda churn: churn.failures or churn.tally["turns"] >= 100, safeguards=False)
    assert churn.failures
