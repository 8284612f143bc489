"""An Ad Manager network, as the API and the working state describe it."""

import msgspec


class Network(msgspec.Struct, rename="camel"):
    network_code: str
    time_zone: str
    currency_code: str
    display_name: str = ""
