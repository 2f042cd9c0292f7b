from depute import text


def test_a_text_that_is_clipped_twice_counts_all_that_is_left_out():
    assert "[… 47,900 characters left out …]" in text.clip(text.clip("x" * 48_000, 30_000), 100)
