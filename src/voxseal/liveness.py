"""The checks that a verifier makes on a recording: the spoken phrase, replay, and a second speaker."""

from voxseal_biometrics.liveness.phrase import load_phrase_check
from voxseal_biometrics.liveness.replay import fingerprint, is_replay
from voxseal_biometrics.liveness.single_speaker import embed_one_speaker, require_one_speaker

__all__ = ["embed_one_speaker", "fingerprint", "is_replay", "load_phrase_check", "require_one_speaker"]
