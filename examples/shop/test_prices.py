from prices import parse_price, total


def test_plain() -> None:
    assert parse_price(" $4.50") == 4.5


def test_thousands() -> None:
    assert parse_price("$1,299.00") == 1299


def test_total() -> None:
    assert total(["$0.10", "$0.20"]) == 0.3
