import pytest

from depute.config import Price
from depute.engines.payers import Payer
from depute.engines.pricing import Tariff, Tokens
from depute.steering import formatting
from depute.testing import turns

from support.agents import agent
from support.roles import bash

MILLIONS = Tokens(sent=2_000_000, received=1_000_000, cached=1_000_000)
BILLED = Payer("billed")
LOCAL = Payer("on this machine", may_be_free=True)


@pytest.mark.parametrize(
    ("model", "payer", "prices", "shown"),
    [
        ("openai:next-year", BILLED, {}, "$91.50 (estimate)"),
        ("openai:next-year", BILLED, {"next-year": Price(input=1, output=2)}, "$3.10"),
        ("openai:gpt-4o", BILLED, {}, "$13.75"),
        ("openai:gpt-4o", BILLED, {"openai:gpt-4o": Price(input=1, output=2, cached_input=0)}, "$3.00"),
        ("proxy:o3", LOCAL, {}, "$10.50"),
        ("local:my-model", LOCAL, {}, "cost unknown"),
        ("proxy:claude-next-year", LOCAL, {}, "$91.50 (estimate)"),
        ("claude-next-year", Payer("on a subscription", billed=False), {}, "cost unknown"),
    ],
)
def test_a_model_that_is_paid_for_always_has_a_price(model, payer, prices, shown):
    assert formatting.cost(Tariff(model, payer, prices).usage(MILLIONS)) == shown


def test_a_partial_total_says_what_it_leaves_out():
    total = Tariff("gpt-4o", BILLED, {}).usage(MILLIONS) + Tariff("local:m", LOCAL, {}).usage(MILLIONS)
    assert formatting.cost(total) == "$13.75 plus 1 request of unknown cost"


@pytest.mark.newest
def test_the_cap_binds_a_model_with_no_list_price_until_its_real_price_is_given(project):
    project.env |= {"OPENAI_API_KEY": "dummy-key", "OPENAI_BASE_URL": f"{project.model.url}/v1"}
    project.model.script = {"next-year": turns(*(bash(f"echo {number}") for number in range(20)), "Done.")}
    project.commit(agent("solo", "Bash", model="openai:next-year"))
    command = "run", "solo", "Go.", "--budget", "0.05", "--json"

    stopped = project.depute(*command, expect=3)
    assert stopped.gates == ["budget"]
    assert stopped.json["usage"]["estimated_requests"] == len(project.model.requests) < 20
    assert "(estimate)" in project.depute("status", "RUN-01").stdout

    project.write({"depute.toml": "[prices.next-year]\ninput = 0.1\noutput = 0.4\n"})
    assert project.depute(*command).json["usage"]["estimated_requests"] == 0
