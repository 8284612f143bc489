"""The code location, for `dg`, `dagster dev` and `ad-assets ui`."""

import dagster as dg

from ad_assets import build_definitions

# The executor is left out of `build_definitions`, where it would clash with that of the user's own project.
defs = dg.Definitions.merge(build_definitions(), dg.Definitions(executor=dg.in_process_executor))
