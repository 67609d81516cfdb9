from testkit.faults.campaign import run_campaign


def test_a_few_kills_and_every_other_fault_lose_nothing_and_accept_nobody_wrongly(cluster, campplus):
    results = run_campaign(cluster, campplus, rounds=8)
    assert results.kills.total() == 8
    assert not results.violations
    assert all(results.acknowledged.values())
