"""Stories that Hypothesis makes up. `World` holds the invariant after every step; the rules only choose steps."""

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.voices.network import BANK, SERVICES
from tests.voices.steps import Act, Fate, Interrupted, Refused, Tries, guardian, oracle, phone, thief
from tests.voices.stories import CUTS, RACES, RENEWING
from tests.voices.world import CLIENTS, GUARDIAN, KEYS, LIVE, SCALE, SEED, UNKNOWN, held
from voxseal import InputError, NotAuthorisedError

services = st.sampled_from(SERVICES)
_POINTS = {
    "revoke": ["revocations", "relay/revoke"],
    "revoke_ward": ["revocations", "relay/revoke"],
    "erase": ["erasures", "relay/erase"],
    "erase_ward": ["erasures", "relay/erase"],
    "stop_searching": ["relay/grant"],
}


def while_live(machine):
    return machine.facts[LIVE] is True


def while_guarded(machine):
    return while_live(machine) and machine.facts[GUARDIAN] not in (None, UNKNOWN)


class Voice(RuleBasedStateMachine):
    """Alice's. With an outside signer Bob shares her address and her guardian, and nothing may touch him."""

    def __init__(self, world, keys):
        super().__init__()
        self.world, self.keys = world, keys
        self.holders = {"phone"}
        """The devices that have the key of her present voice."""
        self.backups = []
        """For each, whether it has that key."""

    @property
    def facts(self):
        return self.world.voices["alice"].facts

    def a_holder(self, data):
        return data.draw(st.sampled_from(sorted(self.holders)))

    def a_withdrawal(self, data, device):
        service = data.draw(st.sampled_from([s for s in SERVICES if self.facts[s] is True] or [BANK]))
        choices = [Act(device, "revoke", {"service": service}), Act(device, "stop_searching")]
        choices += [guardian.revoke_ward(service=service)] * while_guarded(self)
        # An erase ends the voice, and with it all that had built up, so it is the rarer choice.
        choices = [*choices, *choices, Act(device, "revoke"), Act(device, "erase")]
        return data.draw(st.sampled_from(choices + [guardian.erase_ward()] * while_guarded(self)))

    def expecting(self, act):
        """A withdrawal must succeed, unless it is of nothing, or a guardian's of a renewal that is half done."""
        service = act.options.get("service")
        is_needless = not any(self.facts[one] is True for one in ([service] if service else SERVICES))
        if act.device == "guardian" and self.world.unguarded(self.world.voices["alice"]):
            return Tries(act)
        return Tries(act) if is_needless and "erase" not in act.verb else act

    @initialize(guarded=st.sampled_from([True, True, False]), account=st.booleans())
    def begin(self, guarded, account):
        if self.keys == "outside signer":
            self.world.set_up(phone.enroll(name="bob"), phone.appoint(name="bob"))
        self.world.set_up(phone.enroll(), *[phone.appoint()] * guarded, *[oracle.open_account()] * account)
        self.back_up("phone")
        self.restore("laptop", 0)

    def back_up(self, device):
        self.world.set_up(Act(device, "back_up"))
        self.backups.append(True)

    def restore(self, device, backup):
        self.world.play(Act(device, "restore", {"backup": backup}))
        self.holders |= {device} if self.backups[backup] else set()

    @precondition(lambda self: self.facts[LIVE] is False)
    @rule(data=st.data())
    def enroll_again(self, data):
        device = self.a_holder(data)
        self.world.play(Act(device, "enroll"))
        self.holders, self.backups = {device}, [False] * len(self.backups)
        self.back_up(device)

    @precondition(while_live)
    @rule(data=st.data())
    def enroll_twice(self, data):
        self.world.play(Refused(Act(self.a_holder(data), "enroll"), InputError))

    @rule(data=st.data(), device=st.sampled_from(["phone", "laptop", "spare"]), fresh=st.booleans())
    def back_up_and_restore(self, data, device, fresh):
        if fresh:
            self.back_up(self.a_holder(data))
        self.restore(
            device, len(self.backups) - 1 if fresh else data.draw(st.integers(0, len(self.backups) - 1))
        )

    @rule(data=st.data())
    def look(self, data):
        self.world.play(Act(self.a_holder(data), "look"))

    @precondition(while_live)
    @rule(data=st.data())
    def renew(self, data):
        self.world.play(Act(self.a_holder(data), "renew"))

    @precondition(while_live)
    @rule(data=st.data(), point=st.sampled_from(RENEWING), fate=st.sampled_from(CUTS))
    def cancel_or_crash_a_renewal(self, data, point, fate):
        self.world.play(Interrupted(Act(self.a_holder(data), "renew"), point, fate))

    @precondition(while_live)
    @rule(data=st.data(), point=st.sampled_from(RENEWING), fate=st.sampled_from(RACES))
    def withdraw_during_a_renewal(self, data, point, fate):
        renewer = self.a_holder(data)
        other = data.draw(st.sampled_from(sorted(self.holders - {renewer}) or [None]))
        if other:
            withdrawal = Tries(self.a_withdrawal(data, other))
            self.world.play(Interrupted(Act(renewer, "renew"), point, fate, [withdrawal]))

    @precondition(while_live)
    @rule(data=st.data())
    def withdraw(self, data):
        self.world.play(self.expecting(self.a_withdrawal(data, self.a_holder(data))))

    @precondition(while_live)
    @rule(data=st.data(), fate=st.sampled_from(Fate))
    def interrupt_a_withdrawal(self, data, fate):
        act = self.a_withdrawal(data, self.a_holder(data))
        renewals = [Tries(Act(other, "renew")) for other in sorted(self.holders - {act.device})[:1]]
        point = data.draw(st.sampled_from(_POINTS[act.verb]))
        self.world.play(Interrupted(act, point, fate, renewals if fate in RACES else []))

    @precondition(while_live)
    @rule(data=st.data(), service=services, search=st.sampled_from([True, False, None]))
    def grant(self, data, service, search):
        act = Act(self.a_holder(data), "grant", {"service": service, "search": search and service == BANK})
        expected = {False: act, True: Refused(act, NotAuthorisedError), UNKNOWN: Tries(act)}
        self.world.play(expected[self.facts[held(service)]])

    @precondition(lambda self: while_live(self) and len(self.holders) > 1 and self.facts[held(BANK)] is False)
    @rule(data=st.data(), fate=st.sampled_from([Fate.DELAYED, Fate.SLOW_REPLY]))
    def revoke_during_a_grant(self, data, fate):
        granter, other, *_ = data.draw(st.permutations(sorted(self.holders)))
        if self.facts[BANK] is True:
            self.world.play(Interrupted(Act(granter, "grant"), "relay/grant", fate, [Act(other, "revoke")]))
            self.world.play(oracle.confirm(bank=False))

    @precondition(while_live)
    @rule(service=services)
    def grant_with_a_stolen_key(self, service):
        self.world.play(thief.grant_on_chain(service=service))

    @precondition(lambda self: while_live(self) and self.facts[GUARDIAN] is None)
    @rule(data=st.data())
    def appoint(self, data):
        self.world.play(Act(self.a_holder(data), "appoint"))

    @precondition(lambda self: while_live(self) and any(self.facts[held(s)] is True for s in SERVICES))
    @rule()
    def approve(self):
        self.world.play(guardian.approve(service=next(s for s in SERVICES if self.facts[held(s)] is True)))

    def teardown(self):
        try:
            if self.world.is_sound:
                self.world.finish(min(self.holders))
        finally:
            print(*self.world.story, "", sep="\n")
            self.world.close()


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize("client", CLIENTS)
def test_after_a_reported_withdrawal_no_enrollment_allows_what_was_withdrawn(new_world, client, keys):
    chosen = settings(
        max_examples=2 * SCALE,
        stateful_step_count=10 if SCALE == 1 else 20,
        # A failure prints its story. Shrinking one would replay it hundreds of times, at seconds each.
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    machine = seed(f"{SEED} {client} {keys}")(lambda: Voice(new_world(client, keys), keys))
    run_state_machine_as_test(machine, settings=chosen)
