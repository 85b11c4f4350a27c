from tests import codes


def test_troubleshooting_lists_every_code():
    assert codes.PAGE.read_text() == codes.page(), "run `python -m tests.codes`"
    assert codes.UNWORDED not in codes.page()
