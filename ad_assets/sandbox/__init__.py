"""Simulated vendors for the demo and the tests. See docs/sandbox.md.

Nothing here is shared with the real clients, so that the two can disagree.
"""

from ad_assets.sandbox.behaviour import REAL_V1_QUOTA, Behaviour, Quota
from ad_assets.sandbox.faults import Fault
from ad_assets.sandbox.figures import Totals
from ad_assets.sandbox.sandbox import WEBHOOK_VARIABLE, Sandbox
from ad_assets.sandbox.world import SECRET_MARKER, World

__all__ = [
    "REAL_V1_QUOTA",
    "SECRET_MARKER",
    "WEBHOOK_VARIABLE",
    "Behaviour",
    "Fault",
    "Quota",
    "Sandbox",
    "Totals",
    "World",
]
