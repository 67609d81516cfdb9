"""Dealing an enrollment for a holder whose device cannot, or whose service wants to have heard them."""

from biometrics import audio
from biometrics.diarization.alone import require_one_speaker
from biometrics.errors import AudioError, NotAuthorisedError
from biometrics.model import Model
from node import quota
from node.credentials.witnessed import remember
from node.keepers import Keepers
from node.protocol.enrollment import Dealt, witnessed
from node.protocol.signin import DealRequest
from node.station import Station
from node.verifier.recordings import Recordings


class Witness:
    def __init__(
        self, station: Station, model: Model, recordings: Recordings, keepers: Keepers, limit: int
    ) -> None:
        self._station = station
        self._model = model
        self._recordings = recordings
        self._keepers = keepers
        self._per_hour = limit

    def deal(self, request: DealRequest, client: str) -> Dealt:
        """Deal an enrollment from speech sent here, sign that this verifier heard it, and forget the audio."""
        station, deal = self._station, request.deal
        if (deal.dealer, deal.model) != (station.address, station.network.model.id):
            raise NotAuthorisedError("this deal names another dealer or another model")
        if not station.ledger.is_signed_by(deal.holder, deal.digest(station.domain), request.signature):
            raise NotAuthorisedError("the holder did not sign this deal")
        with station.database.connection() as connection:
            quota.spend(connection, "witnessed enrollments", client, self._per_hour, station.clock())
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
        signature = station.key.sign(witnessed(deal, dealt.manifest.fragments, station.domain))
        manifest = dealt.manifest.model_copy(update={"witness": signature})
        remember(station.database, manifest)
        return dealt.model_copy(update={"manifest": manifest})
