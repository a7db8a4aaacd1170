"""The addresses of a stored run's pages in History, which do not need its runbook."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from runsheets.web.view import page_url


class StoredLinks(NamedTuple):
    slug: str
    id: str

    @classmethod
    def named(cls, name: str) -> StoredLinks:
        slug, _, id = name.rpartition("/")
        return cls(slug, id)

    @classmethod
    def of(cls, root: Path, directory: Path) -> StoredLinks:
        return cls.named(os.path.relpath(os.path.realpath(directory), os.path.realpath(root)))

    @property
    def name(self) -> str:
        return f"{self.slug}/{self.id}"

    def url(self, path: str, **query: object) -> str:
        """`path` is as for a runbook's own pages, such as `/runs/ID/download`."""
        return page_url(f"/history/{self.slug}{path}", None, **query)

    @property
    def runsheet_url(self) -> str:
        return self.url(f"/runs/{self.id}")

    @property
    def compare_url(self) -> str:
        return page_url("/history", self.slug, against=self.name)
