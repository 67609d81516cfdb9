import numpy as np
import pytest
import torch
from scipy.signal import fftconvolve

from tests.biometrics.training.tiny_networks import PLAIN
from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.trainer.augmentation import SNR_DB, Augmentation
from voxseal_biometrics.training.trainer.config import TrainingConfig
from voxseal_biometrics.training.trainer.sampler import NO_TEXT, BatchSampler


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def tone(hertz, seconds=1):
    return np.sin(2 * np.pi * hertz * np.arange(int(seconds * RATE)) / RATE).astype(np.float32)


def pitches(waves):
    return (torch.fft.rfft(waves).abs().argmax(1) * RATE / waves.shape[1]).round().tolist()


def test_each_speaker_at_each_speed_is_a_class_and_a_short_recording_is_repeated(rng):
    sampler = BatchSampler(
        Corpus([Utterance(tone(200), "a"), Utterance(tone(1000, 0.1), "b")]), TrainingConfig(), rng
    )
    batch = sampler.sample(1, rng)
    assert sampler.classes == 6
    assert sorted(set(zip(batch.labels.tolist(), pitches(batch.waves), strict=True))) == list(
        enumerate([200, 1000, 180, 900, 220, 1100])
    )


def test_groups_are_of_different_speakers_and_only_shared_texts_are_labels(rng):
    said = [(100, "a", "yes"), (200, "b", "yes"), (300, "c", "no"), (400, "d", "no"), (500, "e", "mine")]
    corpus = Corpus([Utterance(tone(hertz), speaker, text) for hertz, speaker, text in said])
    batch = BatchSampler(corpus, TrainingConfig(text=1, speed=0), rng).sample(2, rng)
    assert pitches(batch.waves[::2]) == pitches(batch.waves[1::2])
    assert sorted(zip(pitches(batch.waves[::2]), batch.texts[::2].tolist(), strict=True)) == list(
        zip([100, 200, 300, 400, 500], [1, 1, 0, 0, NO_TEXT], strict=True)
    )


def test_pauses_and_noises_are_classes_beside_the_speakers(rng):
    speech = [Utterance(np.append(tone(200 * n), tone(50, 0.1) / 100), str(n)) for n in (1, 2)]
    sampler = BatchSampler(Corpus(speech, noises=[tone(3000)]), TrainingConfig(non_speech=0.5, speed=0), rng)
    batch = sampler.sample(1, rng)
    assert sampler.classes == 5
    assert [set(pitches(batch.waves[batch.labels == label])) for label in (0, 2, 4)] == [{200}, {50}, {3000}]


def augmentation(rng, corpus=None, **shares):
    return Augmentation(corpus or Corpus([]), TrainingConfig(**PLAIN | shares), rng)


def test_noise_reaches_its_share_of_a_batch_at_the_stated_levels(rng):
    clean = torch.tensor(tone(440, 0.25)).repeat(100, 1)
    added = augmentation(rng, noise=0.3)(clean, rng) - clean
    ratios = 20 * (clean.norm(dim=1) / added.norm(dim=1)).log10()[added.any(1)]
    assert 20 < len(ratios) < 40
    assert SNR_DB[0] <= ratios.min() < 6 and 17 < ratios.max() <= SNR_DB[1]


def test_a_recorded_room_is_convolved_from_its_direct_sound_on(rng):
    room = np.array([0, 0, 1, 0.5, *[0] * 900, -0.3], np.float32)
    augment, clean = augmentation(rng, Corpus([], rooms=[room]), room=1), torch.randn(1, 2000)
    del augment.rooms[1:]
    expected = fftconvolve(clean[0], room[2:])[:2000]
    assert np.allclose(
        augment(clean, rng)[0], expected * float(clean.norm()) / np.linalg.norm(expected), atol=1e-4
    )


def test_a_phone_line_cuts_high_frequencies_and_silence_survives_everything(rng):
    wide = torch.tensor(tone(1000) / 4 + tone(6000))[None]
    assert pitches(augmentation(rng, phone=1)(wide, rng)) == [1000]
    assert augmentation(rng, phone=1, room=1, noise=1)(torch.zeros(2, 4000), rng).abs().max() < 1e-6
    assert not augmentation(rng, phone=1)(torch.zeros(2, 4000), rng).any()
