import pytest

from pytest_autogpt.agents.outages import named_cause

OVER = "You exceeded your current quota. Quota exceeded for metric: made-up/requests, limit: 15"


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (f"{OVER}\nPlease retry in 23.4s. status 429", "rate limit"),
        ("Quota exceeded for quota metric 'Requests' and limit 'Requests per minute'", "rate limit"),
        (f"{OVER}, GenerateRequestsPerDayPerProject. Please retry in 23s.", "plan limit"),
        ("Quota exceeded. Check your plan and billing details.", "no credit"),
    ],
)
def test_limit_for_a_minute_is_not_taken_for_a_lack_of_credit(message, cause):
    assert named_cause(message, "log in").startswith(cause)
