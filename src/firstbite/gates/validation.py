"""Validates a frame with Great Expectations, and teaches it to check a table's whole schema in one expectation."""

from collections.abc import Mapping, Sequence
from functools import cache
from threading import Lock
from typing import Any

import pandas as pd

from firstbite.gates.gx import gx
from firstbite.gates.schemas import schema_differences

_IN_USE = Lock()  # Great Expectations has one current batch, and a backfill validates from two threads.


class ExpectTableSchemaToInclude(gx.expectations.expectation.BatchExpectation):  # type: ignore[misc]
    """Expects these columns, with these types. It costs far less than two built-in expectations for each column."""

    columns: dict[str, str]
    metric_dependencies = ("table.column_types",)
    success_keys = ("columns",)
    args_keys = ("columns",)

    def _validate(self, metrics: Mapping[str, Any], **_: object) -> dict[str, Any]:
        types = {column["name"]: column["type"].pyarrow_dtype for column in metrics["table.column_types"]}
        differences = schema_differences(self.columns, types)
        return {"success": not differences, "result": {"observed_value": "; ".join(differences)}}

    @classmethod
    @gx.render.renderer.renderer.renderer(renderer_type="renderer.prescriptive")  # type: ignore[untyped-decorator]
    def _prescriptive_renderer(cls, configuration: Any = None, **_: object) -> list[Any]:
        columns = ", ".join(f"{name} ({kind})" for name, kind in configuration.kwargs["columns"].items())
        template = {"template": "Must have these columns: $columns.", "params": {"columns": columns}}
        return [gx.render.RenderedStringTemplateContent(string_template=template)]


@cache
def _batch_definition() -> Any:
    settings = gx.data_context.types.base
    config = settings.DataContextConfig(
        store_backend_defaults=settings.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=settings.ProgressBarsConfig(globally=False),
    )
    source = gx.get_context(project_config=config, mode="ephemeral").data_sources.add_pandas("firstbite")
    return source.add_dataframe_asset("frame").add_batch_definition_whole_dataframe("whole")


def validate(name: str, expectations: Sequence[Mapping[str, Any]], frame: pd.DataFrame) -> Any:
    """Returns the suite's validation result, in which a failed expectation lists the index of every row at fault."""
    # Listing rows doubles the cost of an expectation, and on most nights there are none to list.
    in_full = {"result_format": "COMPLETE", "return_unexpected_index_query": False}
    with _IN_USE:
        batch = _batch_definition().get_batch({"dataframe": frame})
        suite = gx.ExpectationSuite(name=name, expectations=[dict(expectation) for expectation in expectations])
        suite_result = batch.validate(suite, result_format="BOOLEAN_ONLY")
        suite_result.results = [
            result
            if result.success
            else batch.validate(result.expectation_config.to_domain_obj(), result_format=in_full)
            for result in suite_result.results
        ]
    return suite_result
