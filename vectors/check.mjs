// Runs the reader on the test vectors: node vectors/check.mjs [FOLDER]
import { deepStrictEqual, equal } from "node:assert";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { bucketOf, feed, load, userHash } from "./reader.mjs";

const folder = process.argv[2] ?? import.meta.dirname;
const lines = (name) => readFileSync(join(folder, name), "utf8").trim().split("\n").map((line) => JSON.parse(line));

const [hashes, feeds] = [lines("hashes.jsonl"), lines("feeds.jsonl")];
for (const { experiment, user_id, hash, buckets, bucket } of hashes) {
  equal(userHash(experiment, user_id), hash, user_id);
  equal(bucketOf(user_id, buckets), bucket, user_id);
}
for (const { about, request, top, expected } of feeds) {
  const found = feed(load(join(folder, "store"), request.city), request, top);
  found.items.forEach((item, n) => {
    const wanted = expected.items[n]?.propensity;
    if (Math.abs(item.propensity - wanted) < 1e-9) item.propensity = wanted;
  });
  deepStrictEqual({ about, ...found }, { about, ...expected });
}
console.log(`${hashes.length} hashes and ${feeds.length} feeds match.`);
