import msgspec


class Network(msgspec.Struct, rename="camel"):
    network_code: str
    time_zone: str
    currency_code: str
    display_name: str = ""
