"""The commands that show the launch team what one person would see."""

import datetime as dt
from typing import TYPE_CHECKING, Annotated, Any

import typer

from firstbite import progress
from firstbite.cli import options
from firstbite.errors import UsageError
from firstbite.words import choose, did_you_mean, plain

if TYPE_CHECKING:
    from firstbite.client.release import Release

commands = typer.Typer()

At = Annotated[
    str, typer.Option(help="A local time such as 08:00 on the day that the release serves, or 2027-03-21T08:00.")
]
Area = Annotated[str | None, typer.Option(help="Where the person is.")]
Diet = Annotated[str | None, typer.Option(help="veg or non_veg.")]
Likes = Annotated[list[str] | None, typer.Option("--cuisine", help="A favourite cuisine. May be repeated.")]
User = Annotated[str | None, typer.Option(help="A real user's id. Default: somebody new.")]
Top = Annotated[int, typer.Option(min=1, max=100, help="The length of the feed.")]


@commands.command()
def preview(
    store: options.Store,
    city: options.City,
    area: Area = None,
    at: At = "13:00",
    diet: Diet = None,
    cuisine: Likes = None,
    user: User = None,
    top: Top = 10,
    _config: options.UnusedConfig = None,
) -> None:
    """Show the feed that one person would get, such as a new veg user in Patia at 08:00."""
    from firstbite.client import Client

    client = Client(store)
    release = client.release(city)
    request, catalogue = _request(release, area, at, diet, cuisine, user), release.market.catalogue
    feed = client.feed(request, top)
    items = feed["items"]
    print(f"{release.manifest.city.name}, {request['area'] or 'anywhere'}, {request['at']:%A %d %B %Y at %H:%M}")
    if "arm" in feed:
        print(f"This user is in the arm {feed['arm']} of the experiment {feed['experiment']}.")
    for position, item in enumerate(items, start=1):
        restaurant = catalogue.restaurants[catalogue.index[item["restaurant_id"]]]
        facts = [
            ", ".join(restaurant.cuisines),
            restaurant.area,
            restaurant.diet or "diet unknown",
            restaurant.price and f"{restaurant.price:g}",
        ]
        described = "; ".join(str(fact) for fact in facts if fact)
        print(f"{position:3}. {item['source']:9}{restaurant.name or restaurant.restaurant_id} ({described})")
    if not items:
        print("Nothing is open, in range and suitable. `firstbite explain` says why for any restaurant.")


@commands.command()
def explain(
    store: options.Store,
    city: options.City,
    restaurant: Annotated[str, typer.Option(help="The restaurant's id or name.")],
    area: Area = None,
    at: At = "13:00",
    diet: Diet = None,
    cuisine: Likes = None,
    user: User = None,
    top: Top = 10,
    _config: options.UnusedConfig = None,
) -> None:
    """Say why a restaurant is not shown to that person, or where it is."""
    from firstbite.client import Client

    client = Client(store)
    print(*client.explain(_request(client.release(city), area, at, diet, cuisine, user), restaurant, top), sep="\n")


def _request(
    release: Release, area: str | None, at: str, diet: str | None, cuisines: list[str] | None, user: str | None
) -> dict[str, Any]:
    """A service's unknown area is no error. A person's is a typing mistake, and would mislead them."""
    market = release.market
    for cuisine in cuisines or []:
        if plain(cuisine) not in market.catalogue.cuisines:
            known = {name for restaurant in market.catalogue.restaurants for name in restaurant.cuisines}
            progress.say(f"No restaurant lists the cuisine {cuisine}.{did_you_mean(cuisine, sorted(known))}")
    try:
        moment = dt.datetime.fromisoformat(at if "-" in at else f"{market.day_served}T{at.zfill(5)}")
    except ValueError:
        raise UsageError(f"--at {at!r} is not a time. Write it as 08:00 or 2027-03-21T08:00.") from None
    return {
        "request_id": "preview",
        "city": release.manifest.city.name,
        "at": moment,
        "area": area and choose(area, market.area_names[1:], "The release"),
        "diet": diet,
        "favourite_cuisines": cuisines,
        "user_id": user,
    }
