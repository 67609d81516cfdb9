"""Whether a suspect came from a marked model, and from whose copy."""

import os
from dataclasses import dataclass
from pathlib import Path

from voxseal_errors import InputError
from voxseal_watermark.carriers import Speech
from voxseal_watermark.claims import Claim, Commitment
from voxseal_watermark.pairing import Coins, toss
from voxseal_watermark.questioning import QUERIES, Testimony, question
from voxseal_watermark.significance import Null, each_beside_the_others
from voxseal_watermark.suspects import Target, open_suspect
from voxseal_watermark.triggers import Triggers
from voxseal_watermark.workspace import Workspace

LEVEL = 1e-6
"""The corrected p-value at or below which a mark counts as found."""


@dataclass(frozen=True)
class Finding:
    """How one party's pairing fared."""

    party: str
    coins: Coins
    uncorrected: float
    correction: int

    @property
    def p_value(self) -> float:
        return min(1.0, self.uncorrected * self.correction)

    @property
    def found(self) -> bool:
        return self.p_value <= LEVEL


@dataclass(frozen=True, repr=False)
class Verdict:
    testimony: Testimony
    triggers: Triggers
    findings: list[Finding]
    """The strongest first: the owner's alone, or every licensee's."""
    commitment: Commitment | None = None
    """What a proof of ownership rests on. Tracing has none."""
    source: str = "a source that the judge did not name"
    """Where the commitment was read, so that a reader can check it."""

    @property
    def p_value(self) -> float:
        return self.findings[0].p_value

    @property
    def named(self) -> list[str]:
        """The addresses whose marks were found."""
        return [finding.party for finding in self.findings if finding.found]


def verify(
    claim: Claim, commitment: Commitment, suspect: Target, carriers: Speech, *, queries: int = QUERIES
) -> Verdict:
    """Test a claim of ownership. The judge reads `commitment` from the chain and chooses `carriers`."""
    claim.require_committed(commitment)
    testimony = question(open_suspect(suspect), claim.panel, carriers, queries)
    coins = toss(bytes.fromhex(claim.key), commitment.seed)
    # The claimant chose which of the commitment's sets to show, knowing the seed.
    correction = commitment.correction * len(claim.sets)
    finding = Finding(commitment.owner, coins, Null(testimony.leans).p_value(coins), correction)
    return Verdict(testimony, claim.panel, [finding], commitment)


def trace(
    workspace: str | os.PathLike[str],
    suspect: Target,
    carriers: Speech,
    *,
    trigger_set: int = 1,
    queries: int = QUERIES,
) -> Verdict:
    """Test the fingerprint of everyone for whom `workspace` has made a copy."""
    owner = Workspace(Path(workspace))
    sets, licensees = owner.mark().sets, owner.licensees()
    if not 1 <= trigger_set <= sets:
        raise InputError(f"this mark has no set {trigger_set}; choose one from 1 to {sets}")
    if not licensees:
        raise InputError(f"{workspace} has made no copy, so there is nobody to trace; use verify")
    triggers = owner.panels().tracing[trigger_set - 1].triggers
    testimony = question(open_suspect(suspect), triggers, carriers, queries)
    tosses = {licensee: owner.fingerprint(trigger_set, licensee) for licensee in licensees}
    p_values = each_beside_the_others(testimony.leans, tosses)
    findings = [Finding(who, coins, p_values[who], len(licensees)) for who, coins in tosses.items()]
    return Verdict(testimony, triggers, sorted(findings, key=lambda finding: finding.uncorrected))
