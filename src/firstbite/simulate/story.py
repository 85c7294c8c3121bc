"""The made-up marketplace: three older cities, and the launch of Bhubaneswar."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal


@dataclass(frozen=True)
class Cuisine:
    dishes: tuple[str, ...]
    meals: tuple[float, float, float, float]  # Its pull at breakfast, lunch, snacks and dinner.
    price: int
    veg_share: float
    youth: float  # How much more the young like it.


CUISINES = {
    "North Indian": Cuisine(("paneer butter masala", "dal makhani", "naan"), (-1, 0.4, -0.8, 0.7), 320, 0.4, -0.3),
    "South Indian": Cuisine(("masala dosa", "idli", "uttapam"), (1.3, 0, 0.2, -0.2), 160, 0.8, -0.4),
    "Biryani": Cuisine(("dum biryani", "biriyani", "kebab"), (-2, 0.8, -0.8, 0.9), 280, 0.0, 0.3),
    "Chinese": Cuisine(("hakka noodles", "manchurian", "fried rice"), (-2, 0.1, 0.2, 0.5), 250, 0.2, 0.3),
    "Pizza": Cuisine(("margherita", "garlic bread", "pasta"), (-2, 0, 0.4, 0.5), 400, 0.3, 0.6),
    "Burger": Cuisine(("burger", "fries", "milkshake"), (-1, 0, 0.7, 0.1), 220, 0.2, 0.7),
    "Street Food": Cuisine(("poha", "chaat", "vada pav"), (1, -0.5, 1.2, -0.6), 100, 0.9, 0),
    "Cafe": Cuisine(("coffee", "sandwich", "chai"), (0.8, -0.6, 0.9, -0.7), 260, 0.4, 0.4),
    "Desserts": Cuisine(("ice cream", "cake", "rasgulla"), (-1, -0.8, 0.6, 0.1), 180, 0.9, 0.1),
    "Thali": Cuisine(("thali", "dal", "roti"), (-1.5, 1.1, -1.5, 0.1), 170, 0.7, -0.6),
    "Maharashtrian": Cuisine(("misal pav", "pithla", "saoji curry"), (0.7, 0.4, 0, 0), 170, 0.5, -0.4),
    "Odia": Cuisine(("dalma", "pakhala", "chhena poda", "ପଖାଳ"), (0.5, 0.9, -0.5, 0.1), 150, 0.4, -0.4),
}


@dataclass(frozen=True)
class Town:
    name: str
    lat: float
    lon: float
    launch_date: date
    restaurants: int
    people: int
    areas: tuple[str, ...]
    local_taste: dict[str, float]
    daily_visits: float = 0.26  # The average person's chance of a visit on any day after their first.
    discounts: Discounts = "none"


LAUNCH = date(2027, 3, 1)
Discounts = Literal["none", "fixed", "daily"]  # Whether restaurants give any, and how often they draw them afresh.
TIMEZONE = "Asia/Kolkata"

OLDER_TOWNS = (
    Town(
        "Pune", 18.52, 73.86, date(2025, 6, 2), 300, 6000,
        ("Kothrud", "Baner", "Viman Nagar", "Hadapsar", "Aundh", "Camp"), {"Maharashtrian": 0.8, "Odia": -3},
    ),
    Town(
        "Indore", 22.72, 75.86, date(2026, 1, 5), 180, 3500,
        ("Vijay Nagar", "Palasia", "Rajwada", "Bhawarkua"), {"Street Food": 1, "Maharashtrian": -2, "Odia": -3},
    ),
    Town(
        "Nagpur", 21.15, 79.09, date(2026, 7, 6), 150, 3000,
        ("Dharampeth", "Sadar", "Sitabuldi", "Manish Nagar"), {"Maharashtrian": 0.5, "Biryani": 0.3, "Odia": -3},
    ),
)  # fmt: skip
NEW_TOWN = Town(
    "Bhubaneswar", 20.30, 85.82, LAUNCH, 420, 6000,
    ("Patia", "Sahid Nagar", "Old Town", "Jaydev Vihar", "Khandagiri", "Chandrasekharpur", "Nayapalli", "Rasulgarh"),
    {"Odia": 1.1, "Biryani": 0.3, "Maharashtrian": -4},
)  # fmt: skip
# The launch at full size. About 18,000 sign up in two weeks, and they come back less than an older town's regulars.
LAUNCH_TOWN = replace(NEW_TOWN, people=26_000, daily_visits=0.06)

# What the launch team heard from riders and partners.
STARTER_LISTS = [
    {"city": "Bhubaneswar", "meal": "breakfast", "rank": 1, "cuisine": "South Indian"},
    {"city": "Bhubaneswar", "meal": "lunch", "rank": 2, "dish": "pakhala", "from": "2027-03-01", "until": "2027-06-30"},
    {"city": "Bhubaneswar", "area": "Patia", "meal": "lunch", "rank": 1, "max_price": 150},
    {"city": "Bhubaneswar", "area": "Sahid Nagar", "rank": 1, "dish": "dalma"},
]
