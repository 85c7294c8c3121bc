"""All cities at a glance, and one city's overview."""

from fastapi import APIRouter, Response

from firstbite.console.context import Context
from firstbite.console.overview import Overview
from firstbite.ingest.tables import CITIES

router = APIRouter()


@router.get("/")
def all_cities(context: Context) -> Response:
    overviews = [Overview(context.backend, name) for name in context.backend.city_names()]
    overviews.sort(key=lambda city: (not city.is_launching, all(action.level != "fail" for action in city.actions)))
    return context.page("cities.html", overviews=overviews, fault=context.backend.sheet(CITIES).fault)


@router.get("/city")
def one_city(context: Context) -> Response:
    backend, city = context.backend, context.city
    listed = backend.listed(city)
    restaurants = len(listed) if isinstance(listed, list) else 0
    return context.city_page(
        "city.html", overview=Overview(backend, city), restaurants=restaurants, picks=backend.picks(city)
    )
