"""Holds what is known of an Ad Manager network, without Google's libraries."""

import msgspec


class Network(msgspec.Struct, rename="camel"):
    """An Ad Manager network."""

    network_code: str
    time_zone: str
    currency_code: str
    display_name: str = ""
