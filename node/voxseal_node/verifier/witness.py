"""Dealing an enrollment for a holder whose device cannot, or whose service wants to have heard them."""

from voxseal_biometrics import audio
from voxseal_biometrics.diarization.alone import require_one_speaker
from voxseal_biometrics.model import Model
from voxseal_errors import AudioError, NotAuthorisedError
from voxseal_node.apps.credentials.witnessed import remember
from voxseal_node.context import NodeContext
from voxseal_node.keepers import Keepers
from voxseal_node.protocol.enrollment import Dealt, witnessed
from voxseal_node.protocol.signin import DealRequest
from voxseal_node.storage import quota
from voxseal_node.verifier.replays import ReplayGuard


class Witness:
    def __init__(
        self, context: NodeContext, model: Model, recordings: ReplayGuard, keepers: Keepers, limit: int
    ) -> None:
        self._context = context
        self._model = model
        self._recordings = recordings
        self._keepers = keepers
        self._per_hour = limit

    def deal(self, request: DealRequest, client: str) -> Dealt:
        """Deal an enrollment from speech sent here, sign that this verifier heard it, and forget the audio."""
        context, deal = self._context, request.deal
        if (deal.dealer, deal.model) != (context.address, context.network.model.id):
            raise NotAuthorisedError("this deal names another dealer or another model")
        if not context.ledger.is_signed_by(deal.holder, deal.digest(context.domain), request.signature):
            raise NotAuthorisedError("the holder did not sign this deal")
        with context.database.connection() as connection:
            quota.spend(connection, "witnessed enrollments", client, self._per_hour, context.clock())
        clips = [audio.load(clip, channel=request.channel) for clip in request.audio]
        template = self._model.template([(clip, audio.RATE) for clip in clips])
        for number, clip in enumerate(clips, 1):
            try:
                require_one_speaker(self._model, clip)
            except AudioError as error:
                raise AudioError(f"recording {number}: {error}") from None
        dealt = self._keepers.deal(template, deal)
        for clip in clips:
            with self._recordings.hear(deal.holder, clip):
                pass  # Remembered, so that an enrollment's own audio cannot be played back to sign in.
        signature = context.key.sign(witnessed(deal, dealt.manifest.fragments, context.domain))
        manifest = dealt.manifest.model_copy(update={"witness": signature})
        remember(context.database, manifest)
        return dealt.model_copy(update={"manifest": manifest})
