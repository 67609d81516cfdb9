"""A short form of an enrollment's id, for a person to read out: sixteen digits, as on a bank card.

Fifteen come from the id, and the last is a Damm check digit, which catches any one wrong digit and any two
neighbours swapped. A reference only helps to find an enrollment among some that are known. It is neither secret
nor sure to be unique, so whoever looks one up refuses it if several match.
"""

import re

from voxseal_errors import InputError
from voxseal_node.protocol.wire import Hash, parse

_DAMM = "0317598642709215486342068713591750983426612304597836742095815869720134894536201794386172052581436790"


def reference_of(enrollment: Hash) -> str:
    digits = f"{int(enrollment, 16) % 10**15:015}"
    return _grouped(digits + _check_digit(digits))


def read_id_or_reference(text: str) -> str:
    """An id, or a reference as `reference_of` writes it, however it was spaced."""
    digits = re.sub(r"[\s.\u2010-\u2015-]", "", text)
    if digits.lower().startswith("0x"):
        return str(parse(Hash, digits.lower(), "the enrollment's id"))
    if not re.fullmatch("[0-9]{16}", digits):
        raise InputError(
            "give the enrollment's reference, which has 16 digits, or its id, which begins with 0x"
        )
    if _check_digit(digits) != "0":
        raise InputError("one of this reference's digits is wrong; check it, and enter it again")
    return _grouped(digits)


def _check_digit(digits: str) -> str:
    interim = "0"
    for digit in digits:
        interim = _DAMM[int(interim + digit)]
    return interim


def _grouped(digits: str) -> str:
    return "-".join(re.findall("....", digits))
