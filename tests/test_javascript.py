"""What is imitated of JavaScript, against Node itself."""

import json
import subprocess
from contextlib import contextmanager
from itertools import product
from string import ascii_letters, ascii_lowercase

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from desired_state import collation, javascript
from tests.lab.tools import program

pytestmark = pytest.mark.tools

EVALUATE_LINES = """
const sorted = (value) => Array.isArray(value) ? value.map(sorted) : typeof value !== "object" ? value :
  Object.fromEntries(Object.entries(value).sort(([a], [b]) => a.localeCompare(b)).map(([k, v]) => [k, sorted(v)]));
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const [expression, x] = JSON.parse(line);
  console.log(JSON.stringify(eval(expression)));
});
"""
SORT = "x.sort((a, b) => a.localeCompare(b))"
ASCII = "".join(map(chr, range(128)))
TEXT = st.text(st.characters() | st.sampled_from(ASCII + "\x85\xa0\u180e\u2028\u200b\ufeff\ud800"))
NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(10**25), 10**25)
KEYS = st.text(ASCII, max_size=4) | st.sampled_from(["0", "9", "10", "01", "-1", "4294967294", "4294967295"])
VALUES = st.recursive(
    TEXT | NUMBERS | st.booleans(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=12
)
# Every pair of letters, and the longer spellings that some language takes for one letter.
WORDS = [*ASCII, *map("".join, product(ascii_letters + "'_1", repeat=2))]
WORDS += [
    "".join(letters) + ending
    for word in ("c'h", "dzs", "ddzs", "ccs", "ddz", "ggy", "lly", "nny", "ssz", "tty", "zzs", "aaa", "ngb", "nng")
    for letters in product(*({char, char.upper()} for char in word))
    for ending in ("", "z")
]


@contextmanager
def node_in(env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([program("node"), "-e", EVALUATE_LINES], env=env, **pipes) as process:

        def evaluate(expression, x=None):
            process.stdin.write(json.dumps([expression, x]).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield evaluate


@pytest.fixture(scope="module")
def node():
    with node_in({}) as evaluate:
        yield evaluate


@given(TEXT)
def test_trim(node, text):
    assert javascript.trim(text) == node("x.trim()", text)


@given(TEXT)
def test_sha256(node, text):
    assert javascript.sha256(text) == node("require('crypto').createHash('sha256').update(x).digest('hex')", text)


@given(NUMBERS)
@example(-0.0)
@example(1e21)
@example(1e-7)
def test_number(node, value):
    assert javascript.number(value) == node("String(x)", value)


@given(st.lists(KEYS, unique=True))
def test_object_order(node, keys):
    assert javascript.object_order(keys) == node("Object.keys(Object.fromEntries(x.map((key) => [key, 1])))", keys)


@given(VALUES)
def test_stringify(node, value):
    assert javascript.stringify(value, "") == node("JSON.stringify(sorted(x))", value)


@pytest.mark.parametrize("locale", ["C", "en_US.UTF-8", *sorted(collation.LANGUAGES)])
def test_order_of_ascii_keys(locale):
    env = {"LANG": locale}
    key = collation.sort_key(collation.language(env))
    pieces = st.sampled_from("aAcCdDgGhHiIjJlLnNsSyYzZ_' 1") | st.sampled_from(WORDS)

    @given(st.lists(st.lists(pieces, max_size=4).map("".join), unique=True, max_size=20))
    @example(WORDS)
    def check(keys):
        assert sorted(keys, key=key) == node(SORT, keys)

    with node_in(env) as node:
        check()


def test_no_other_language_reorders_ascii(node):
    codes = ["".join(letters) for length in (2, 3) for letters in product(ascii_lowercase, repeat=length)]
    reordering = """Intl.Collator.supportedLocalesOf(x.codes).filter((code) => {
      const { compare } = new Intl.Collator(code);
      return x.words.some((word, index) => index && compare(x.words[index - 1], word) > 0);
    })""".replace("\n", " ")
    found = node(reordering, {"codes": codes, "words": sorted(WORDS, key=collation.sort_key("en"))})
    assert "da" in found
    assert set(found) <= collation.LANGUAGES


@pytest.mark.parametrize(
    "env",
    [
        {"LANG": "da_DK.UTF-8", "LC_ALL": "cs_CZ.UTF-8"},
        {"LANG": "da_DK.UTF-8", "LC_MESSAGES": "cs_CZ"},
        {"LANG": "da_DK.UTF-8", "LC_COLLATE": "cs_CZ", "LANGUAGE": "cs"},
        {"LANG": "da_DK.UTF-8", "LC_ALL": ""},
        {"LANG": "da_DK.UTF-8", "LC_ALL": "C.UTF-8"},
        *({"LANG": name} for name in ("POSIX", "DA_dk", "sr_RS@latin", "sr_ME", "sr_RS", "tl_PH", "uz_UZ@cyrillic")),
    ],
    ids=lambda env: ",".join(map("=".join, env.items())),
)
def test_which_variable_names_the_language(env):
    with node_in(env) as node:
        assert sorted(WORDS, key=collation.sort_key(collation.language(env))) == node(SORT, WORDS)
