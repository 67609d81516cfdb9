"""Ownership verification and traitor tracing: whether a suspect came from a marked model, and from whose copy."""

import os
from dataclasses import dataclass

from voxseal_errors import InputError
from voxseal_watermark.audio import Speech
from voxseal_watermark.claims import Claim, Commitment
from voxseal_watermark.key_bits import KeyBits, derive_key_bits
from voxseal_watermark.queries import DEFAULT_QUERIES, Extraction, query_suspect
from voxseal_watermark.significance import SIGNIFICANCE_LEVEL, NullDistribution, tracing_p_values
from voxseal_watermark.suspects import SuspectLike, open_suspect
from voxseal_watermark.triggers import Triggers
from voxseal_watermark.workspace import Workspace


@dataclass(frozen=True)
class Finding:
    """The test of one party's key bits."""

    party: str
    key_bits: KeyBits
    uncorrected: float
    correction: int
    """The Bonferroni factor."""

    @property
    def p_value(self) -> float:
        return min(1.0, self.uncorrected * self.correction)

    @property
    def found(self) -> bool:
        return self.p_value <= SIGNIFICANCE_LEVEL


@dataclass(frozen=True, repr=False)
class Verdict:
    extraction: Extraction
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
    claim: Claim,
    commitment: Commitment,
    suspect: SuspectLike,
    carriers: Speech,
    *,
    queries: int = DEFAULT_QUERIES,
) -> Verdict:
    """Test a claim of ownership. The judge reads `commitment` from the chain and chooses `carriers`."""
    claim.require_committed(commitment)
    extraction = query_suspect(open_suspect(suspect), claim.trigger_array, carriers, queries)
    bits = derive_key_bits(bytes.fromhex(claim.key), commitment.seed)
    p_value = NullDistribution(extraction.soft_bits).p_value(bits)
    # The claimant chose which of the commitment's sets to show, knowing the seed.
    finding = Finding(commitment.owner, bits, p_value, commitment.correction * len(claim.sets))
    return Verdict(extraction, claim.trigger_array, [finding], commitment)


def trace(
    workspace: str | os.PathLike[str],
    suspect: SuspectLike,
    carriers: Speech,
    *,
    trigger_set: int = 1,
    queries: int = DEFAULT_QUERIES,
) -> Verdict:
    """Test the fingerprint of everyone for whom `workspace` has made a copy."""
    store = Workspace(workspace)
    sets, licensees = store.mark().sets, store.licensees()
    if not 1 <= trigger_set <= sets:
        raise InputError(f"this mark has no set {trigger_set}; choose one from 1 to {sets}")
    if not licensees:
        raise InputError(f"{workspace} has made no copy, so there is nobody to trace; use verify")
    triggers = store.trigger_sets().tracing[trigger_set - 1].triggers
    extraction = query_suspect(open_suspect(suspect), triggers, carriers, queries)
    fingerprints = {licensee: store.fingerprint(trigger_set, licensee) for licensee in licensees}
    findings = [
        Finding(licensee, fingerprints[licensee], p_value, len(licensees))
        for licensee, p_value in tracing_p_values(extraction.soft_bits, fingerprints).items()
    ]
    return Verdict(extraction, triggers, sorted(findings, key=lambda finding: finding.uncorrected))
