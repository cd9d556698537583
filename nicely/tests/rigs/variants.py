"""Near variants of one test, of which the quick suite runs only a few."""

import os

import pytest


def variants(names, quick, soak):
    """Parametrize a test from two dicts of named cases. Those in `soak` need TEST_SOAK=1."""

    def param(id, case, *marks):
        return pytest.param(*([case] if isinstance(names, str) else case), id=id, marks=marks)

    cases = [param(id, case) for id, case in quick.items()]
    if os.environ.get("TEST_SOAK"):
        cases += [param(id, case, pytest.mark.soak) for id, case in soak.items()]
    return pytest.mark.parametrize(names, cases)
