"""Stages that describe speech frame by frame, by name."""

from biometrics.systems.features.cepstra import Bfcc, Cochleagram, Gfcc, InvertedMfcc, Lfcc, LogMel, Mfcc
from biometrics.systems.features.deltas import Deltas
from biometrics.systems.parts import Part

METHODS: dict[str, type[Part]] = {
    "log-mel": LogMel,
    "mfcc": Mfcc,
    "deltas": Deltas,
    "lfcc": Lfcc,
    "inverted-mfcc": InvertedMfcc,
    "bfcc": Bfcc,
    "cochleagram": Cochleagram,
    "gfcc": Gfcc,
}
