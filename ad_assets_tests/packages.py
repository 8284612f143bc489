"""Other people's packages, put where Python finds them as it finds what pip has installed."""

import importlib
import sys

from ad_assets.sources import registry


class Packages:
    def __init__(self, folder):
        self.folder = folder

    def __enter__(self):
        self.folder.mkdir(exist_ok=True)
        sys.path.append(str(self.folder))
        self.refresh()
        return self

    def __exit__(self, *_):
        sys.path.remove(str(self.folder))
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(self.folder)):
                del sys.modules[name]
        self.refresh()

    def add(self, name, entry_point, code):
        """One module, with the metadata that an installer writes."""
        metadata = self.folder / f"{name}-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[ad_assets.sources]\n{entry_point} = {name}:PLUGIN\n")
        (self.folder / f"{name}.py").write_text(code)
        self.refresh()

    def refresh(self):
        importlib.invalidate_caches()
        registry.installed.cache_clear()
