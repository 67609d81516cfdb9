"""Methods by name."""

from biometrics.systems.parts import Part

METHODS: dict[str, type[Part]] = {}
