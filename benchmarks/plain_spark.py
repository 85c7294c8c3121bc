"""A night written plainly in PySpark, with Great Expectations on Spark: the peer for a first build.

    python benchmarks/plain_spark.py INPUT OUTPUT DATE

It cleans, attributes, validates, builds area and per-user lists, counts new restaurants' views, and stores the tables.
It does less than firstbite: no typing of untidy cells, no shrinking, no model behind the per-user lists, and no report.
"""

import os
import sys

import great_expectations as gx
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as f


def clean(events: DataFrame, restaurants: DataFrame, key: list[str], time: str, day: str) -> DataFrame:
    hour = f.hour(time)
    meal = f.when(hour.between(5, 10), "breakfast").when(hour.between(11, 15), "lunch")
    return (
        events.dropDuplicates(key)
        .join(f.broadcast(restaurants.select("restaurant_id", "city")), "restaurant_id")
        .withColumns({"day": f.to_date(time), "meal": meal.when(hour.between(16, 18), "snacks").otherwise("dinner")})
        .where(f.col("day") <= day)
    )


def validate(orders: DataFrame, cards: DataFrame) -> None:
    context, expect = gx.get_context(mode="ephemeral"), gx.expectations
    source = context.data_sources.add_spark("spark")
    suites = {
        "orders": [
            *(expect.ExpectColumnValuesToNotBeNull(column=name) for name in ("order_id", "city", "ordered_at")),
            expect.ExpectColumnValuesToBeUnique(column="order_id"),
            expect.ExpectColumnValuesToBeInSet(column="status", value_set=["delivered", "cancelled"]),
            expect.ExpectColumnValuesToBeBetween(column="rating", min_value=1, max_value=5),
        ],
        "impressions": [
            *(expect.ExpectColumnValuesToNotBeNull(column=name) for name in ("request_id", "city", "shown_at")),
            expect.ExpectCompoundColumnsToBeUnique(column_list=["request_id", "restaurant_id"]),
            expect.ExpectColumnValuesToBeBetween(column="position", min_value=1, max_value=100),
            expect.ExpectTableRowCountToBeBetween(min_value=1),
        ],
    }
    for (name, expectations), rows in zip(suites.items(), (orders, cards), strict=True):
        batch = (
            source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name).get_batch({"dataframe": rows})
        )
        assert batch.validate(gx.ExpectationSuite(name, expectations=expectations)).success


def top(rows: DataFrame, keys: list[str], depth: int) -> DataFrame:
    place = f.row_number().over(Window.partitionBy(*keys).orderBy(f.desc("score"), "restaurant_id"))
    return rows.withColumn("place", place).where(f.col("place") <= depth)


def main(source: str, output: str, day: str) -> None:
    os.environ.update(GX_ANALYTICS_ENABLED="false", SPARK_LOCAL_IP="127.0.0.1")
    settings = {"spark.driver.memory": "8g", "spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "16"}
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    restaurants = spark.read.parquet(f"{source}/restaurants.parquet")
    orders = clean(spark.read.parquet(f"{source}/orders"), restaurants, ["order_id"], "ordered_at", day).cache()
    card = ["request_id", "restaurant_id"]
    cards = clean(spark.read.parquet(f"{source}/impressions"), restaurants, card, "shown_at", day).cache()
    validate(orders, cards)

    delivered, cell = orders.where("status = 'delivered'"), ["city", "area", "meal", "restaurant_id"]
    decay = f.pow(0.5, f.datediff(f.lit(day), "day") / 28)
    views = cards.join(delivered.select(*card, "ordered_at"), card, "left").withColumn(
        "ordered", f.expr("coalesce(ordered_at BETWEEN shown_at AND shown_at + INTERVAL 1 HOUR, false)")
    )
    seen = views.groupBy(*cell).agg(f.sum(decay * f.pow("position", -0.7)).alias("views"))
    sold = delivered.groupBy(*cell).agg(f.sum(decay).alias("orders"))
    popularity = seen.join(sold, cell, "outer").fillna(0).withColumn("score", f.expr("(orders + 1) / (views + 25)"))
    lists = top(popularity, cell[:3], 200).cache()

    habits = delivered.groupBy("user_id", "restaurant_id").agg(f.sum(decay).alias("score"))
    usual = delivered.groupBy("user_id").agg(*(f.mode(name).alias(name) for name in cell[:3]))
    nearby = usual.join(lists.where("place <= 50"), cell[:3]).select("user_id", "restaurant_id", "score")
    personal = habits.unionByName(nearby).groupBy("user_id", "restaurant_id").agg(f.sum("score").alias("score"))
    new = restaurants.where(f.datediff(f.lit(day), "listed_at") <= 60).select("restaurant_id")
    newcomers = views.join(new, "restaurant_id").groupBy("restaurant_id").agg(f.count("*"), f.count_if("ordered"))

    for name, rows in {"lists": lists, "users": top(personal, ["user_id"], 50), "newcomers": newcomers}.items():
        rows.write.parquet(f"{output}/{name}")
    for name, rows in {"orders": orders, "impressions": views}.items():
        rows.repartition("city", "day").write.partitionBy("city", "day").parquet(f"{output}/{name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
