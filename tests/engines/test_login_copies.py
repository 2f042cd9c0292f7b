import asyncio
import os

import pytest

from depute.engines.programs import login_copies


@pytest.fixture
def login(tmp_path):
    (tmp_path / "auth.json").write_text('{"token": "old"}')
    os.utime(tmp_path / "auth.json", (1, 1))
    return tmp_path / "auth.json"


def during_a_turn(login, action):
    copy = login.parent / "state/codex/auth.json"

    async def turn():
        async with login_copies.kept_in_step({login: copy}):
            action(copy)

    asyncio.run(turn())
    return copy


def test_a_token_that_was_renewed_before_a_crash_is_taken_back_by_the_next_turn(login):
    copy = during_a_turn(login, lambda copy: None)
    copy.write_text('{"token": "new"}')
    during_a_turn(login, lambda copy: None)
    assert (login.read_text(), copy.exists()) == ('{"token": "new"}', False)


@pytest.mark.parametrize("spoilt", ["link", "pipe", "half", "future"])
def test_a_spoilt_copy_does_not_replace_the_login(login, spoilt):
    def spoil(copy):
        copy.unlink()
        if spoilt == "link":
            login.with_name("other.json").write_text('{"secret": 1}')
            copy.symlink_to(login.with_name("other.json"))
        elif spoilt == "pipe":
            os.mkfifo(copy)
        else:
            copy.write_text('{"tok' if spoilt == "half" else "{}")
            os.utime(copy, (2**32, 2**32) if spoilt == "future" else None)

    during_a_turn(login, spoil)
    assert login.read_text() == '{"token": "old"}'
