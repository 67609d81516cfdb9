"""A verifier's side of a verification, from top to bottom. Audio lives only in this call."""

import threading
from functools import lru_cache

from voxseal_biometrics import audio
from voxseal_biometrics.diarization.alone import embed_one_speaker
from voxseal_biometrics.liveness.phrase import PhraseCheck
from voxseal_biometrics.model import Model, Vector
from voxseal_errors import NotAuthorisedError
from voxseal_node.context import NodeContext
from voxseal_node.protocol import verification
from voxseal_node.protocol.attempts import Outcome
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.consent import Factors
from voxseal_node.protocol.probes import Channel
from voxseal_node.protocol.signin import Verdict, VerificationRequest
from voxseal_node.protocol.verification import CheckedAttempt
from voxseal_node.transport.metrics import Metrics
from voxseal_node.verifier.challenges import Challenges
from voxseal_node.verifier.replays import ReplayGuard
from voxseal_node.verifier.rounds import Rounds

_CHANNEL_SECONDS = 3600


class VerificationService:
    def __init__(
        self,
        context: NodeContext,
        model: Model,
        phrases: PhraseCheck,
        challenges: Challenges,
        recordings: ReplayGuard,
        rounds: Rounds,
        metrics: Metrics,
    ) -> None:
        self._context = context
        self._model = model
        self._phrases = phrases
        self._challenges = challenges
        self._recordings = recordings
        self._rounds = rounds
        self._metrics = metrics
        # More at once would finish no sooner, and would starve the thread that refuses an overload.
        self._cores = threading.Semaphore(model.workers)
        self._channels = lru_cache(maxsize=16)(self._open_channels)

    def verify(self, request: VerificationRequest, *, hosted: bool = False) -> Verdict:
        """Check a voice. A rejection is a verdict; unusable audio is an error, and costs no attempt."""
        context, attempt, now = self._context, request.attempt, self._context.clock()
        key, domain = context.key, context.domain

        # 1. The keepers will check all this too. Checking first saves listening to a stranger.
        if attempt.verifier != context.address:
            raise NotAuthorisedError("this attempt was signed for another verifier")
        access = context.access.for_enrollment(attempt.enrollment, context.address)
        signed = request.holder_signature is not None
        factors = Factors(
            Factors.KEY * signed | Factors.PHRASE * request.challenged | Factors.HOSTED * hosted
        )
        heard = CheckedAttempt(attempt, request.holder_signature, factors)
        verification.admit(heard, access, context.ledger.is_signed_by, domain, now)
        if access.model != context.network.model.id:
            raise NotAuthorisedError("this enrollment was made with another model; renew it")
        committee = context.network.committee(access.committee)

        # 2. Unusable audio stops here, with the phrase unspent. So does one voice joined to another.
        samples, probe = self.hear(request.audio, request.channel)

        # 3. Is the speech live? Where the consent waives the phrase, missing it only loses that factor.
        failure = None
        if request.challenged:
            challenge = self._challenges.spend(attempt)
            if not self._phrases.says(samples, challenge.digits, language=challenge.language):
                if Factors.PHRASE in access.required:
                    failure = Outcome.WRONG_PHRASE
                else:
                    heard = heard._replace(factors=factors & ~Factors.PHRASE)
        with self._recordings.hear(access.holder, samples) as replayed:
            if replayed:
                failure = Outcome.REPLAY

            # 4. The keepers log the attempt, and score the voice if it was live.
            if failure:
                requests = verification.report_failure(heard, failure, committee, key, domain)
            else:
                requests = verification.deal_probe(
                    heard, probe, committee, self.channels(committee), key, domain
                )
            verdict = Verdict.of(attempt, self._rounds.check(committee, requests))

        self._metrics.outcomes.labels(verdict.outcome).inc()
        return verdict

    def hear(self, file: bytes, channel: int | None) -> tuple[audio.Samples, Vector]:
        """One person's speech, and its probe."""
        with self._cores:
            samples = audio.load(file, channel=channel)
            return samples, embed_one_speaker(self._model, samples)

    def channels(self, committee: Committee) -> list[Channel]:
        return self._channels(committee.id, self._context.clock() // _CHANNEL_SECONDS)

    def _open_channels(self, committee: int, _period: int) -> list[Channel]:
        members = self._context.network.committee(committee).members
        return [Channel.open(member, self._context.address) for member in members]
