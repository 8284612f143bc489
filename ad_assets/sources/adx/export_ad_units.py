"""Reduces the ways in which exports show nested ad units to the leaf's name and id, as REST gives them."""

import re
from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.spreadsheet import NO_VALUE, SheetColumn, fold, matches

_LEVELS = {
    "AD_UNIT_NAME": re.compile(r"ad unit (?:(\d+)|all levels)"),
    "AD_UNIT_ID": re.compile(r"ad unit id (?:(\d+)|all levels)"),
}


def take_leaves(known: dict[str, SheetColumn], unknown: list[SheetColumn], columns: Mapping[str, str]) -> None:
    """Put the leaf's name and id in `known`, and take the columns of levels out of `unknown`.

    `columns` has the table's columns, by the name of their field.
    """
    id_column, name_column = (columns.get(name, "") for name in ("AD_UNIT_ID", "AD_UNIT_NAME"))
    for name, pattern in _LEVELS.items():
        levels = {int(found[1] or 0): c for c in unknown if (found := pattern.fullmatch(fold(c.header)))}
        if levels and name in columns:
            known.setdefault(columns[name], _deepest([levels[depth] for depth in sorted(levels)]))
            unknown[:] = [column for column in unknown if not pattern.fullmatch(fold(column.header))]
    if ids := known.get(id_column):
        paths, index = ids.distinct()
        ids = known[id_column] = replace(ids, cells=_last_step(paths).take(index))
    if names := known.get(name_column):
        paths, index = names.distinct()
        leaves = _last_step(paths)
        parts = pc.extract_regex(leaves, r"(?s)^(?P<name>.*?)(?:\p{Zs}\((?P<id>\d+)\))?$")
        bare, own_ids = (pc.struct_field(parts, part).take(index) for part in ("name", "id"))
        # "Banner (300)" may be just a name: the number is an id if the paths or the id column say so.
        if matches(paths, r"\(\d+\)\p{Zs}»").any():
            cells = bare
            if not ids and id_column:
                known[id_column] = replace(names, cells=own_ids)
        elif ids:
            cells = pc.if_else(pc.equal(own_ids, ids.cells), bare, leaves.take(index))
        else:
            cells = leaves.take(index)
        known[name_column] = replace(names, cells=cells)


def _deepest(levels: list[SheetColumn]) -> SheetColumn:
    leaf = levels[0]
    for level in levels[1:]:
        leaf = replace(level, cells=pc.if_else(matches(level.cells, NO_VALUE), leaf.cells, level.cells))
    return leaf


def _last_step(paths: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(paths, r"(?s)^.*\p{Zs}»\p{Zs}+", "")
