"""One kit for every scorer, on a simulated launch whose model has them all switched on."""

from dataclasses import replace
from datetime import timedelta

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from firstbite import Client
from firstbite.aggregate.snapshots import Snapshot
from firstbite.cli.inputs import open_input
from firstbite.config import ColdWarmParts
from firstbite.features.arrays import SparseGrid
from firstbite.features.catalogue import Catalogue
from firstbite.features.columns import layers
from firstbite.features.evidence import gather_evidence
from firstbite.features.listings import menu_columns
from firstbite.features.request import Request
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import eligible, rough_scores, shortlist
from firstbite.learn.declared import DeclaredHistory
from firstbite.learn.examples import add_scores, make_examples, replay
from firstbite.learn.plan import Window
from firstbite.learn.specs import read_spec
from firstbite.models.blend.score import blended
from firstbite.models.cold_warm.fit import cold_warm_loss
from firstbite.models.cold_warm.score import cold_warm, cold_warm_items
from firstbite.models.content.score import HOURS, predict
from firstbite.pipeline.context import RunOptions
from firstbite.pipeline.dry_run import dry_run
from firstbite.scorers import nets
from firstbite.simulate.story import LAUNCH
from firstbite.store.folder import Folder
from shop import ids

pytestmark = pytest.mark.slow

EVE = LAUNCH - timedelta(1)
COLUMNS = [
    "content_rate",
    "content_hour",
    "embedding_match",
    "early_signal",
    "blend",
    "cold_warm",
    "dropout_net",
]
AWKWARD = {
    "nothing but the required fields": {},
    "an unknown user and area": {"user_id": "nobody", "area": "Atlantis"},
    "unknown restaurants": {"recent_orders": ["gone"], "recent_opens": ["gone"], "recent_open_seconds": [3, 4]},
    "an unseen cuisine": {"favourite_cuisines": ["Martian"], "recent_skips": ["Martian"], "recent_searches": ["?", ""]},
    "odd attributes": {"gender": "prefer not to say", "birth_year": 1066, "lat": -80, "lon": 3},
    "no candidates": {"candidates": []},
}


@pytest.fixture(scope="module")
def client(launch):
    return Client(launch / "store")


def asked(city="Bhubaneswar", **fields):
    return {"request_id": "q", "city": city, "at": f"{LAUNCH}T20:00:00"} | fields


def look(client, fields):
    release = client.release(fields["city"])
    people = release.users.find(fields.get("user_id")).user_store
    request_batch = RequestBatch(release.market, people, [Request.model_validate(fields)])
    market = release.market
    picks = shortlist(market, request_batch, eligible(market, request_batch), rough_scores(market, request_batch))
    return release, gather_evidence(market, request_batch, picks), release.model.columns(request_batch, picks)


def serving(client, cuisine, fields):
    catalogue = client.release(fields["city"]).market.catalogue
    return sum(
        cuisine in catalogue.restaurants[catalogue.index[one]].cuisines
        for one in ids(client.feed(fields, explore=False))
    )


@pytest.mark.parametrize("city", ["Pune", "Bhubaneswar"])
@pytest.mark.parametrize("fields", AWKWARD.values(), ids=AWKWARD)
def test_every_scorer_copes(client, city, fields):
    _, evidence, found = look(client, asked(city, **fields))
    assert all(found[name].shape == evidence.picks.restaurant.shape for name in COLUMNS)
    assert all(np.isfinite(values).all() for values in found.values())


def test_training_and_the_client_give_the_same_scores(launch, client):
    """The day after the release is replayed as training would, and each order is put to the client as a request."""
    settings, release = open_input(launch / "input", None)[1], client.release("Pune")
    window = Window(Snapshot("Pune", EVE - timedelta(364), EVE), LAUNCH, 200, 0, is_cold=False)
    model, compared = release.model.model, 0
    names = [*model.ranker.file.linear_features, *model.ranker.file.tree_features]
    with dry_run(Folder(launch / "input"), LAUNCH, settings, RunOptions(), validate=True) as run:
        # Position bias is measured on all the days given, so the views of the later one are left out here too.
        run.context.engine.connection.execute("DELETE FROM views WHERE day > $day", {"day": EVE})
        (stage,) = replay(run.context.engine, [window], run.clean.catalogues, (), run.logs.fitter)
        scene, batches = stage()
        for request_batch, choices in batches:
            choices = [replace(choice, cards={}) for choice in choices]  # Or they would join the shortlist.
            (batch,) = add_scores(
                model.parts, [make_examples(scene, request_batch, choices, DeclaredHistory([], {}, None, EVE))]
            )
            trained = layers(batch.columns, names, batch.is_rival.shape)
            for row, choice in enumerate(choices):
                _, evidence, found = look(client, choice.request.model_dump() | {"user_id": choice.customer})
                served, real = layers(found, names, evidence.picks.is_real.shape), evidence.picks.is_real[0]
                for name, ours, theirs in zip(names, served[:, 0], trained[:, row], strict=True):
                    assert ours[real] == pytest.approx(theirs[batch.evidence.picks.is_real[row]], abs=5e-3), name
                compared += evidence.order_count[0] > 0
    assert compared > 5


def test_every_feature_of_the_spec_is_computed(client):
    """A feature that is not there counts as 0, so a misspelt one would go unnoticed."""
    touched = {"recent_orders": ["pun-r001"], "recent_opens": ["pun-r002"], "recent_searches": ["biryani"]}
    fields = asked("Pune", area="Baner", diet="veg", favourite_cuisines=["Pizza"], **touched)
    wanted = {factor for name in read_spec("ranker")["features"] for factor in name.split(" * ")}
    assert wanted <= look(client, fields)[2].keys()


def test_the_nets_score_alike_on_numpy_and_jax(client):
    release, evidence, found = look(client, asked("Pune", recent_orders=["pun-r001", "pun-r002"], gender="male"))
    weights, inputs = release.model.model.parts["cold_warm"], nets.NetInputs(release.market)
    user, looked_up = inputs.user(evidence), weights.rows_for("lookup", "restaurants", release.market.catalogue.ids)

    @jax.jit
    def forward(arrays):
        items = cold_warm_items(jnp, arrays, inputs.content, looked_up, inputs.trust)
        return cold_warm(jnp, arrays, user, items[user["touched"]], items[evidence.picks.restaurant], True)

    assert np.asarray(forward(weights.arrays)["mixed"]) == pytest.approx(found["cold_warm"], abs=1e-4)
    assert 0 < forward(weights.arrays)["gate"] < 1
    user = inputs.user(look(client, asked("Pune"))[1])
    assert forward.__wrapped__(weights.arrays)["gate"] == 0


def test_distillation_teaches_the_cold_expert_and_leaves_the_teacher_alone(client):
    release, evidence, _ = look(client, asked("Pune", recent_orders=["pun-r001"]))
    inputs, places = nets.NetInputs(release.market), evidence.picks.restaurant
    batch = inputs.user(evidence) | {"given": -3.0, "is_rival": 1.0, "is_chosen": 1.0 * (places == places[0, 0])}
    for role, at in ("touched", batch["touched"]), ("offered", places):
        batch |= {f"{role}_content": inputs.content[at], f"{role}_trust": inputs.trust[at], f"{role}_row": at}
    arrays = release.model.model.parts["cold_warm"].arrays
    off, on = (
        jax.grad(cold_warm_loss)(
            arrays, batch, ColdWarmParts(auxiliary=False, distillation=is_on), {"teacher": 1, "distillation": 1}
        )
        for is_on in (False, True)
    )
    assert np.allclose(on["warm.in"], off["warm.in"], atol=1e-6)
    assert not np.allclose(on["cold.in"], off["cold.in"], atol=1e-6)


def test_onboarding_and_first_taps_change_the_very_first_feed(client):
    plain = asked(area="Patia")
    catalogue = client.release("Bhubaneswar").market.catalogue
    pizzas = [one.restaurant_id for one in catalogue.restaurants if one.cuisines == ["Pizza"]][:2]
    usual = serving(client, "Pizza", plain)
    for signal in ({"favourite_cuisines": ["pizza"]}, {"recent_opens": pizzas}, {"recent_searches": ["margerita"]}):
        assert serving(client, "Pizza", plain | signal) > usual, signal
    first = catalogue.restaurants[catalogue.index[ids(client.feed(plain))[0]]].cuisines[0]
    assert serving(client, first, plain | {"recent_skips": [first]}) < serving(client, first, plain)


def test_the_early_signal_model_gives_each_cuisine_a_chance(client):
    def chance(cuisine, **fields):
        release, evidence, found = look(client, asked("Pune", area="Baner", **fields))
        chances = release.model.scorers.all["early_signals"].cuisine_chances(evidence, found)[0]
        return chances[release.market.catalogue.cuisines[cuisine]]

    biryanis = [
        one.restaurant_id for one in client.release("Pune").market.catalogue.restaurants if one.cuisines == ["Biryani"]
    ][:2]
    glance, linger = (chance("biryani", recent_opens=biryanis, recent_open_seconds=[s, s]) for s in (2, 60))
    assert 0 < chance("biryani") < glance < linger < 1
    assert chance("burger", birth_year=2006) > chance("burger", birth_year=1975)


def test_only_cohorts_that_hide_a_person_are_published(client):
    assert {"gender=female", "diet=veg", "age=1"} <= client.release("Pune").market.cohorts.keys()
    assert not client.release("Bhubaneswar").market.cohorts


def test_the_blend_slides_from_popular_to_personal_with_no_jump():
    counts = np.arange(0, 200, 0.5)
    chances = np.exp(blended(np.array(0.1), np.array(0.5), counts, 5))
    assert chances[[0, 10]] == pytest.approx([0.1, 0.3], abs=1e-6)
    assert (np.diff(chances) > 0).all()
    assert (np.diff(chances, 2) < 0).all()


def test_a_new_citys_restaurants_are_placed_by_their_listings(client):
    release = client.release("Bhubaneswar")
    catalogue, embeddings = release.market.catalogue, release.model.scorers.all["embeddings"]
    assert not embeddings.trust.any()
    likeness, is_alike = embeddings.vectors @ embeddings.vectors.T, catalogue.taste @ catalogue.taste.T > 0.99
    assert likeness[is_alike].mean() > 2 * likeness[~is_alike].mean()
    hours = release.model.scorers.all["content"].predicted[:, HOURS]
    rhythm = hours[:, 8] - hours[:, 20]
    assert rhythm[catalogue.about("South Indian") > 0].mean() > rhythm[catalogue.about("Biryani") > 0].mean()
    trust = client.release("Pune").model.scorers.all["embeddings"].trust
    assert 0.5 < trust.max() < 1


def test_the_content_model_copes_with_a_bare_listing(client):
    release = client.release("Pune")
    one = release.market.catalogue.restaurants[0]
    bare = type(one)(restaurant_id="bare", listed_at=one.listed_at)
    assert np.isfinite(predict(release.model.model.parts["content"], Catalogue(release.manifest.city, [bare]))).all()


def test_menus_match_across_spellings_in_any_script():
    columns = menu_columns(["biryani", "BIRIYANI", "pizza", "ପଖାଳ ଭାତ", "ପଖାଳ"]).toarray()
    likeness = columns @ columns.T
    assert min(likeness[0, 1], likeness[3, 4]) > 0.6
    assert max(likeness[0, 2], likeness[0, 3]) < 0.1


@pytest.mark.parametrize("size", [50, 5_000], ids=["dense", "sparse"])
def test_a_grid_gives_its_cells_and_zero_elsewhere(size):
    rows, columns = np.array([7, 0, size - 1, -1]), np.array([3, 0, size - 1, 3])
    values = np.random.default_rng(0).integers(1, 9, 4)
    found = SparseGrid(rows, columns, values, (size, size)).get(rows[:3, None], columns[None, :3])
    assert np.array_equal(found[range(3), range(3)], values[:3])
    assert found.sum() == values[:3].sum()
