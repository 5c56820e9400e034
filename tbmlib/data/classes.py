"""When two labels name the same class of ground."""

import unicodedata


def class_key(label: object) -> str:
    """What all spellings of a class share, whatever their case, spacing or Unicode form (NFKC).

    Compare keys, and show the label. A whole number is one class however it was stored.

    >>> class_key("Ⅲa") == class_key(" IIIA") == class_key("iii a")
    True
    >>> class_key(3.0) == class_key("3")
    True
    """
    text = "".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
    whole, _, decimals = text.partition(".")
    return whole if whole.removeprefix("-").isdigit() and not decimals.strip("0") else text
