from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from testkit import environment
from testkit.processes import Family
from testkit.programs import POSTGRES, running_postgres
from testkit.site import Application, Holder, Visitor, replica_of


def test_each_step_of_a_sign_in_and_a_recovery_may_reach_another_replica(site, alice, tmp_path):
    environment.require(POSTGRES, "run `make test`")
    with (
        closing(Family(tmp_path)) as family,
        running_postgres(family) as postgres,
        replica_of(site, tmp_path / "one", database=postgres.url("postgres")) as one,
        replica_of(site, tmp_path / "two", database=postgres.url("postgres")) as two,
        ThreadPoolExecutor(2) as threads,
    ):
        first, second = threads.map(lambda replica: replica.http.get("/jwks").json(), (one, two))
        assert first == second
        one.reset_options()
        application, holder, visitor = Application(one), Holder(one, alice), Visitor(one)
        visitor.speak(holder).raise_for_status()
        visitor.http.base_url = two.url
        subject = visitor.claims(application)["sub"]
        assert two.http.get(f"/authorize?{application.request(client_id=chr(0))}").status_code == 400

        code = two.code("admit", subject)
        replies = threads.map(lambda replica: Visitor(replica).type_code(holder, code), (one, two))
        assert sorted(reply.status_code for reply in replies) == [200, 403]

        renewed = Holder(one, alice, key=holder.key)
        visitor.speak(holder, successor=renewed.enrollment).raise_for_status()
        visitor.speak(Holder(two, alice), recovery_code=one.code("recover", subject)).raise_for_status()
        assert visitor.claims(application)["sub"] == subject
        assert len(two.command("accounts", "expiring", application.id, "--days", "400")["expiring"]) == 1
        assert visitor.context()["session"]["history"][-1]["event"] == "recovered"
