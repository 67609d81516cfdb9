"""Holds on the real network: PostgreSQL, a chain whose blocks take time to be final, and a keeper's backup."""

from testkit.wards import Ward


def test_holds_survive_a_restore_and_what_the_backup_lacks_is_learned_again(cluster, driver):
    ward, keeper = Ward(cluster, driver), cluster.keepers[-1]
    renewed = ward.another()
    ward.tell(ward.revocation(nonce=0))
    backup = cluster.back_up(keeper)
    ward.relay(ward.revocation())
    cluster.until(lambda: renewed.holds_at_each_keeper() == [2] * 5)

    cluster.restore(keeper, backup, on_postgres=True)
    cluster.until(lambda: renewed.holds_at_each_keeper() == [2] * 5)
    assert renewed.is_held()

    backup = cluster.back_up(keeper)
    assert renewed.release(ward.guardian) == 2
    cluster.restore(keeper, backup, on_postgres=False)
    cluster.until(lambda: renewed.holds_at_each_keeper() == [0] * 5)
    assert [renewed.report_of(index).revoked for index in range(5)] == [{ward.verifier: 1}] * 5
    renewed.grant()
    assert not renewed.is_held()
