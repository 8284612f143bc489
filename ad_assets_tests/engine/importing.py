"""`import` through the real stages, without Dagster's bookkeeping."""

from datetime import date

from ad_assets.engine.importing import Preview
from ad_assets.engine.imports.file import ImportFile, ImportOptions
from ad_assets.lake.findings import Severity


def save(site, name, content):
    path = site.folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(site, name, *paths, replace=False, accept_figures=False, **options):
    """Returns the effect on each day that the files hold."""
    project = site.project
    table = project.table(name)
    with project.run(project.groups[table.source]) as run:
        preview = Preview(run.group, table, run.scratch, replace, accept_figures)
        preview.read(
            [ImportFile(path, path.name, ImportOptions(**options), None, run.group.forgotten) for path in paths]
        )
        preview.load(run)
    assert not preview.problems + run.findings
    return {each.day: each.effect for each in preview.days}


def rebuild(site, name):
    """From the archive alone."""
    project = site.project
    table = project.table(name)
    for day in project.lake.files(table):
        project.lake.storage.delete(project.lake.key(table, day))
    with project.run(project.groups[table.source]) as run:
        project.rebuild(run, [table], date.min, date.max)
    assert not [finding.message for finding in run.findings if finding.severity is Severity.FAILED]
