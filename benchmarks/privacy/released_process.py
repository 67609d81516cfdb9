"""Runs under version 0.1.0, and answers one call of `released_keeper` with that version's own rounds."""

import os
import pickle
import sys

import numpy as np
from node.protocol import identification, sealing, verification
from node.protocol.committee import Committee, Member
from node.protocol.searches import RelayedScan

from biometrics import searching, sharing

KEYS = [sealing.KeeperKeys(os.urandom(32)) for _ in range(5)]
MEMBERS = tuple(Member(address="0x" + os.urandom(20).hex(), keys=keys.public) for keys in KEYS)
COMMITTEE = Committee(id=0, degree=1, members=MEMBERS)
ASKED = "0x" + "00" * 32


def search(gallery, probes):
    shares, scores = _deal(gallery.ravel()).reshape(5, *gallery.shape).astype(np.int64), []
    for probe in probes:
        scans = {}
        dealt = searching.share_search(probe / sharing.scale(len(probe)), degree=1, keepers=5)
        for place, keys in enumerate(KEYS):
            share = searching.SearchShare.read(dealt[place], place, degree=1, keepers=5)
            products = shares[place] @ np.frombuffer(share.probe, sharing.ELEMENT) % sharing.PRIME
            points = searching.masked(products.astype(sharing.ELEMENT), share, place)
            scan = identification.seal_scan(points, ASKED, COMMITTEE, place, keys)
            scans[place] = RelayedScan(points=scan.points, key=scan.keys[0])
        scores.append(identification.open_scans(scans, ASKED, len(gallery), COMMITTEE, 0, KEYS[0])[0])
    return scores


def check(templates, probes):
    def score(shares, probe):
        sealed = _answers(shares, _deal(probe))
        return verification.open_answers(sealed, ASKED, COMMITTEE, 0, KEYS[0])[0]

    return [[score(shares, probe) for probe in probes] for shares in map(_deal, templates)]


def points(template, probes):
    shares, read = _deal(template), []
    for start in range(0, len(probes), 4):
        for sender, sealed in _answers(shares, [probes[0], *probes[start : start + 4]]).items():
            key = KEYS[0].pair_key(KEYS[sender].public)
            if sender:
                read.append(int.from_bytes(sealing.decrypt(key, sealed, f"point {ASKED} {sender} 0")))
    return shares[0], read


def _deal(secret):
    return sharing.deal(secret, 1, 5)


def _answers(shares, probe_shares):
    """As sealed to the first keeper. The verifier deals the sharing of zero, and makes it all zeros."""
    return {
        place: verification.answer(
            shares[place].tobytes(),
            np.r_[probe, 0].astype(sharing.ELEMENT).tobytes(),
            ASKED,
            COMMITTEE,
            place,
            KEYS[place],
        ).points[0]
        for place, probe in enumerate(probe_shares)
    }


if __name__ == "__main__":
    name, *arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(globals()[name](*arguments), sys.stdout.buffer)
