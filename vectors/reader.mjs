// Serves feeds from a firstbite store's ready-made lists, with nothing but Node.js 26. docs/serving.md gives the steps.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const POSITIONS = 10;
const FIRST_SLOT = 6; // The default. A release of firstbite 0.1 names none.
const MOST_BRANCHES = 2;
const IN_CARDS = 10;
const MAX_CANDIDATES = 1000;
const DAY_MS = 86_400_000;

const indexes = new WeakMap(); // Each release's buckets.json, once it has been needed.
const digest = (algorithm, data) => createHash(algorithm).update(data).digest();
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

function parse(bytes) {
  const document = JSON.parse(bytes);
  if (document.format !== 1) throw new Error(`Unknown format ${document.format}`);
  return document;
}

function readJson(store, { path, sha256 }) {
  const bytes = readFileSync(join(store, path));
  if (digest("sha256", bytes).toString("hex") !== sha256) throw new Error(`${path} does not match its checksum`);
  return parse(bytes);
}

/** Throws if anything is damaged. A service calls this when the log grows, and keeps what it has on a failure. */
export function load(store, city) {
  const escape = (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`;
  const log = join(store, "public/log", encodeURIComponent(city).replace(/[.!'()*]/g, escape));
  const numbers = readdirSync(log).filter((name) => /^\d+\.json$/.test(name)).map((name) => parseInt(name));
  const entry = parse(readFileSync(join(log, `${numbers.reduce((a, b) => Math.max(a, b))}.json`)));
  const read = (file) => readJson(store, file);
  const manifest = read(entry.live.manifest);
  const { restaurants } = read(manifest.files["restaurants.json"]);
  return {
    entry,
    manifest,
    lists: read(manifest.files["lists.json"]).lists,
    restaurants,
    chains: findChains(restaurants),
    exploration: read(manifest.files["exploration.json"]),
  };
}

export const bucketOf = (userId, count) => digest("sha256", userId).readUInt16BE(0) % count;

/** The Parquet file of a personal table that holds a user's rows, as { path, sha256 }, or null if there is none. */
export function userBucket(store, { manifest }, table, userId) {
  const index = manifest.files["buckets.json"];
  if (!index) return manifest.files[`${table}.parquet`]; // An earlier firstbite wrote each table whole.
  if (!indexes.has(index)) indexes.set(index, readJson(store, index).tables);
  const buckets = indexes.get(index)[table];
  return buckets[bucketOf(userId, buckets.length)];
}

/** Each branch's chain, by restaurant id. One with too few branches to break the rule does not count. */
function findChains(restaurants) {
  const plain = (text) => text.toLowerCase().normalize("NFC").replace(/[^\p{L}\p{M}\p{N}]/gu, "");
  return new Map(
    Map.groupBy(restaurants, (one) => plain(one.chain || one.name || ""))
      .entries()
      .filter(([chain, branches]) => chain && branches.length > MOST_BRANCHES)
      .flatMap(([chain, branches]) => branches.map((one) => [one.restaurant_id, chain])),
  );
}

/** The request must carry the user's diet, and its `at` an offset. */
export function feed(release, request, top = 10) {
  const { city, release_id } = release.manifest;
  const now = clock(request.at, city.timezone);
  const list = findList(release, request, now.hour);
  const listed = new Set(list.restaurant_ids);
  const candidates = request.candidates && new Set(request.candidates);
  const shown = release.restaurants.filter(
    (one) => (!candidates || candidates.has(one.restaurant_id)) && mayShow(one, release.entry, request, now, listed),
  );
  const allowed = new Map(shown.map((one) => [one.restaurant_id, one]));
  const isUnsure = (id) => request.diet === "veg" && allowed.get(id).diet === null;
  const tier = (id) => 2 * isUnsure(id) + Boolean(allowed.get(id).has_unreadable_hours);
  const ranked = list.restaurant_ids.filter((id) => allowed.has(id));

  const { labels, arm } = assign(release.exploration.experiments ?? [], request.user_id, now.day);
  const plan = arm?.exploration ?? city.exploration;
  const week = Math.max(0, Math.floor((Date.parse(now.day) - Date.parse(city.launch_date)) / DAY_MS / 7));
  const share = Math.min(plan.cap, plan.weekly_shares[week] ?? plan.steady_share);
  const explorable = [...allowed.keys()].filter((id) => tier(id) === 0);
  const first = spread(ranked, release.chains, tier, new Map()).take(POSITIONS).toArray();
  const newcomers = (arm ?? release.exploration).restaurants;
  const slots = first.length ? draw(roll(request), share, plan, newcomers, explorable, first, release.chains) : [];

  const drawn = new Map(slots.map(({ place, ...item }) => [item.restaurant_id, item]));
  const onMerit = (id) => ({
    restaurant_id: id,
    source: list.starters.includes(id) ? "starter" : "popular",
    propensity: 1,
    ...(isUnsure(id) && { diet_unknown: true }),
  });
  const items = spread(ranked, release.chains, tier, new Map(slots.map((slot) => [slot.place, slot.restaurant_id])))
    .take(top)
    .map((id) => drawn.get(id) ?? onMerit(id))
    .toArray();
  return { request_id: request.request_id, release_id, ...labels, items };
}

/**
 * The ranked restaurants in the order of a feed, around those that are `fixed` by place, in ascending order.
 * A chain's branch too many waits for its next turn, and takes it early only when its tier has nothing else to show.
 */
function* spread(ranked, chains, tier, fixed) {
  const taken = new Set(fixed.values());
  const waiting = ranked.filter((id) => !taken.has(id));
  const shown = [];
  for (let place = 0; waiting.length; place++) {
    const ahead = [...fixed].filter(([at]) => at > place).map(([, id]) => id);
    const near = [...shown.slice(1 - IN_CARDS), ...ahead].map((id) => chains.get(id));
    const fits = (id) => !chains.has(id) || near.filter((chain) => chain === chains.get(id)).length < MOST_BRANCHES;
    const next = waiting.findIndex((id) => tier(id) === tier(waiting[0]) && fits(id));
    shown.push(fixed.get(place) ?? waiting.splice(Math.max(next, 0), 1)[0]);
    yield shown.at(-1);
  }
  yield* taken.difference(new Set(shown));
}

/** The moment, and where it falls on the city's own clock. */
function clock(at, timeZone) {
  if (!/(Z|[+-]\d\d:\d\d)$/.test(at)) throw new Error("`at` needs an offset");
  const moment = Date.parse(at);
  const [day, time] = new Date(moment).toLocaleString("sv-SE", { timeZone }).split(" ");
  const [hour, minute] = time.split(":").map(Number);
  const weekday = (new Date(day).getUTCDay() + 6) % 7;
  return { moment, day, hour, minuteOfWeek: (weekday * 24 + hour) * 60 + minute };
}

function findList({ manifest, lists }, request, hour) {
  const since = ([, start]) => (hour - start + 24) % 24;
  const [[meal]] = Object.entries(manifest.city.meals).sort((a, b) => since(a) - since(b));
  const fitting = lists.filter((one) => one.meal === meal && one.diet === (request.diet === "veg" ? "veg" : "any"));
  const area = request.area?.trim().replace(/\s+/g, " ").toLowerCase();
  return fitting.find((one) => area && one.area?.toLowerCase() === area) ?? fitting.find((one) => one.area === null);
}

function mayShow(one, entry, request, { moment, minuteOfWeek }, listed) {
  const id = one.restaurant_id;
  const hasCome = (time) => time != null && Date.parse(time) <= moment;
  if (entry.blocked.includes(id) || hasCome(entry.closures[id]) || hasCome(one.closed_at)) return false;
  if (entry.temporary_closures?.[id]?.some(([from, until]) => hasCome(from) && !hasCome(until))) return false;
  if (!hasCome(one.listed_at) || (request.diet === "veg" && one.diet === "non_veg")) return false;
  if (one.open_minutes?.every(([from, until]) => minuteOfWeek < from || minuteOfWeek >= until)) return false;
  if (one.delivery_km === null || one.lat === null) return true;
  // With no point to measure from, the area's list says what reaches the area.
  return request.lat == null || request.lon == null ? listed.has(id) : kilometres(request, one) <= one.delivery_km;
}

function kilometres(a, b) {
  const radians = Math.PI / 180;
  const haversine = (degrees) => Math.sin((degrees * radians) / 2) ** 2;
  const across = Math.cos(a.lat * radians) * Math.cos(b.lat * radians) * haversine(a.lon - b.lon);
  return 2 * 6371.0088 * Math.asin(Math.sqrt(haversine(a.lat - b.lat) + across));
}

export const userHash = (experiment, userId) => digest("sha256", `${experiment}:${userId}`).readUInt32BE(0);

function assign(experiments, userId, day) {
  const running = experiments.find((one) => one.first_day <= day && day <= (one.last_day ?? day));
  if (!running || !userId) return {};
  const arm = running.arms.find((one) => userHash(running.name, userId) < one.below);
  return { labels: { experiment: running.name, arm: arm.name }, arm };
}

function roll({ request_id, user_id }) {
  const bytes = digest("sha512", `${request_id}\n${user_id ?? ""}`);
  const names = ["slots", "positions", "pick", "order", "randomSlot", "randomPick"];
  return Object.fromEntries(names.map((name, n) => [name, Number(bytes.readBigUInt64BE(8 * n) >> 11n) / 2 ** 53]));
}

/** `allowed` is in the order of restaurants.json, and `first` is the feed's first ten with no slots. Places count from 0. */
function draw(dice, share, plan, newcomers, allowed, first, chains) {
  const mean = Number((share * POSITIONS).toFixed(9));
  const count = Math.floor(mean) + (dice.slots < mean % 1);
  if (!count) return [];
  const isRandom = dice.slots < plan.random_share;
  const known = new Map(newcomers.map((one) => [one.restaurant_id, one]));
  const shownAnyway = first.slice(0, POSITIONS - count);
  // Whichever restaurants the slots pick, they must not make a branch too many.
  const hasRoom = (chain) => shownAnyway.filter((id) => chains.get(id) === chain).length + count <= MOST_BRANCHES;
  const open = allowed.filter((id) => known.get(id)?.state !== "paused" && (!chains.has(id) || hasRoom(chains.get(id))));
  const pool = open.filter((id) => known.get(id)?.weight > 0 && !shownAnyway.includes(id));

  const explored = Math.min(count - isRandom, pool.length);
  const [filled, length] = [explored + isRandom, Math.min(allowed.length, POSITIONS)];
  // Slots start before `first_slot` only where they would not fit.
  const from = Math.max(1, Math.min((plan.first_slot ?? FIRST_SLOT) - 1, length - 2 * filled + 1));
  const choices = layouts(filled, from, Math.max(length, from + 2 * filled - 1));
  const places = choices[Math.floor(dice.positions * choices.length)];
  const [randomPlace] = isRandom ? places.splice(Math.floor(dice.randomSlot * places.length), 1) : [];
  const slots = pick(pool.map((id) => known.get(id).weight), explored, dice).map(([hit, propensity], n) => ({
    place: places[n],
    restaurant_id: pool[hit],
    source: "explore",
    propensity,
    ...(plan.log_candidates && pool.length <= MAX_CANDIDATES && { candidates: pool }),
  }));
  if (isRandom) {
    const all = open.filter((id) => id !== first[0] && !slots.some((slot) => slot.restaurant_id === id));
    // Any fair sample will do in a huge city, as long as it is what gets logged.
    const start = all.length > MAX_CANDIDATES ? Math.floor(dice.randomSlot * 2 ** 53) % all.length : 0;
    const candidates = [...all.slice(start), ...all.slice(0, start)].slice(0, MAX_CANDIDATES);
    const restaurant_id = candidates[Math.floor(dice.randomPick * candidates.length)];
    const propensity = 1 / candidates.length;
    if (all.length) slots.push({ place: randomPlace, restaurant_id, source: "random", propensity, candidates });
  }
  return slots.filter((slot) => slot.place < allowed.length).sort((a, b) => a.place - b.place);
}

/** Every way to place the slots with no two side by side, in ascending order. */
function layouts(count, from, until) {
  if (!count) return [[]];
  if (from >= until) return [];
  return [...layouts(count - 1, from + 2, until).map((rest) => [from, ...rest]), ...layouts(count, from + 1, until)];
}

/** Systematic sampling: distinct picks, each with the exact chance that it took its slot. */
function pick(weights, count, dice) {
  let chances = weights.map(() => 0);
  do {
    // Nobody can be picked twice, so what is over 1 goes to the others.
    const sure = chances.filter((chance) => chance >= 1).length;
    const rest = sum(weights.filter((_, n) => chances[n] < 1));
    chances = chances.map((chance, n) => (chance >= 1 ? 1 : (weights[n] * (count - sure)) / rest));
  } while (chances.some((chance) => chance > 1 + 1e-12));
  let total = 0;
  const ends = chances.map((chance) => (total += chance));
  const start = Math.floor(dice.order * count);
  return Array.from({ length: count }, (_, slot) => {
    const found = ends.findIndex((end) => end > dice.pick + ((start + slot) % count));
    const hit = found < 0 ? ends.length - 1 : found;
    return [hit, Math.min(chances[hit], 1) / count];
  });
}
