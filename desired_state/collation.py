"""The order of JavaScript's `localeCompare`, by which the gateway sorts keys before it hashes them.

A table gives ICU's order for ASCII keys in every language that Node has; ICU itself weighs 50 MB. Beyond ASCII the
order is approximate: accents break ties, and other characters follow `z` by code point. Only releases before 2026.9
take such a key, as a name in `docker.env`.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from string import ascii_lowercase, digits

SortKey = tuple[list[int], list[int], list[int]]

_PUNCTUATION = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%"
_IGNORED = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
_SHORTENED = "\ue000"  # marks a doubled letter that was written short
_SYMBOLS = "`^+<=>|~$"

# How a language rearranges a-z. In each chain, every item is placed directly after the one before it.
_CHAINS = {
    "az": "h<x<I k<q z<w",
    "blo": "g<gb k<kp n<ny s<sh",
    "br": "c<ch<c'h",
    "cs dsb hsb sk": "h<ch",
    "cy": "c<ch d<dd f<ff g<ng l<ll p<ph r<rh t<th",
    "da fo nb nn no": "z<aa",
    "ee": "d<dz g<gb h<x k<kp n<ny t<ts",
    "et": "s<z",
    "ceb fil to": "n<ng",
    "ha": "s<sh t<ts y<'y",
    "haw": "a<e<i<o<u",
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
_KRA_IS_AN_ACCENTED_Q = {"kl"}
_IGNORES_PUNCTUATION = {"th"}
_JOINS_LOWER_THEN_UPPER = {"cs", "dsb", "hsb", "sk"}
_DOUBLES_BY_FIRST_LETTER = {"hu"}  # "ccs" is short for "cs" twice
_SPELT_APART = {("om", "SH")}
LANGUAGES = {
    *" ".join(_CHAINS).split(),
    *_UPPER_CASE_FIRST,
    *_Y_IS_AN_ACCENTED_I,
    *_KRA_IS_AN_ACCENTED_Q,
    *_IGNORES_PUNCTUATION,
}


def language(env: Mapping[str, str]) -> str:
    """The language that Node collates by. It ignores LC_COLLATE."""
    locale = next((env[name] for name in ("LC_ALL", "LC_MESSAGES", "LANG") if name in env), "")
    code = re.split(r"[_.@-]", locale)[0].lower()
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
    spellings = [form for form in spellings if (language, form) not in _SPELT_APART]
    letters = re.compile("|".join([*spellings, "."]), re.DOTALL)

    def spelt_out(form: str) -> str:
        if form.lower() in digraphs:
            return form
        return form[0] + form[2:] + _SHORTENED + form[1:]

    @lru_cache(maxsize=4096)
    def key(text: str) -> SortKey:
        if language in _DOUBLES_BY_FIRST_LETTER:
            doubled = [form for d in digraphs for form in (d[0] + d, d[0].upper() + d, (d[0] + d).upper())]
            text = re.sub("|".join([*doubled, *spellings]), lambda found: spelt_out(found[0]), text)
        if language in _KRA_IS_AN_ACCENTED_Q:
            text = text.replace("K'", "Q\u0301")
        bases, accents, cases = [], [], []
        for letter in letters.findall(unicodedata.normalize("NFD", _IGNORED.sub("", text))):
            base = letter if letter in ranks else letter.lower()
            if letter == _SHORTENED:
                cases.append(2)
            elif unicodedata.combining(letter[0]):
                accents.append(ord(letter))
            elif not (language in _IGNORES_PUNCTUATION and base in _PUNCTUATION):
                accented = base == "y" and language in _Y_IS_AN_ACCENTED_I
                bases.append(ranks.get("i" if accented else base, len(ranks) + ord(base[0])))
                accents.append(int(accented))
                cases += [char.isupper() != (language in _UPPER_CASE_FIRST) for char in letter]
        return bases, accents, cases

    return key
