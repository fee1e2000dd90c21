"""How a job tells the kit what it saw."""

import json


def fact(name: str, value: object) -> None:
    """In the form that the C probes use."""
    print("fact", name, json.dumps(value), flush=True)
