"""A folder a model: its spec, its card, and the code that fits and scores it.

A part is a model whose scores the ranker weighs. Its `score.Scorer` and `fit.Learner` have the interfaces in
`firstbite.scorers.base` and `firstbite.learn.base`, and are found by the name of its switch in `config.Models`.
"""

from firstbite.config import Models

# In the order of their switches, so a part may use an earlier one's scores. Cohorts are sums of the nightly SQL.
PARTS = [
    name
    for name, field in Models.model_fields.items()
    if field.annotation is bool and name not in ("ranker", "cohorts")
]
