"""Figures as they stand on the page."""

from fractions import Fraction


def number(text):
    return Fraction(text.split()[0].replace(",", "").rstrip("%").replace("\N{MINUS SIGN}", "-"))


def total(page, column):
    return page.locator(f"#{column} .total").inner_text()


def table(page, name):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"#{name} tr:has(td)").all()]
