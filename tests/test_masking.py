import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute import masking, text
from depute.masking import mask
from depute.workspace.secrets.secret_values import spellings

KEY = "sk-ant-api03-Zx81QmT4vLp09aKc7RwE2n"
ODD = 'p@ss/w"rd 7Hq2+x9Lm'


@pytest.fixture(autouse=True)
def known(env):
    for value in (KEY, ODD, "abc123", "Qq7Zz8Kk1Mm2", "Kk1Mm2Pp3Rr4"):
        masking.add(spellings(value, "NAME"))


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (f"a {KEY}, {KEY}", "a [masked], [masked]"),
        (f"x={quote(ODD, safe='')}", "x=[masked]"),
        (json.dumps(ODD), '"[masked]"'),
        (f"'{KEY[:28]}...{KEY[-15:]}'", "'[masked]...[masked]'"),
        ("Keys begin with sk-ant-api03-.", "Keys begin with sk-ant-api03-."),
        ("Qq7Zz8Kk1Mm2Pp3Rr4", "[masked][masked]"),
        ("abc123 is not in 9fabc1234", "[masked] is not in 9fabc1234"),
    ],
)
def test_a_secret_is_masked_encoded_cut_short_or_overlapping_another(given, shown):
    assert mask(given) == shown


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_base64_is_masked_wherever_the_secret_starts(before):
    assert len(mask(base64.b64encode(f"{before}{KEY}\n".encode()).decode()).replace("[masked]", "")) <= 8


@pytest.mark.parametrize("width", range(10, 70, 3))
def test_no_cut_of_ours_leaves_a_part_of_a_secret(width):
    long = f"{'.' * 9}Qq7Zz8Kk1Mm2{'.' * 80}Qq7Zz8Kk1Mm2{'.' * 9}"
    assert not set("QZKM") & set(text.clip(long, width) + text.one_line(long, width))


@given(st.lists(st.sampled_from([KEY, KEY[:30], KEY[9:], ODD, "Qq7Zz8", "Kk1Mm2", "Pp3Rr4", "[masked]", " ", "x"])))
def test_what_is_sealed_holds_no_secret_and_comes_back_whole(pieces):
    value = {"".join(pieces): ["".join(pieces), 1, None]}
    sealed = masking.seal(value)
    assert (mask(sealed), masking.unseal(sealed)) == (sealed, value)
