"""What each category is called.

The record stores categories, which never change. A category is written as the name that it first
had. Each version has its own names for them, so a rollback undoes a rename or a merge.
"""

from collections.abc import Collection, Iterable, Mapping

from pydantic import BaseModel

# No name can hold this. It tells a new category from an older one that had the same name first.
MARK = "\n"


class Naming(BaseModel, frozen=True):
    names: dict[str, str] = {}  # by category, for those that a rename has touched

    def name_of(self, category: str) -> str:
        return self.names.get(category) or category.partition(MARK)[0]

    def category_of(self, name: str) -> str:
        """Where several categories were merged, the one that the others went into."""
        if self.names.get(name) == name:
            return name
        for category, current in self.names.items():
            if current == name:
                return category
        return self._untouched_category(name)

    def labels_of(self, categories: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted({self.name_of(category) for category in categories}))

    def categories_of(self, labels: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.category_of(label) for label in labels)

    def renamed(self, changes: Mapping[str, str], in_use: Collection[str]) -> "Naming":
        """`changes` maps old names to new ones. A new name that is `in_use` merges."""
        names = {category: changes.get(name, name) for category, name in self.names.items()}
        for old, new in changes.items():
            if new in in_use and new not in changes:
                names[self.category_of(new)] = new
            names[self._untouched_category(old)] = new
        return Naming(names=names)

    def _untouched_category(self, name: str) -> str:
        category = name
        while category in self.names:
            category += MARK
        return category
