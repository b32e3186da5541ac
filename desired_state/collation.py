"""The order of JavaScript's `localeCompare`, by which the gateway sorts keys before it hashes them.

A table covers ASCII, which is all that environment and ulimit names may hold. ICU itself weighs 50 MB.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from string import ascii_lowercase, digits

SortKey = tuple[list[int], list[int], list[bool]]

_PUNCTUATION = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%"
_SYMBOLS = "`^+<=>|~$"

# How a language rearranges a-z. In each chain, every item is placed directly after the one before it.
_CHAINS = {
    "az": "h<x<I k<q z<w",
    "br": "c<ch<c'h",
    "cs sk": "h<ch",
    "cy": "c<ch d<dd f<ff g<ng l<ll p<ph r<rh t<th",
    "da fo nb nn no": "z<aa",
    "ee": "d<dz g<gb h<x k<kp n<ny t<ts",
    "et": "s<z",
    "fil to": "n<ng",
    "ha": "s<sh t<ts",
    "bs hr sr-Latn": "l<lj n<nj",
    "hu": "c<cs d<dz<dzs g<gy l<ly n<ny s<sz t<ty z<zs",
    "ig": "b<ch g<gb<gh<gw k<kp<kw n<nw<ny s<sh",
    "lv": "i<y",
    "om": "z<ch<dh<kh<ny<ph<sh",
    "sq": "d<dh g<gj l<ll n<nj r<rr s<sh t<th x<xh z<zh",
    "tr": "h<I",
    "uz": "z<o'<g'<sh<ch",
    "yo": "g<gb",
}
_UPPER_CASE_FIRST = {"da", "mt"}
_Y_IS_AN_ACCENTED_I = {"fy", "lt"}
_IGNORES_PUNCTUATION = {"th"}
_JOINS_LOWER_THEN_UPPER = {"cs", "sk"}
_DOUBLES_BY_FIRST_LETTER = {"hu"}  # "ccs" is short for "cs" twice


def language(env: Mapping[str, str]) -> str:
    """The language that Node collates by. It ignores LC_COLLATE."""
    locale = next((env[name] for name in ("LC_ALL", "LC_MESSAGES", "LANG") if name in env), "")
    code = re.split(r"[_.@-]", locale)[0]
    return "sr-Latn" if code == "sr" and "latn" in locale.lower() else code


@cache
def sort_key(language: str) -> Callable[[str], SortKey]:
    alphabet = [*_PUNCTUATION, *_SYMBOLS, *digits, *ascii_lowercase]
    chains = next((chains for names, chains in _CHAINS.items() if language in names.split()), "")
    for chain in chains.split():
        anchor, *moved = chain.split("<")
        alphabet = [letter for letter in alphabet if letter not in moved]
        at = alphabet.index(anchor) + 1
        alphabet[at:at] = moved
    ranks = {letter: rank for rank, letter in enumerate(alphabet)}

    digraphs = sorted((letter for letter in alphabet if len(letter) > 1), key=len, reverse=True)
    spellings = [re.escape(form) for d in digraphs for form in (d, d.capitalize(), d.upper())]
    if language in _JOINS_LOWER_THEN_UPPER:
        spellings += [d.capitalize().swapcase() for d in digraphs]
    letters = re.compile("|".join([*spellings, "."]), re.DOTALL)

    @lru_cache(maxsize=4096)
    def key(text: str) -> SortKey:
        if language in _DOUBLES_BY_FIRST_LETTER:
            text = re.sub(rf"(.)(?=\1)({'|'.join(spellings)})", r"\2\2", text)
        bases, accents, cases = [], [], []
        for letter in letters.findall(unicodedata.normalize("NFD", text)):
            base = letter if letter in ranks else letter.lower()
            if unicodedata.combining(letter[0]):
                accents.append(ord(letter))
            elif not (language in _IGNORES_PUNCTUATION and base in _PUNCTUATION):
                accented = base == "y" and language in _Y_IS_AN_ACCENTED_I
                bases.append(ranks.get("i" if accented else base, len(ranks) + ord(base[0])))
                accents.append(int(accented))
                cases += [char.isupper() != (language in _UPPER_CASE_FIRST) for char in letter]
        return bases, accents, cases

    return key
