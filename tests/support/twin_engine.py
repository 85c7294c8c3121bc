"""An engine that does everything on both DuckDB and Spark, and notes where their rows differ."""

import math

from firstbite.engines import Engine
from firstbite.engines.duck import DuckEngine
from firstbite.engines.spark import SparkEngine


class TwinEngine(Engine):
    def __init__(self, day, settings):
        super().__init__(day, settings)
        self.both = self.duck, self.spark = DuckEngine(day, settings), SparkEngine(day, settings, "local[2]")
        self.duck.parameters = self.spark.parameters = self.parameters
        self.rows_built, self.differences = {}, []

    def build(self, *names, **options):
        for name in names:
            table = name.rpartition("/")[2]
            for engine in self.both:
                engine.build(name, **options)
            self.rows_built[name] = max(self.rows_built.get(name, 0), len(self.fetch(f"SELECT * FROM {table}")))

    def fetch(self, query, **parameters):
        ours, theirs = (engine.fetch(query, **parameters) for engine in self.both)
        own = [name for name in ours.column_names if name == "checksum"]  # Each engine has its own hash.
        if difference := differ(ours.drop_columns(own), theirs.drop_columns(own)):
            self.differences.append(f"{query}: {difference}")
        return ours

    def map(self, work, items, **options):
        return self.duck.map(work, items, **options)

    def map_groups(self, work, query, keys):
        return self.duck.map_groups(work, query, keys)

    def close(self):
        for engine in self.both:
            engine.close()

    def table(self, *arguments):
        for engine in self.both:
            engine.table(*arguments)

    def view(self, *arguments):
        for engine in self.both:
            engine.view(*arguments)

    def register(self, *arguments):
        for engine in self.both:
            engine.register(*arguments)

    def drop(self, name):
        for engine in self.both:
            engine.drop(name)

    def offer(self, name, make):
        make()

    def load(self, *arguments, **options):
        for engine in self.both:
            engine.load(*arguments, **options)


def differ(ours, theirs):
    """The two libraries' logarithms and powers may differ in the last digit, and nothing else may."""
    if (ours.column_names, len(ours)) != (theirs.column_names, len(theirs)):
        return f"{len(ours)} rows of {ours.column_names} against {len(theirs)} of {theirs.column_names}"
    # Which of two equal rows is the duplicate is open, so the row's place in its file is left out.
    columns = [name for name in ours.column_names if name not in ("file", "line")] or ours.column_names
    for one, other in zip(_in_order(ours.select(columns)), _in_order(theirs.select(columns)), strict=True):
        if one != other and not all(map(_same, one, other, strict=False)):
            return f"{dict(zip(columns, one, strict=True))} against {other}"
    return None


def _in_order(table):
    def key(row):
        exact = [str(value) for value in row if not isinstance(value, float)]
        return exact, [round(value, 5) for value in row if isinstance(value, float)]

    return sorted(zip(*table.to_pydict().values(), strict=True), key=key)


def _same(one, other):
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-7)
    return one == other
