import numpy as np
import pytest
import torch

from tests.biometrics.training.signals import noise, stage, through, tone


def hum(seconds):
    return tone(100, seconds, level=0.001)


def test_energy_detection_drops_pauses_wherever_they_are():
    first, second = tone(300, 0.2), tone(500, 0.3)
    clip = np.concatenate([hum(0.3), first, hum(0.5), second, hum(0.1)])
    assert through("energy-detection", clip, margin=0) == pytest.approx(np.r_[first, second], abs=1e-7)
    assert len(through("energy-detection", clip, margin=2)) == (50 + 4 * 2) * 160


def test_end_points_trim_both_ends_and_keep_the_pause_between():
    said = np.concatenate([tone(300, 0.2), hum(0.5), tone(500, 0.3)])
    assert through("end-points", np.r_[hum(0.4), said, hum(0.6)]) == pytest.approx(said, abs=1e-7)


def test_end_points_keep_a_weak_fricative_and_a_soft_ending_but_not_a_soft_sound_apart():
    soft = tone(100, 0.1, level=0.008)
    said = np.concatenate([noise(0.1, level=0.0015), tone(300, 0.3, level=0.3), soft])
    clip = np.concatenate([hum(0.4), said, hum(0.4), soft, hum(0.2)])
    assert through("end-points", clip) == pytest.approx(said, abs=1e-7)


@pytest.mark.parametrize(("fill", "length"), [(False, 4800), (True, 8000)])
def test_speech_is_repeated_to_fill_a_batch_or_a_served_length(fill, length):
    clips = np.stack([np.r_[hum(0.4), noise(0.1)], np.r_[noise(0.3), hum(0.2)]])
    detector = stage("energy-detection", margin=0, fill=fill)
    kept = detector(torch.tensor(clips)[..., None])[..., 0].numpy()
    assert np.array_equal(kept, [np.resize(noise(0.1), length), np.resize(noise(0.3), length)])
    assert (detector.unservable is None) == fill
