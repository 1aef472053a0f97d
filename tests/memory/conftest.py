import pytest


@pytest.fixture
def small(machine):
    """The machine with the small card, whose contexts take least time to evict."""
    if not machine.real:
        machine.env["TRANCHE_SIM_CARD"] = "p4"
    return machine
