from testkit.faults import campaign


def test_a_few_kills_and_every_other_fault_lose_nothing_and_accept_nobody_wrongly(separate, campplus):
    figures = campaign.measure(separate, campplus, rounds=8)
    assert [figure for figure in figures if figure.met is False] == []
    assert all(figure.value for figure in figures if figure.name.endswith("acknowledged"))
