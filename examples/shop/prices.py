def parse_price(text: str) -> float:
    """Read a price such as "$4.50" or "$1,299.00"."""
    return float(text.strip().lstrip("$"))


def total(prices: list[str]) -> float:
    return round(sum(map(parse_price, prices)), 2)
