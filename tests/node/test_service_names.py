import pytest

from voxseal import InputError
from voxseal_node.chain.administrator import _require_distinct_names

COMPOSED, DECOMPOSED = "Biblioth\u00e8que", "Bibliothe\u0300que"


def with_services(network, *names):
    card = network.verifiers[0]
    cards = [card.model_copy(update={"name": name, "address": f"0x{n:040}"}) for n, name in enumerate(names)]
    return network.model_copy(update={"verifiers": tuple(cards)})


@pytest.mark.parametrize(("listed", "typed"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_a_service_is_found_however_its_accents_are_typed(rig, listed, typed):
    assert with_services(rig.network, "Bibliotheque", listed).service(typed).name == listed


def test_names_that_differ_only_in_that_are_refused_but_stay_apart_where_they_exist(rig):
    network = with_services(rig.network, COMPOSED, DECOMPOSED)
    assert [network.service(name).name for name in (COMPOSED, DECOMPOSED)] == [COMPOSED, DECOMPOSED]
    with pytest.raises(InputError, match="same name"):
        _require_distinct_names(network.verifiers)
