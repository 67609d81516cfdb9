import kaldi_native_fbank as kaldi
import numpy as np
import pytest
from scipy.fft import idct
from scipy.signal import gammatone, lfilter

from tests.biometrics.training.signals import noise, talk, through, tone
from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.features.cepstra import _suppress_noise
from voxseal_biometrics.training.features.spectrum import erb_centres


def kaldis(kind, options, samples):
    options.frame_opts.dither, options.mel_opts.num_bins, options.use_energy = 0, 40, False
    computer = kind(options)
    computer.accept_waveform(RATE, samples.tolist())
    return np.array([computer.get_frame(i) for i in range(computer.num_frames_ready)])


def test_log_mel_agrees_with_kaldi(speech):
    expected = kaldis(kaldi.OnlineFbank, kaldi.FbankOptions(), talk(speech))
    assert np.abs(through("log-mel", talk(speech)) - expected).max() < 2e-3


def test_mfcc_agree_with_kaldi(speech):
    options = kaldi.MfccOptions()
    options.num_ceps, options.cepstral_lifter = 20, 0
    expected = kaldis(kaldi.OnlineMfcc, options, talk(speech))
    assert np.abs(through("mfcc", talk(speech)) - expected).max() < 2e-3


def test_inverted_mfcc_are_the_mfcc_of_the_mirrored_spectrum():
    frames = through("framing", noise())
    mirrored = through("mfcc", frames * (-1) ** np.arange(400))
    assert np.allclose(through("inverted-mfcc", frames), mirrored * (-1) ** np.arange(20), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "centres"),
    [
        ("lfcc", np.linspace(20, 8000, 22)[1:-1]),
        ("bfcc", 600 * np.sinh(np.linspace(0.2, 19.709, 22)[1:-1] / 6)),
    ],
)
@pytest.mark.parametrize("band", [5, 11, 18])
def test_a_tone_midway_between_two_centres_fills_those_bands_equally(name, centres, band):
    cepstra = through(name, tone(centres[band : band + 2].mean()), bands=20, emphasis=0)
    logs = idct(cepstra.mean(0), norm="ortho")
    assert set(logs.argsort()[-2:]) == {band, band + 1}
    assert logs[band] == pytest.approx(logs[band + 1], abs=0.1)


@pytest.mark.parametrize("band", [14, 22, 30])
def test_gfcc_hold_the_cube_root_of_what_a_gammatone_filter_passes_in_time(speech, band):
    frames = through("framing", talk(speech), window="hann")
    passed = lfilter(
        *gammatone(erb_centres(40, 50)[band], "iir", fs=RATE), np.pad(frames, ((0, 0), (0, 800)))
    )
    # By Parseval's theorem, half of a spectrum of 512 bins holds 256 times the energy.
    expected = np.cbrt(np.sqrt(256 * np.sum(passed**2, 1)))
    cochleagram = idct(through("gfcc", frames, cepstra=40), norm="ortho")
    assert np.allclose(cochleagram, through("cochleagram", frames), atol=1e-5)
    assert np.median(np.abs(cochleagram[:, band] / expected - 1)) < 0.01


def test_gammatone_centres_are_evenly_spaced_in_equivalent_rectangular_bandwidths():
    centres = np.append(erb_centres(200, 50), 8000)
    steps = np.diff(centres) / (24.7 + 0.108 * (centres[1:] + centres[:-1]) / 2)
    assert centres[0] == pytest.approx(50)
    assert steps == pytest.approx(steps[0], rel=1e-3)


def test_deltas_are_the_first_and_second_derivatives_of_a_parabola():
    time = np.arange(20.0)
    expected = np.transpose([3 * time**2, 6 * time, 6 + 0 * time])
    assert np.allclose(through("deltas", 3 * time**2)[4:-4], expected[4:-4], atol=1e-3)


def suppressed(*stretches):
    power = np.concatenate([np.full(frames, float(level)) for level, frames in stretches])[:, None]
    _suppress_noise(power, kept := np.empty_like(power))
    return kept[:, 0]


def test_in_pncc_steady_noise_fades_at_the_pace_of_the_lower_envelope():
    # The floor, which halves its distance every frame, trails the remainder by one frame.
    assert suppressed((1, 2000))[[500, 1999]] == pytest.approx(0.1 * 0.999 ** np.array([500, 1999]), rel=1e-4)


def test_an_onset_passes_and_what_follows_a_peak_is_masked_until_that_has_decayed():
    kept = suppressed((1e-6, 5), (100, 1), (50, 10))[5:]
    assert kept[:5] == pytest.approx([100, 20, 20 * 0.85, 20 * 0.85**2, 20 * 0.85**3], rel=0.01)
    assert kept[5:] == pytest.approx(50, rel=0.02)


def test_pncc_do_not_depend_on_the_level(speech):
    assert np.allclose(through("pncc", talk(speech) / 30), through("pncc", talk(speech)), atol=1e-3)


def test_white_noise_disturbs_pncc_less_than_mfcc(speech):
    def disturbance(name):
        clean = through(name, talk(speech))[:, 1:13]
        noisy = through(name, talk(speech) + noise(2, level=talk(speech).std() / 3))[:, 1:13]
        return np.square(noisy - clean).mean() / clean.var(0).mean()

    assert disturbance("pncc") < 0.75 * disturbance("mfcc")
