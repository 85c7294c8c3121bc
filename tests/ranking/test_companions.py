import numpy as np
import pyarrow as pa

from firstbite.config import Exploration, Settings
from firstbite.features.catalogue import Catalogue
from firstbite.posterior.companions import fit_companions
from firstbite.store.formats import City, Restaurant
from shop import DAY


def weights(shared, customers):
    city = City(name="Puri", timezone="UTC", launch_date=DAY, meals=Settings().meals, exploration=Exploration())
    names = sorted({name for pair in shared for name in pair})
    catalogue = Catalogue(city, [Restaurant(restaurant_id=name, listed_at=f"{DAY}T00:00Z") for name in names])
    rows = [
        {"kind": "order", "restaurant_id": first, "other_id": second, "share": people / (customers + 10)}
        for pair, people in shared.items()
        for first, second in (pair, pair[::-1])
    ]
    fitted = fit_companions(catalogue, pa.Table.from_pylist(rows), np.full(len(names), customers)).to_pylist()
    return {row["restaurant_id"] + row["other_id"]: row["share"] for row in fitted}


def test_a_pair_counts_for_less_where_other_restaurants_explain_it():
    street = {first + second: 500 for first in "abcde" for second in "abcde" if first < second}
    fitted = weights(street | {"xy": 500}, 1000)
    assert fitted["xy"] > 2 * fitted["ab"] > 0


def test_counts_that_cannot_all_be_true_give_no_wild_weights():
    fitted = weights({"ab": 9000, "bc": 9000}, 10_000)
    assert set(fitted) == {"ab", "ba", "bc", "cb"}
    assert max(fitted.values()) < 2
