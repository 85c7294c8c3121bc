"""Fits the ranker: shared linear weights, then each city's own, then trees on what is left."""

from collections.abc import Mapping, Sequence

import lightgbm
import numpy as np

from firstbite.features.arrays import Array
from firstbite.features.columns import layers
from firstbite.features.declared import PREFIX
from firstbite.learn.examples import Examples
from firstbite.learn.specs import RankerSpec
from firstbite.limits import usable_cores
from firstbite.models.ranker.choice_model import Groups, fit_linear
from firstbite.models.ranker.score import UNSEEN_CITY_TRUST, Ranker, RankerFile

_DIRECTIONS = {"rising": 1, "falling": -1, "free": 0, None: 0}
_SURELY_KEPT = 0.03
_LEAST_GAIN = 0.003  # Of the loss. The best of many rounds gains a little by chance, and trees slow every feed.
_TREE_SCALE = (
    "certainty"  # Trees would learn the few unproven restaurants by heart, so those get the linear part alone.
)
_MOST_WEIGHT = 4  # For one example of a small city.


def fit_ranker(
    batches: Sequence[Examples], city_weights: Mapping[str, float], spec: RankerSpec, spreads: Mapping[str, float]
) -> Ranker:
    """`spreads` are the standard deviations of the declared features, which come in any unit."""
    kept = [batch.is_rival & batch.usable[:, None] for batch in batches]
    cities, city = np.unique(
        np.repeat([b.window.snapshot.city for b in batches], [b.usable.sum() for b in batches]), return_inverse=True
    )
    rounds = np.repeat([b.window.round for b in batches], [b.usable.sum() for b in batches])
    sizes = np.bincount(city)
    weight = np.array([city_weights[name] for name in cities]) / sizes * len(city)
    groups = Groups(
        sizes=np.concatenate([k.sum(1)[k.any(1)] for k in kept]),
        is_chosen=np.concatenate([b.is_chosen[k] for b, k in zip(batches, kept, strict=True)]),
        weight=np.minimum(weight, _MOST_WEIGHT)[city],
    )
    ordered = len({b.market.catalogue.ids[r] for b in batches for r in b.evidence.picks.restaurant[b.is_chosen]})

    viewed = sum(int((batch.attention.any(1) & batch.usable).sum()) for batch in batches)

    # Position is a feature here and absent in serving. So it, and not the restaurant, is credited with its effect.
    linear = [*spec.priors, "attention"]
    units = np.array([(name.startswith(PREFIX) and spreads[name.removeprefix(PREFIX)]) or 1 for name in linear])
    shared, local, scores = _fit_weights(groups, _features(batches, kept, linear), units, city, ordered, viewed, spec)

    is_sampled, groups, scores = _thin_out(groups, scores)
    for places, sampled in zip(kept, np.split(is_sampled, np.cumsum([k.sum() for k in kept])[:-1]), strict=True):
        places[places.nonzero()] = sampled
    names = spec.tree_features(ordered)
    trust = UNSEEN_CITY_TRUST + (1 - UNSEEN_CITY_TRUST) * sizes / (sizes + spec.city_half_weight)
    return Ranker(
        RankerFile(
            linear_features=list(spec.priors),
            shared_weights=shared[:-1].tolist(),
            city_weights=dict(zip(cities.tolist(), local[:, :-1].tolist(), strict=True)),
            tree_features=names,
            tree_trust=dict(zip(cities.tolist(), trust.round(2).tolist(), strict=True)),
            tree_scale=_TREE_SCALE,
            trees=_fit_trees(
                groups, rounds == rounds.max(), _features(batches, kept, [*names, _TREE_SCALE]), scores, names, spec
            ),
        )
    )


def _fit_weights(
    groups: Groups, features: Array, units: Array, city: Array, restaurants: int, viewed: int, spec: RankerSpec
) -> tuple[Array, Array, Array]:
    """The shared weights, each city's own, and the rows' scores by the latter. `city` numbers each choice's."""
    # What a listing is worth is learned from as many examples as there are restaurants, however often each is ordered.
    is_listing = np.array([*(spec.features[name].listing for name in spec.priors), False])
    restraint = is_listing * spec.listing_strength * len(city) / restaurants
    # Among cards, what the feed knew of a restaurant cannot be told from its position. The nightly fit can tell.
    is_nightly = np.array([*(spec.features[name].nightly for name in spec.priors), False])
    restraint += is_nightly * spec.nightly_strength * viewed
    strength = np.array(
        [*(spec.features[name].strength or spec.prior_strength for name in spec.priors), spec.prior_strength]
    )
    prior = np.array([*spec.priors.values(), 1.0]) * units
    is_declared = np.array([*(name.startswith(PREFIX) for name in spec.priors), False])
    features[is_declared] /= units[is_declared, None]
    restraint += is_declared * spec.declared_strength * len(city) / restaurants
    # A company's guess may be wrong by as much as half of itself, however large that is.
    firmness = np.where(is_declared, np.minimum(strength + restraint, 4 / (prior**2 + 1e-9)), strength + restraint)
    shared = fit_linear(groups, features, prior, firmness)
    if not city.any():
        return shared / units, shared[None] / units, (shared.astype(np.float32) @ features).astype(float)
    local, scores = np.zeros((city.max() + 1, len(shared))), np.zeros(features.shape[1])
    for number in range(len(local)):
        city_groups, rows = groups.subset(city == number), groups.by_row(city == number)
        unweighted, own_features = (
            Groups(city_groups.sizes, city_groups.is_chosen, np.ones(len(city_groups.sizes))),
            features.compress(rows, 1),
        )
        local[number] = fit_linear(unweighted, own_features, shared, spec.local_strength + restraint)
        scores[rows] = local[number].astype(np.float32) @ own_features
    return shared / units, local / units, scores


def _features(batches: Sequence[Examples], kept: Sequence[Array], names: Sequence[str]) -> Array:
    """(features, rows), with a row for each place that is kept."""
    features, start = np.empty((len(names), sum(is_kept.sum() for is_kept in kept)), np.float32), 0
    for batch, is_kept in zip(batches, kept, strict=True):
        laid = layers(batch.columns | {"attention": batch.attention}, names, is_kept.shape).reshape(len(names), -1)
        features[:, start : start + is_kept.sum()] = laid.compress(is_kept.ravel(), axis=1)
        start += is_kept.sum()
    return features


def _thin_out(groups: Groups, scores: Array) -> tuple[Array, Groups, Array]:
    """Keeps a sample of the unlikely rivals, with their odds raised to make up for it. Trees then fit faster."""
    chance = np.clip(groups.chances(scores) / _SURELY_KEPT, 0.05, 1)
    kept = groups.is_chosen | (np.random.default_rng(0).random(len(scores)) < chance)
    sizes = np.add.reduceat(kept.astype(int), groups.starts)
    return kept, Groups(sizes, groups.is_chosen[kept], groups.weight), (scores - np.log(chance))[kept]


def _fit_trees(
    groups: Groups, is_check: Array, features: Array, base: Array, names: list[str], spec: RankerSpec
) -> str | None:
    """Stops adding trees once they no longer help on the latest days, and returns none if they hardly did.

    The last row of `features` scales their correction.
    """
    if is_check.all() or not is_check.any():
        return None
    train, check, check_rows = groups.subset(~is_check), groups.subset(is_check), groups.by_row(is_check)
    features, scale, check_scale = features[:-1], features[-1, ~check_rows], features[-1, check_rows]
    row_weight, train_base, check_base = train.by_row(train.weight) * scale, base[~check_rows], base[check_rows]

    def gradients(scores: Array, _: lightgbm.Dataset) -> tuple[Array, Array]:
        chances = train.chances(train_base + scale * scores)
        return row_weight * (chances - train.is_chosen), row_weight * scale * chances * (1 - chances)

    parameters = spec.lightgbm | {
        "objective": gradients,
        "metric": "None",
        "monotone_constraints": [_DIRECTIONS[spec.features[name].trees] for name in names],
        "feature_pre_filter": False,
        "deterministic": True,
        "force_col_wise": True,
        "seed": 0,
        "num_threads": usable_cores(),  # It knows a container's limit, which OpenMP does not.
        "verbosity": -1,
    }
    data = lightgbm.Dataset(features.compress(~check_rows, axis=1).T, feature_name=names)
    trees = lightgbm.train(
        parameters,
        data,
        spec.max_trees,
        valid_sets=[data.create_valid(features.compress(check_rows, axis=1).T)],
        feval=lambda scores, _: ("loss", check.loss(check_base + check_scale * scores), False),
        callbacks=[lightgbm.early_stopping(8, verbose=False)],
    )
    is_worth_it = trees.best_score["valid_0"]["loss"] < (1 - _LEAST_GAIN) * check.loss(check_base)
    return trees.model_to_string() if is_worth_it else None
