import pytest

from plugins.module_utils._cluster.retry import FIRST_CONTACT, PATIENT, THROUGH_KUBELET


@pytest.mark.parametrize(
    ("patience", "status", "repeats", "away", "asked", "slow", "pause"),
    [
        (PATIENT, 0, 0, 0, None, False, 0.1),
        (PATIENT, 503, 20, 45, None, False, 2),
        (PATIENT, 0, 0, 60, None, False, None),  # Other requests have already waited it out.
        (PATIENT, 429, 3, 9, 7, False, 7),
        (PATIENT, 429, 0, 0, 86400, False, 60),
        (PATIENT, 500, 4, 0, None, False, 1.6),
        (PATIENT, 500, 5, 0, None, False, None),
        (PATIENT, 403, 0, 0, None, False, None),
        (PATIENT, 409, 0, 0, None, False, None),
        (FIRST_CONTACT, 0, 1, 0, None, False, None),
        (FIRST_CONTACT, 429, 5, 5, 1, False, 1),  # It answers, so the address is right.
        (THROUGH_KUBELET, 0, 1, 10, None, True, None),
        (THROUGH_KUBELET, 0, 9, 10, None, False, 2),
    ],
)
def test_pause(patience, status, repeats, away, asked, slow, pause):
    assert patience.pause(status, repeats, away, asked, slow=slow) == pause
