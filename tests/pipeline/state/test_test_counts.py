import pytest

from depute.pipeline.state.test_counts import Tally


def test_one_failure_does_not_stand_in_for_another():
    before, now = Tally(1, 1, 0, ["old"], ["kept"]), Tally(1, 1, 0, ["new"], ["old"])

    assert (now.failures_beyond(before), now.lost_since(before)) == (["new"], ["kept"])
    assert Tally(1, 3).failures_beyond(before) == ["2 more than before"]


def test_old_failed_subtest_does_not_hide_a_new_one_of_the_same_test():
    before, now = (Tally(0, 1, 0, ["TestT"], details=rows) for rows in (["TestT/a"], ["TestT/a", "TestT/b"]))

    assert (now.failures_beyond(before), before.failures_beyond(now)) == (["TestT/b"], [])


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("2031-01-31T23:59:59.123456", "2031-02-01T00:00:04.000021"),
        ("Fri Jan 31 2031 23:59:59 GMT", "Sat Feb 01 2031 00:00:04 GMT"),
        ("1927670399.25", "1927670404.5"),
        ("<Box at 0x7f3a2c10>", "<Box at 0x7e00ab58>"),
        ("0b9e6d1c-55aa-4c3e-9f10-aaaaaaaaaaaa", "c2f1e0aa-1b2c-4d5e-8f90-0123456789ab"),
        ("user_9f86d081884c", "user_2c26b46b68ff"),
    ],
)
def test_id_that_changes_from_run_to_run_is_neither_lost_nor_a_new_failure(then, now):
    before, after = (Tally(1, 1, 0, [f"test_a[{each}]"], [f"test_b[{each}]"]) for each in (then, now))

    assert (after.lost_since(before), after.failures_beyond(before)) == ([], [])
    assert Tally(0, 1, 0, after.failures).lost_since(before) == before.passes


def test_fixed_dates_and_small_numbers_still_tell_tests_apart():
    first, second = "test_day[2020-01-01]", "test_day[2020-02-29]"

    assert Tally(1, 1, 0, [second], [first]).failures_beyond(Tally(1, 1, 0, [first], [second])) == [second]
    assert Tally(0, 2, 0, [first, second]).failures_beyond(Tally(1, 1, 0, [first])) == [second]
    assert Tally(0, 1, 0, ["test_n[12]"]).failures_beyond(Tally(0, 1, 0, ["test_n[13]"])) == ["test_n[12]"]


def test_file_that_now_loads_is_no_lost_test():
    before = Tally(1, 1, 0, ["test_gpu"], ["a"], unloaded=1, load_failures=["test_gpu"])

    assert (Tally(1, passes=["a"]).lost_since(before), Tally(1).lost_since(before)) == ([], [])
