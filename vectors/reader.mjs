// Serves feeds from a firstbite store's ready-made lists, with nothing but Node.js. docs/serving.md gives the steps.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const POSITIONS = 10;
const MAX_CANDIDATES = 1000;
const DAY_MS = 86_400_000;

const digest = (algorithm, data) => createHash(algorithm).update(data).digest();
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

function parse(bytes) {
  const document = JSON.parse(bytes);
  if (document.format !== 1) throw new Error(`Unknown format ${document.format}`);
  return document;
}

/** Throws if anything is damaged. A service calls this when the log grows, and keeps what it has on a failure. */
export function load(store, city) {
  const escape = (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`;
  const log = join(store, "public/log", encodeURIComponent(city).replace(/[.!'()*]/g, escape));
  const numbers = readdirSync(log).filter((name) => /^\d+\.json$/.test(name)).map((name) => parseInt(name));
  const entry = parse(readFileSync(join(log, `${numbers.reduce((a, b) => Math.max(a, b))}.json`)));
  const read = ({ path, sha256 }) => {
    const bytes = readFileSync(join(store, path));
    if (digest("sha256", bytes).toString("hex") !== sha256) throw new Error(`${path} does not match its checksum`);
    return parse(bytes);
  };
  const manifest = read(entry.live.manifest);
  return {
    entry,
    manifest,
    lists: read(manifest.files["lists.json"]).lists,
    restaurants: read(manifest.files["restaurants.json"]).restaurants,
    exploration: read(manifest.files["exploration.json"]),
  };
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
  const ranked = list.restaurant_ids.filter((id) => allowed.has(id));

  const { labels, arm } = assign(release.exploration.experiments ?? [], request.user_id, now.day);
  const plan = arm?.exploration ?? city.exploration;
  const week = Math.max(0, Math.floor((Date.parse(now.day) - Date.parse(city.launch_date)) / DAY_MS / 7));
  const share = Math.min(plan.cap, plan.weekly_shares[week] ?? plan.steady_share);
  const explorable = [...allowed.keys()].filter((id) => !isUnsure(id));
  const slots = draw(roll(request), share, plan, (arm ?? release.exploration).restaurants, explorable, ranked);

  const items = ranked
    .filter((id) => !slots.some((slot) => slot.restaurant_id === id))
    .map((id) => ({
      restaurant_id: id,
      source: list.starters.includes(id) ? "starter" : "popular",
      propensity: 1,
      ...(isUnsure(id) && { diet_unknown: true }),
    }));
  for (const { place, ...item } of slots) if (place < top) items.splice(place, 0, item);
  return { request_id: request.request_id, release_id, ...labels, items: items.slice(0, top) };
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

/** `allowed` is in the order of restaurants.json. Places count from 0. */
function draw(dice, share, plan, newcomers, allowed, ranked) {
  const mean = Number((share * POSITIONS).toFixed(9));
  const count = Math.floor(mean) + (dice.slots < mean % 1);
  if (!count) return [];
  const isRandom = dice.slots < plan.random_share;
  const known = new Map(newcomers.map((one) => [one.restaurant_id, one]));
  const open = allowed.filter((id) => known.get(id)?.state !== "paused");
  const shownAnyway = ranked.slice(0, POSITIONS - count);
  const pool = open.filter((id) => known.get(id)?.weight > 0 && !shownAnyway.includes(id));

  const explored = Math.min(count - isRandom, pool.length);
  const choices = layouts(explored + isRandom, 1);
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
    const all = open.filter((id) => id !== ranked[0] && !slots.some((slot) => slot.restaurant_id === id));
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
function layouts(count, first) {
  if (!count) return [[]];
  if (first >= POSITIONS) return [];
  return [...layouts(count - 1, first + 2).map((rest) => [first, ...rest]), ...layouts(count, first + 1)];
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
